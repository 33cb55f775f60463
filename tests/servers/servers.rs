//! The real servers: the Kafka, MinIO and Azurite that `tests/servers/run` has started, and those that a test starts for
//! itself. All listen on loopback only.
#![allow(dead_code, reason = "each test program uses a part")]

use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;

use futures::TryStreamExt;
use object_store::aws::AmazonS3Builder;
use object_store::azure::{AzureAccessKey, AzureAuthorizer, AzureCredential, MicrosoftAzureBuilder};
use object_store::client::{HttpRequest, HttpRequestBody};
use object_store::{ObjectStore, ObjectStoreExt};
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;
use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use crate::harness::{Authority, Client, Daemon, Topic, block_on, eventually};
use crate::support::project;

/// A variable that `tests/servers/run` sets.
#[track_caller]
pub(crate) fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set: run this test with tests/servers/run"))
}

/// A name that no other test or run uses.
fn unique(name: &str) -> String {
    format!("{name}-{}", std::time::UNIX_EPOCH.elapsed().unwrap().as_nanos())
}

/// Free ports below the range of outgoing connections, so that they are still free when a server restarts.
pub(crate) fn free_ports<const N: usize>() -> [u16; N] {
    let random = || 20_000 + (std::time::UNIX_EPOCH.elapsed().unwrap().subsec_nanos() % 9973) as u16;
    let mut held = std::iter::repeat_with(|| TcpListener::bind(("127.0.0.1", random()))).flatten();
    [(); N].map(|()| held.next().unwrap()).map(|listener| listener.local_addr().unwrap().port())
}

/// A Kafka or MinIO of one test's own, which it may restart.
pub(crate) struct Private {
    daemon: Option<Daemon>,
    command: Command,
    /// What it prints once it is up.
    greeting: &'static str,
    pub(crate) address: String,
    _folder: TempDir,
}

impl Private {
    pub(crate) fn kafka() -> Self {
        Self::new("kafka", "Kafka Server started", &free_ports::<4>())
    }

    pub(crate) fn minio() -> Self {
        Self::new("minio", "API: ", &free_ports::<1>())
    }

    fn new(kind: &str, greeting: &'static str, ports: &[u16]) -> Self {
        variable("PODTRAIL_TEST_BIN");
        let (folder, mut command) = (tempdir().unwrap(), Command::new(project("tests/servers/run")));
        command.args(["serve", kind]).arg(folder.path()).args(ports.iter().map(u16::to_string));
        let address = format!("127.0.0.1:{}", ports[0]);
        let mut server = Self { daemon: None, command, greeting, address, _folder: folder };
        server.start();
        server
    }

    pub(crate) fn kill(&mut self) {
        self.daemon = None;
    }

    pub(crate) fn start(&mut self) {
        self.daemon.insert(Daemon::start(&mut self.command)).wait_for(self.greeting);
    }
}

impl Topic {
    /// A new topic on the shared broker.
    pub(crate) fn new(name: &str, partitions: i32) -> Self {
        Self::on(&variable("KAFKA_BROKERS"), name, partitions)
    }

    pub(crate) fn on(brokers: &str, name: &str, partitions: i32) -> Self {
        let topic = Self { brokers: brokers.to_owned(), name: unique(name), partitions };
        topic.create(&[]);
        topic
    }

    pub(crate) fn admin(&self) -> AdminClient<DefaultClientContext> {
        self.client().create().unwrap()
    }

    pub(crate) fn delete(&self) {
        block_on(self.admin().delete_topics(&[&self.name], &AdminOptions::new())).unwrap()[0].as_ref().unwrap();
    }

    pub(crate) fn create(&self, settings: &[(&str, &str)]) {
        let mut topic = NewTopic::new(&self.name, self.partitions, TopicReplication::Fixed(1));
        topic.config = settings.to_vec();
        block_on(self.admin().create_topics([&topic], &AdminOptions::new())).unwrap()[0].as_ref().unwrap();
        self.await_leaders();
    }

    pub(crate) fn await_leaders(&self) {
        let (admin, patience) = (self.admin(), std::time::Duration::from_secs(1));
        let is_led = |partition| admin.inner().fetch_watermarks(&self.name, partition, patience).is_ok();
        eventually("the new topic", || (0..self.partitions).all(is_led));
    }
}

/// A bucket of MinIO, or a container of Azurite.
pub(crate) struct Store {
    /// Up to the bucket's name.
    url: String,
    settings: Vec<(&'static str, String)>,
}

impl Store {
    pub(crate) fn shared() -> Self {
        Self::minio(variable("PODTRAIL_TEST_S3_ENDPOINT"))
    }

    pub(crate) fn of(server: &Private) -> Self {
        Self::minio(format!("http://{}", server.address))
    }

    fn minio(endpoint: String) -> Self {
        let settings = vec![
            ("AWS_ENDPOINT", endpoint),
            ("AWS_ACCESS_KEY_ID", variable("PODTRAIL_TEST_S3_KEY")),
            ("AWS_SECRET_ACCESS_KEY", variable("PODTRAIL_TEST_S3_SECRET")),
            ("AWS_REGION", "us-east-1".into()),
            ("AWS_ALLOW_HTTP", "true".into()),
        ];
        Self { url: format!("s3://{}", variable("PODTRAIL_TEST_S3_BUCKET")), settings }
    }

    /// A new container of the shared Azurite.
    pub(crate) fn azurite() -> Self {
        let (account, key) = (variable("PODTRAIL_TEST_AZURE_ACCOUNT"), variable("PODTRAIL_TEST_AZURE_KEY"));
        let (endpoint, container) = (format!("{}/{account}", variable("PODTRAIL_TEST_AZURE_ENDPOINT")), unique("c"));
        let url = format!("{endpoint}/{container}?restype=container");
        let mut request = HttpRequest::new(HttpRequestBody::empty());
        (*request.method_mut(), *request.uri_mut()) = (reqwest::Method::PUT, url.parse().unwrap());
        let credential = AzureCredential::AccessKey(AzureAccessKey::try_new(&key).unwrap());
        AzureAuthorizer::new(&credential, &account).try_authorize(&mut request).unwrap();
        let http = reqwest::Client::builder().no_proxy().build().unwrap();
        let created = block_on(async { http.put(url).headers(request.headers().clone()).send().await });
        created.unwrap().error_for_status().unwrap();
        let settings = vec![
            ("AZURE_STORAGE_ENDPOINT", endpoint),
            ("AZURE_STORAGE_ACCOUNT_NAME", account),
            ("AZURE_STORAGE_ACCOUNT_KEY", key),
            ("AZURE_ALLOW_HTTP", "true".into()),
        ];
        Self { url: format!("az://{container}"), settings }
    }

    /// The URL of a new lake.
    pub(crate) fn lake(&self, name: &str) -> String {
        format!("{}/{}", self.url, unique(name))
    }

    /// Points a command at this store, and away from any that the user's environment names.
    pub(crate) fn configure<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        let is_of_a_store = |name: &[u8]| name.starts_with(b"AWS_") || name.starts_with(b"AZURE_");
        for (name, _) in std::env::vars_os().filter(|(name, _)| is_of_a_store(name.as_encoded_bytes())) {
            command.env_remove(name);
        }
        command.envs(self.settings.clone())
    }

    /// A client of the bucket.
    pub(crate) fn client(&self) -> Box<dyn ObjectStore> {
        let settings = self.settings.iter().map(|(name, value)| (name.to_lowercase(), value));
        if self.url.starts_with("s3:") {
            let set = |builder: AmazonS3Builder, (name, value): (String, _)| {
                builder.with_config(name.parse().unwrap(), value)
            };
            return Box::new(settings.fold(AmazonS3Builder::new().with_url(&self.url), set).build().unwrap());
        }
        let set = |builder: MicrosoftAzureBuilder, (name, value): (String, _)| {
            builder.with_config(name.parse().unwrap(), value)
        };
        Box::new(settings.fold(MicrosoftAzureBuilder::new().with_url(&self.url), set).build().unwrap())
    }

    /// Copies a lake's tables into `folder`.
    pub(crate) fn download(&self, lake: &str, folder: &Path) {
        let (client, prefix) = (self.client(), lake.splitn(4, '/').last().unwrap());
        let mut files = Vec::new();
        for object in block_on(client.list(Some(&prefix.into())).try_collect::<Vec<_>>()).unwrap() {
            let name = &object.location.as_ref()[prefix.len() + 1..];
            if !name.starts_with("_podtrail") {
                match block_on(async { client.get(&object.location).await?.bytes().await }) {
                    // A running stream has merged it into a file that the listing may lack.
                    Err(object_store::Error::NotFound { .. }) => return self.download(lake, folder),
                    bytes => files.push((folder.join(name), bytes.unwrap())),
                }
            }
        }
        for (path, bytes) in files {
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, bytes).unwrap();
        }
    }
}

/// etcd and a kube-apiserver, with no controllers and no nodes.
pub(crate) struct ControlPlane {
    pub(crate) url: String,
    authority: String,
    _daemons: [Daemon; 2],
    folder: TempDir,
}

impl ControlPlane {
    /// The users, who may all do anything. Each one's token is their name.
    const USERS: [&str; 3] = ["admin", "alice", "bob"];

    /// Logs by `policy` to [`Self::audit_log`]. `flags` go to the API server, to add a webhook for instance.
    pub(crate) fn start(policy: &Path, flags: &[&str]) -> Self {
        let (folder, authority) = (tempdir().unwrap(), Authority::new());
        let tokens = Self::USERS.map(|user| format!("{user},{user},{user},system:masters\n")).concat();
        std::fs::write(folder.path().join("tokens.csv"), tokens).unwrap();
        std::fs::write(folder.path().join("server.pem"), authority.issue("apiserver")).unwrap();
        let program = |name: &str| {
            let mut command = Command::new(Path::new(&variable("PODTRAIL_TEST_BIN")).join(name));
            command.current_dir(folder.path());
            command
        };

        let [port, clients, peers] = free_ports();
        let [clients, peers] = [clients, peers].map(|port| format!("http://127.0.0.1:{port}"));
        let etcd = Daemon::start(
            program("etcd")
                .args(["--listen-client-urls", &clients, "--advertise-client-urls", &clients])
                .args(["--listen-peer-urls", &peers, "--initial-advertise-peer-urls", &peers])
                .args(["--initial-cluster", &format!("default={peers}"), "--unsafe-no-fsync"]),
        );
        let mut apiserver = Daemon::start(
            program("kube-apiserver")
                .args(["--etcd-servers", &clients, "--secure-port", &port.to_string()])
                .args(["--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"])
                .args(["--tls-cert-file=server.pem", "--tls-private-key-file=server.pem"])
                .args(["--token-auth-file=tokens.csv", "--authorization-mode=RBAC"])
                .args(["--service-account-key-file=server.pem", "--service-account-signing-key-file=server.pem"])
                .args(["--service-account-issuer=podtrail-test", "--service-cluster-ip-range=192.0.2.0/24"])
                .args(["--audit-log-path=audit.log", "--audit-policy-file"])
                .arg(policy)
                .args(flags),
        );
        let (url, authority) = (format!("https://127.0.0.1:{port}"), authority.pem());
        let admin = Client::new(Some(&authority), None).with_token("admin");
        eventually("the API server", || {
            apiserver.assert_running();
            admin.get(&format!("{url}/readyz")).0 == 200
        });
        Self { url, authority, _daemons: [apiserver, etcd], folder }
    }

    pub(crate) fn audit_log(&self) -> PathBuf {
        self.folder.path().join("audit.log")
    }

    pub(crate) fn client(&self, user: &str) -> Client {
        Client::new(Some(&self.authority), None).with_token(user)
    }

    /// Posts an object, which the server must accept, and gives it as stored.
    #[track_caller]
    pub(crate) fn create(&self, user: &str, path: &str, object: &Value) -> Value {
        let (status, text) = self.client(user).post(&format!("{}{path}", self.url), object.to_string());
        assert_eq!(status, 201, "{text}");
        text.parse().unwrap()
    }

    /// Makes a namespace, with the service account that a controller would add and that pods need.
    pub(crate) fn namespace(&self, name: &str, labels: &Value) {
        self.create("admin", "/api/v1/namespaces", &json!({"metadata": {"name": name, "labels": labels}}));
        let accounts = format!("/api/v1/namespaces/{name}/serviceaccounts");
        self.create("admin", &accounts, &json!({"metadata": {"name": "default"}}));
    }
}
