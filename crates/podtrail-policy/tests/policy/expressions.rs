//! CEL, as cel-go and Kubernetes' libraries define it.

use podtrail_policy::admission::{LoadError, Policies, REDACTED, Scope, UNKNOWN};
use proptest::test_runner::{Config, RngSeed};
use proptest::{prop_assert, proptest};
use serde_json::json;

use crate::support::{Write, load, policy};

#[derive(Debug, PartialEq)]
enum Outcome {
    True,
    False,
    Error(String),
    Unknown,
    TooCostly,
}

fn compile(source: &str) -> Result<Policies, LoadError> {
    load([policy(json!({"validations": [{"expression": source, "message": "no"}]}))])
}

fn evaluate(source: &str) -> Outcome {
    let write = Write::update(json!({
        "name": "wéb", "replicas": 3, "ratio": 0.5, "nothing": null, "labels": {"app": "web", "a/b": "c"},
        "containers": [{"name": "a", "ports": [80, 443]}, {"name": "b"}],
        "secret": REDACTED, "flag": format!("--password={REDACTED}"), "status": UNKNOWN,
    }));
    let policies = compile(source).unwrap_or_else(|error| panic!("{error}"));
    let failure = [Scope::Object, Scope::Request].into_iter().find_map(|scope| write.judge(&policies, scope).pop());
    match failure.map(|failure| (failure.certain, failure.message)) {
        None => Outcome::True,
        Some((true, message)) if message == "no" => Outcome::False,
        Some((true, message)) => Outcome::Error(message),
        Some((false, message)) if message.contains("cost limit") => Outcome::TooCostly,
        Some((false, _)) => Outcome::Unknown,
    }
}

/// One expression a line.
fn each(lines: &str, expected: impl Fn(&Outcome) -> bool) {
    let outcomes = lines.lines().map(str::trim).filter(|line| !line.is_empty()).map(|line| (line, evaluate(line)));
    let wrong: Vec<_> = outcomes.filter(|(_, outcome)| !expected(outcome)).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn expressions_that_are_true() {
    each(include_str!("true.cel"), |outcome| *outcome == Outcome::True);
    each(&format!("[1]{} == [1]", ".map(x, x)".repeat(240)), |outcome| *outcome == Outcome::True);
    each("object.replicas == 4\n!!false\nobject.replicas", |outcome| *outcome == Outcome::False);
}

#[test]
fn expressions_that_fail() {
    let lines = "
        object.missing == 1
        object.name.inner == 1
        object.nothing.inner == 1
        object.containers[2].name == 'a'
        object.replicas + object.ratio > 0
        object.replicas > 'a'
        object.replicas / 0 == 1
        9223372036854775807 + object.replicas > 0
        true && object.missing
        object.containers.all(c, c.ports.size() > 0)
        object.containers.exists_one(c, c.ports.size() > 0)
        object.?missing.value() == 1
        object.containers.contains('a')
        int(object.name) == 1
        quantity('1MB').sign() == 1
        'a'.matches(object.name + '(')
        [].min() == 0";
    each(lines, |outcome| matches!(outcome, Outcome::Error(_)));
}

#[test]
fn expressions_that_cannot_be_known() {
    let lines = "
        object.secret == 'a'
        object.secret == object.secret
        object.secret.matches('^a')
        object.secret.size() > 8
        object.secret.lowerAscii() == 'a'
        object.secret in ['a', 'b']
        object.flag.startsWith('--password=a')
        object.flag.contains('redacted')
        has(object.status)
        object.?status.phase.orValue('') == ''
        object.missing || oldObject.name == 'a'
        oldObject.name == 'a' || object.missing
        [1, 2].all(n, n == 1 || oldObject.replicas > n)
        authorizer.group('').resource('pods').check('create').allowed()";
    each(lines, |outcome| *outcome == Outcome::Unknown);
}

#[test]
fn the_cost_limit_stops_time_and_memory_from_running_out() {
    let doubled =
        |start: &str, step: &str| format!("[{start}]{}.exists(x, x == x)", format!(".map(x, {step})").repeat(60));
    let lines = [
        "lists.range(1000000000000).size() > 0".to_owned(),
        "lists.range(2000).all(a, lists.range(2000).all(b, true)) || true".to_owned(),
        "sets.contains(lists.range(5000), lists.range(5000))".to_owned(),
        doubled("'aa'", "x.replace('', x)"),
        doubled("'a'", "x + x"),
        doubled("[1]", "x + x"),
        doubled("[1]", "[x, x]"),
    ];
    each(&lines.join("\n"), |outcome| *outcome == Outcome::TooCostly);
}

#[test]
fn what_the_server_would_not_compile_is_refused() {
    let cases = [
        ("object.a ==", "line 1, column"),
        ("objekt.a", "undeclared reference to 'objekt'"),
        ("params.a", "undeclared reference to 'params'"),
        ("variables.a", "undeclared reference to 'variables.a'"),
        ("[1].all(x, true) && x", "undeclared reference to 'x'"),
        ("object.a.startswith('a')", "no function 'startswith'"),
        ("object.a.startsWith()", "no function 'startsWith' takes 1"),
        ("object.a.matches('(')", "not a regular expression"),
        ("Pod{a: 1}", "messages cannot"),
        (&format!("1{}", " + 1".repeat(300)), "nests more than 250"),
        (&format!("{}1{}", "(".repeat(300), ")".repeat(300)), ""),
        (&"1".repeat(100_001), "longer than"),
    ];
    for (source, expected) in cases {
        let error = compile(source).unwrap_err().to_string();
        assert!(error.contains(expected), "{source}: {error}");
    }
}

/// Whatever a redacted string really was, a verdict that is certain without it must hold with it.
#[test]
fn a_certain_verdict_on_a_redacted_string_holds_for_the_real_one() {
    let tests = ["== object.other", ".startsWith(object.other)", ".endsWith(object.other)", ".contains(object.other)"];
    let policies = tests.map(|test| compile(&format!("object.text{test}")).unwrap());
    let config = Config { failure_persistence: None, rng_seed: RngSeed::Fixed(1), ..Config::default() };
    proptest!(config, |(start in "[ab]{0,2}", secret in "[ab]{1,2}", end in "[ab]{0,2}", other in "[ab]{0,4}")| {
        for policies in &policies {
            let [real, redacted] = [&secret, REDACTED].map(|middle| {
                let write = Write::update(json!({"text": format!("{start}{middle}{end}"), "other": other}));
                write.judge(policies, Scope::Object).pop().map(|failure| failure.certain)
            });
            prop_assert!(redacted == real || redacted == Some(false));
        }
    });
}
