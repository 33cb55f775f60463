//! A real API server, and a stand-in for its kubelet that runs a pod as a process.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{Client, Daemon, eventually};
use crate::servers::ControlPlane;
use crate::site::Site;
use crate::support::{expect, podtrail, project};
use crate::{items, text, tool};

pub(super) struct Cluster<'a> {
    pub(super) plane: ControlPlane,
    /// The home of `kubectl` and `helm`.
    pub(super) home: &'a Path,
}

impl<'a> Cluster<'a> {
    /// Starts a server with the shipped audit policy.
    pub(super) fn start(home: &'a Path, flags: &[&str]) -> Self {
        let plane = ControlPlane::start(&project("deploy/apiserver/audit-policy.yaml"), flags);
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": {"server": plane.url, "insecure-skip-tls-verify": true}}],
            "users": [{"name": "test", "user": {"token": "alice"}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": "podtrail"}}],
        });
        std::fs::create_dir_all(home.join(".kube")).unwrap();
        std::fs::write(home.join(".kube/config"), config.to_string()).unwrap();
        Self { plane, home }
    }

    /// `words` are split at spaces.
    pub(super) fn kubectl(&self, words: &str) -> Command {
        let mut command = tool("kubectl", self.home);
        command.args(words.split(' '));
        command
    }

    /// Makes a pod of a workload's template as its controller would, and gives it as stored.
    pub(super) fn pod(&self, workload: &str) -> Value {
        let owner: Value = expect(0, &mut self.kubectl(&format!("get {workload} -o json"))).0.parse().unwrap();
        let template = owner.pointer("/spec/template").or(owner.pointer("/spec/jobTemplate/spec/template"));
        let mut pod = template.unwrap().clone();
        pod["metadata"]["name"] = owner["metadata"]["name"].clone();
        self.plane.create("admin", "/api/v1/namespaces/podtrail/pods", &pod)
    }

    /// The keys and values of a ConfigMap or Secret, if one is named.
    fn data(&self, kind: &str, name: &Value) -> Vec<(String, String)> {
        let Some(name) = name.as_str() else { return Vec::new() };
        let decode = if kind == "secret" { " | base64decode" } else { "" };
        let template = format!(r#"--template={{{{range $k, $v := .data}}}}{{{{$k}}}}={{{{$v{decode}}}}}~{{{{end}}}}"#);
        let (pairs, _) = expect(0, self.kubectl(&format!("get {kind} {name}")).arg(template));
        let pairs = pairs.split_terminator('~').map(|pair| pair.split_once('=').unwrap());
        pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
    }

    /// Lays out a pod's volumes and ports in `site`, and gives its container's command.
    pub(super) fn prepare(&self, pod: &Value, site: &mut Site) -> Command {
        let container = &pod["spec"]["containers"][0];
        for port in items(&container["ports"]) {
            site.expose(port["containerPort"].as_u64().unwrap());
        }
        let mounts = items(&container["volumeMounts"]);
        let folders: Vec<_> = mounts.iter().map(|mount| site.mount(text(&mount["mountPath"]))).collect();
        for (mount, folder) in mounts.iter().zip(folders) {
            let volume = items(&pod["spec"]["volumes"]).iter().find(|volume| volume["name"] == mount["name"]).unwrap();
            for (key, value) in self.data("configmap", &volume["configMap"]["name"]) {
                std::fs::write(folder.join(key), site.moved(&value)).unwrap();
            }
            for (key, value) in self.data("secret", &volume["secret"]["secretName"]) {
                std::fs::write(folder.join(key), value).unwrap();
            }
        }
        let mut command = podtrail(site.folder());
        command.env_clear().args(items(&container["args"]).iter().map(|word| site.moved(text(word))));
        for source in items(&container["envFrom"]) {
            command.envs(self.data("secret", &source["secretRef"]["name"]));
        }
        command.envs(items(&container["env"]).iter().map(|set| (text(&set["name"]), text(&set["value"]))));
        command
    }

    /// Runs a workload's pod, until both of its probes pass.
    pub(super) fn run(&self, workload: &str, site: &mut Site) -> Daemon {
        let pod = self.pod(workload);
        let mut daemon = Daemon::start(&mut self.prepare(&pod, site));
        let container = &pod["spec"]["containers"][0];
        for probe in ["livenessProbe", "readinessProbe"] {
            let get = &container[probe]["httpGet"];
            let port = items(&container["ports"]).iter().find(|port| port["name"] == get["port"]).unwrap();
            let url = format!("http://{}{}", site.address(port["containerPort"].as_u64().unwrap()), text(&get["path"]));
            eventually(probe, || {
                daemon.assert_running();
                Client::plain().get(&url).0 == 200
            });
        }
        daemon
    }
}
