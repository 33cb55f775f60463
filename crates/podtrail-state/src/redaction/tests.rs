use podtrail_kube::Tree;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::*;

fn keeping(entries: &[&str]) -> Redaction {
    let values = entries.iter().map(|entry| entry.to_string()).collect::<Vec<_>>().try_into().unwrap();
    let declared = Declared {
        keys: ["mesh.example.com/inject", "profiles.example.com/"].map(str::to_owned).into(),
        command_texts: ["quitquitquit", "/shutdown", "router"].map(str::to_owned).into(),
    };
    Redaction::new(values, false, declared)
}

fn redacted(redaction: &Redaction, object: &Value) -> (Value, Removed) {
    let (text, mut redactor) = (object.to_string(), Redactor::new(redaction));
    let mut tree: Tree<'_> = serde_json::from_str(&text).unwrap();
    redactor.value(&mut tree);
    (json!(tree), redactor.removed())
}

fn without_marked(text: &str) -> String {
    text.split(['«', '»']).step_by(2).collect::<Vec<_>>().join(REDACTED)
}

/// The object is written with `«` and `»` around each part that must go. Redacting it again must change nothing.
#[track_caller]
fn assert_loses(redaction: &Redaction, marked: Value) {
    let text = marked.to_string();
    let written = serde_json::from_str(&text.replace(['«', '»'], "")).unwrap();
    let wanted: Value = serde_json::from_str(&without_marked(&text)).unwrap();
    assert_eq!(redacted(redaction, &written).0, wanted);
    let (again, removed) = redacted(redaction, &wanted);
    assert_eq!(again, wanted);
    assert_eq!(removed == Removed::Before, text.contains('«'), "{text}");
}

#[test]
fn a_command_keeps_only_what_cannot_be_a_secret() {
    for command in [
        json!(["redis-cli", "-a", "«plum»", "-p", "6379", "«ping»"]),
        json!(["redis-server", "--masterauth", "«1234»", "--appendonly", "yes", "--maxmemory=512mb", "--port 6379"]),
        json!(["/usr/bin/mysql", "-u«root»", "-p«abc=def»", "--host=$(DB_HOST)", "--socket=/run/$(POD)/db.sock"]),
        json!(["app", "-p«Abc1=def»", "-listen=:8080", "-Dlog.level=«debug»", "--period=1h30m", "--pin=«4711»"]),
        json!(["app", "--set", "db.user=«shop»", "--env=KEY=«a b»", "«aGVsbG8=»", "«aGVsbA==»", "«123456»", "-1"]),
        json!(["app", "«/K7MDENG/bPx2Rf9iCY4k»", "--«aB3dE5gH7jK9»", "«$ecret»", "«correct 42 horse»"]),
        json!(["app", "--dsn=https://«key»@o1.example.com/«2»", "https://example.com:8443/", "«slack://token@ops»"]),
        json!(["app", "«https://bot:12/3@example.com»", "http://example.com?«key=1»", "«postgres://db/shop»"]),
        json!(["«redis-cli -a plum»"]),
        json!(["sqlcmd", "-U«sa»", "-P«plum=1»", "-P", "«Plum=9x!»"]),
        json!(["app", "--password", "«--plum»", "--masterauth", "«--pear»", "--use-token", "--verbose"]),
        json!(["mysql", "-p", "«--plum»", "--no-password", "«--token»", "«/plum»"]),
        json!(["sshpass", "-p", "«/Plum2»"]),
        json!(["redis-cli", "-a", "«12345»", "-a", "«plumE=9x!»", "-a", "$(PASSWORD)", "-p", "6379"]),
        json!(["app", "-a«plumpw=x»", "-P«plumD=9x!»", "-log-level=«debug»", "-maxAge=1h", "-url=http://db/«a»"]),
        json!(["app", "--password=«$PLUM7»", "-a", "«$PLUM»", "--token=$(TOKEN)", "$HOME/app"]),
    ] {
        assert_loses(&keeping(&[]), json!({"command": command}));
    }
    assert_loses(&keeping(&[]), json!({"args": ["«serve»", "-c", "«login plum»"]}));
}

#[test]
fn a_script_keeps_its_programs_and_flags() {
    for script in [
        "echo «plum» | docker «login» -u «bot» --password-stdin",
        "redis-cli -a $PASSWORD --token=$TOKEN; redis-cli -a «12345»",
        "KEY=«plum» serve --port 80 && exec /bin/app -a \"«a; b»\" 2>&1",
        "if [ -f /ready ]; then\n  login \\\n    «plum»\nfi",
        "echo '«a\nplum\n»' «{plum»; sleep 5",
        "«# don't»\necho '«a\nplum»'",
        "echo «${A:-a; plum b}»",
        "echo «a;# it's\necho 'a\nplum\n'»",
        "cat «<<EOF\nplum\nEOF\nserve»",
        "KEYS=«(\nplum\n)»\nlogin «$(echo \"a; plum \") a&&plum '$ECRET'» \"$HOME\"",
        "«case $1 in\nplum | pear) true;; esac»",
    ] {
        assert_loses(&keeping(&[]), json!({"command": ["/bin/sh", "-ec"], "args": [script]}));
        assert_loses(&keeping(&[]), json!({"args": ["bash", "-euo", "pipefail", "-c", "--", script, "«plum»"]}));
    }
}

#[test]
fn what_checks_read_stays_unless_it_is_in_a_credential() {
    let args = ["router", "http://localhost:15020/quitquitquit", "http://a/shutdown«?plum»", "--token=«router»"];
    let annotations = json!({
        "mesh.example.com/inject": "enabled",
        "profiles.example.com/auth": "runtime/default",
        "kubectl.kubernetes.io/restartedAt": "2026-01-01T00:00:00Z",
        "kubernetes.io/change-cause": "«kubectl set env deployment/a KEY=plum»",
    });
    assert_loses(&keeping(&[]), json!({"args": args, "annotations": annotations}));
}

#[test]
fn keep_values_lets_the_named_values_in_and_never_a_credential() {
    let redaction =
        keeping(&["--mode", "--password", "-zone", "example.com/*", "accept", "share", "HOST", "A*", "TOKEN"]);
    let headers = json!([{"name": "Accept", "value": "text/html"}, {"name": "X-Tenant", "value": "«plum»"}]);
    let env = ["HOST=db", "AREA=«plum»", "TOKEN=«plum»", "EMPTY="].map(|pair| pair.split_once('=').unwrap());
    assert_loses(
        &redaction,
        json!({
            "annotations": {
                "example.com/owner": "shop",
                "example.com/db-password": "«plum»",
                "example.com/source": "https://bot:«plum»@git.example.com/shop",
                "example.com/sidecar": r#"{"env":[{"name":"B","value":"«plum»"}]}"#,
                "example.net/owner": "«shop»",
                "example.net/scrape": "true",
            },
            "args": ["--mode", "fast", "--mode=a=b", "--mode=token=«plum»", "--password=«plum»", "-zone", "east", "«b»"],
            "env": env.map(|(name, value)| json!({"name": name, "value": value})),
            "livenessProbe": {"httpGet": {"path": "healthz?«k=plum»", "httpHeaders": headers}},
            "volumes": [
                {"flexVolume": {"options": {"user": "«plum»", "share": "docs"}}},
                {"gitRepo": {"repository": "https://«plum»@git.example.com/«shop»"}},
                {"secret": {"secretName": "db"}},
            ],
        }),
    );
}

#[test]
fn a_star_keeps_all_free_text_but_for_credentials_and_env() {
    for text in [
        "--db.password=«plum»",
        "-Dspring.datasource.password=«plum»",
        "serve --api-token «plum» --mode fast",
        "env PGPASSWORD=«plum» psql -h db",
        "export AWS_SECRET_ACCESS_KEY='«plum»' && run",
        "--env=API_TOKEN=«plum»",
        "migrate postgres://app:«plum»@db/app",
        "https://git.example.com/a?private_token=«plum»&ref=main",
        "app:«plum»@tcp(db:3306)/shop",
        "curl -u admin:«plum» https://example.com",
        "curl -H 'Authorization: Bearer «plum»' https://example.com",
        "mysql -h db -p«plum» shop",
        "Server=db;Password=«plum»;Encrypt=true",
        r#"{"user":"app","clientSecret":"«plum»"}"#,
        "kubectl set env deployment/a HOST=«plum»",
        "--secret-name=db --token-ttl=3600",
        "env TOKEN=${TOKEN} serve --use-token --verbose",
        "registry.example.com:5000/secret:1.2@sha256:0123456789abcdef",
    ] {
        let env = json!([{"name": "A", "value": "«plum»"}]);
        assert_loses(&keeping(&["*"]), json!({"args": [text], "annotations": {"note": text}, "env": env}));
    }
}

#[test]
fn a_client_that_another_program_runs_loses_its_password() {
    assert_loses(&keeping(&["*"]), json!({"command": ["timeout", "5", "/usr/bin/redis-cli", "-a", "«12345»", "ping"]}));
}

#[test]
fn a_star_lets_no_env_value_in_through_a_recorded_command() {
    for command in [
        "kubectl set env deployment/a DB=«x plum --record=true»",
        "kubectl run a --env=«DB=plum»",
        r#"kubectl patch deployment a --patch=«{"env":[{"name":"DB","value":"plum"}]}»"#,
        "kubectl set image deployment/a app=app:2 --record=true",
    ] {
        assert_loses(&keeping(&["*"]), json!({"annotations": {"kubernetes.io/change-cause": command}}));
    }
}

#[test]
fn past_the_limit_of_credentials_the_rest_of_a_string_goes() {
    let text = "token=«a»&".repeat(64) + "token=«" + &"a&token=".repeat(1000) + "»";
    assert_loses(&keeping(&["*"]), json!({"annotations": {"note": text}}));
}

#[test]
fn an_entry_that_could_match_no_name_is_refused() {
    for entry in ["", "--mode=fast", "a[b"] {
        assert!(KeepValues::try_from(vec![entry.to_owned()]).unwrap_err().contains("keep_values"), "{entry}");
    }
}

#[test]
fn any_object_loses_the_fields_that_have_a_credentials_name() {
    let text = r#"{"metadata":{"labels":{"auth":"sso"}},"spec":{"db":{"password":"plum","secretName":"db"}}}"#;
    let mut object: Tree<'_> = serde_json::from_str(text).unwrap();
    Redaction::default().object(&mut object);
    assert_eq!(object.to_json(), text.replace("plum", REDACTED));
}

#[test]
fn the_entries_that_would_settle_a_judgement_are_those_of_the_strings_that_it_read() {
    let text = json!({
        "annotations": {"a/owner": REDACTED, "a/password": REDACTED, "a/unread": REDACTED},
        "args": [REDACTED, "--mode", REDACTED, "--zone=[redacted]"],
        "env": [{"name": "HOST", "value": REDACTED}],
    });
    let text = text.to_string();
    let object: Tree<'_> = serde_json::from_str(&text).unwrap();
    let unread = object["annotations"]["a/unread"].as_str().unwrap();
    assert_eq!(settling_entries(&object, |it| !std::ptr::eq(it, unread)), ["*", "--mode", "--zone", "HOST", "a/owner"]);
}

#[test]
fn a_message_loses_the_values_that_it_quotes() {
    let pod = r#"{"args":["-pabc","--zone=east-plum"],"annotations":{"a":"two\nlines"}}"#;
    let patch = r#"[{"op":"add","path":"/spec/containers/0/env/-","value":{"name":"A","value":"damson"}}]"#;
    let cut = "x".repeat(4090) + " «east-plum» and more";
    for marked in [
        r#"denied: "«-pabc»", zone «east-plum», note "«two\nlines»", A is «damson»"#,
        "denied: the password «abc» is in abcdef",
        r#"metadata.annotations[b]: Invalid value: "«not \"logged\"»": too long"#,
        r#"spec: Invalid value: «core.PodSpec{Args: "pear"}»: field is immutable"#,
        &cut,
    ] {
        let bodies = [pod, patch].map(|body| serde_json::from_str(body).unwrap());
        let redaction = Redaction::default();
        let message = redaction.message(&marked.replace(['«', '»'], ""), &redaction.removed_from(bodies));
        let wanted = without_marked(marked);
        assert_eq!(message, wanted[..wanted.len().min(4096)]);
    }
}

#[test]
fn a_refusers_own_words_go_but_for_the_name_of_its_rule() {
    for marked in [
        r#"admission webhook "validation.gatekeeper.sh" denied the request: [no-literals] «it has <plum>»"#,
        r#"admission webhook "a.example.com" denied the request: «[plum] is weak»"#,
        "denied the request: \n\nresource Pod/a/b was blocked due to the following policies \n\nno-literals:\n«  a: plum»",
        "ValidatingAdmissionPolicy 'a' with binding 'b' denied request: «plum\npear»",
        r#"failed calling webhook "a.example.com": timeout"#,
    ] {
        assert_eq!(keeping(&["*"]).without_own_words(&marked.replace(['«', '»'], "")), without_marked(marked));
    }
}

proptest! {
    #![proptest_config(Config { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_secret_after_any_flag_goes(flag in "--?[a-z]{1,8}[ =]|-[a-z]", secret in "[a-zA-Z]{2}[a-zA-Z0-9+/_-]{14,30}={0,2}") {
        let line = format!("app {flag}{secret}");
        let words: Vec<_> = line.split(' ').collect();
        for command in [json!(words), json!(["sh", "-c", line])] {
            let (left, _) = redacted(&Redaction::default(), &json!({"command": command}));
            prop_assert!(!left.to_string().contains(&secret[1..8]), "{left}");
        }
    }

    #[test]
    fn any_script_can_be_redacted(script in r#"(token|=|:|"|'|\\| | |--|-|é|@|https://|a|;|\n|\(|\)|#|router){0,20}"#) {
        for redaction in [keeping(&[]), keeping(&["*"])] {
            let written = json!({"command": ["sh", "-c", script, script], "annotations": {"a": script}});
            let (left, _) = redacted(&redaction, &written);
            prop_assert!(left == written || left.to_string().contains(REDACTED));
        }
    }
}
