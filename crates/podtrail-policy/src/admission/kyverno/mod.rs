//! Kyverno's policies in CEL: the `ValidatingPolicy`, the rules of a `ClusterPolicy` or `Policy` that have
//! `validate.cel`, the rules that it generates from them for pod controllers, and the `PolicyException`s to them.

mod preconditions;
mod selection;

use podtrail_kube::Tree;

use self::preconditions::conditions;
use self::selection::{MatchSpec, Resources};
use super::document::{Document, LoadError, Problem, not_judged, of_kind, suits_name, typed};
use super::filter::{Filter, fits};
use super::matching::{Match, Operations};
use super::params::{ParamRef, Params};
use super::policy::{Policy, Rule};
use super::program::{PolicySpec, Program};
use crate::expression::Dialect;

const GROUP: &str = "kyverno.io";
const CEL_GROUP: &str = "policies.kyverno.io";

/// The pod controllers that a rule of a `ClusterPolicy` is generated for.
const CONTROLLERS: [&str; 7] =
    ["CronJob", "DaemonSet", "Deployment", "Job", "ReplicaSet", "ReplicationController", "StatefulSet"];
/// Those of a `ValidatingPolicy`.
const CEL_CONTROLLERS: [&str; 6] = ["cronjobs", "daemonsets", "deployments", "jobs", "replicasets", "statefulsets"];

pub(super) fn load(documents: &[Document], warnings: &mut Vec<String>) -> Result<Vec<Policy>, LoadError> {
    let mut policies = Vec::new();
    for document in documents {
        let name = document.name();
        match (document.group(), document.kind()) {
            (GROUP, "ClusterPolicy" | "Policy") => policies.extend(of_rules(document, documents, warnings)?),
            (CEL_GROUP, "ValidatingPolicy" | "NamespacedValidatingPolicy") => {
                policies.push(Policy::new(name, document, validating_policy(document, documents))?);
            }
            (CEL_GROUP, "ImageValidatingPolicy" | "NamespacedImageValidatingPolicy") => {
                policies.push(Policy::new(name, document, not_judged("it asks a registry about images"))?);
            }
            (GROUP | CEL_GROUP, kind) if kind.ends_with("Policy") => {
                warnings.push(format!("{}: the {kind} {name} validates nothing, and is left out", document.origin));
            }
            _ => {}
        }
    }
    Ok(policies)
}

/// A namespaced policy holds only in its namespace. One that names none goes wherever it is applied.
fn in_own_namespace(policy: &Document) -> Filter {
    let is_namespaced = policy.kind() == "Policy" || policy.kind().starts_with("Namespaced");
    let namespace = Some(policy.namespace()).filter(|namespace| is_namespaced && !namespace.is_empty());
    Filter::All(namespace.map(|namespace| Filter::Namespace(vec![namespace.to_owned()])).into_iter().collect())
}

fn validating_policy(document: &Document, documents: &[Document]) -> Result<Vec<Rule>, Problem> {
    if document.spec()["evaluation"]["mode"].text() == "JSON" {
        return not_judged("it is about JSON payloads, and not about requests to Kubernetes");
    }
    let mut native = document.spec().clone();
    for key in ["autogen", "evaluation", "validationActions", "webhookConfiguration"] {
        native.remove(key);
    }
    let spec: PolicySpec = typed(&native, "spec")?;
    let program = Program::compile(&spec, Dialect::Kyverno)?;

    let mut excusing = Vec::new();
    for exception in of_kind(documents, CEL_GROUP, "PolicyException").map(Document::spec) {
        let names =
            |policy: &Tree<'_>| policy["name"].text() == document.name() && policy["kind"].text() == document.kind();
        // One with images or values excuses nothing by itself. It only hands them to the policy's expressions.
        let is_whole = ["images", "allowedValues"].iter().all(|key| exception[key].items().is_empty());
        if is_whole && exception["policyRefs"].items().iter().any(names) {
            let conditions = Tree::object([("matchConditions", exception["matchConditions"].clone())]);
            excusing.push(Program::compile(&typed(&conditions, "a PolicyException's spec")?, Dialect::Kyverno)?);
        }
    }
    let controllers = match &document.spec()["autogen"]["podControllers"]["controllers"] {
        Tree::List(chosen) => CEL_CONTROLLERS.into_iter().filter(|it| chosen.contains(&(*it).into())).collect(),
        _ => CEL_CONTROLLERS.to_vec(),
    };
    let generated = spec.match_constraints.for_controllers(&controllers).map(|resources| (resources, true));
    let rules = [(spec.match_constraints, false)].into_iter().chain(generated).map(|(resources, on_template)| {
        let filter = Filter::All(vec![resources.into(), in_own_namespace(document)]);
        Rule { on_template, exceptions: excusing.clone(), ..Rule::new(filter, &program) }
    });
    Ok(rules.collect())
}

/// A policy for each rule of a `ClusterPolicy` or `Policy` that could refuse a request.
fn of_rules(document: &Document, documents: &[Document], warnings: &mut Vec<String>) -> Result<Vec<Policy>, LoadError> {
    let (all, mut policies) = (document.spec()["rules"].items(), Vec::new());
    let controllers = controllers(document).map_err(|problem| document.blame(problem))?;
    let mut earlier = (document.spec()["applyRules"].text() == "One").then(Vec::new);
    for rule in all {
        let own = rule["name"].text();
        let mut rules = match (&rule["validate"], &rule["verifyImages"]) {
            (Tree::Null, Tree::Null) => {
                warnings.push(format!("{}: the rule {own} validates nothing, and is left out", document.origin));
                continue;
            }
            (Tree::Null, _) => not_judged("it asks a registry about images"),
            _ => cel_rules(rule, document, &controllers, documents, warnings),
        };
        if let Some(earlier) = &mut earlier {
            yield_to(earlier, rules.as_deref_mut().ok());
        }
        let suffix = own.to_ascii_lowercase().replace(|character| !suits_name(character), "-");
        let name = if all.len() == 1 { document.name().to_owned() } else { format!("{}.{suffix}", document.name()) };
        let rules = rules.map_err(|problem| match problem {
            Problem::NotJudged(_) => problem,
            _ => Problem::InRule(own.to_owned(), problem.into()),
        });
        policies.push(Policy::new(&name, document, rules)?);
    }
    Ok(policies)
}

/// With `applyRules: One`, a rule judges only the requests that no `earlier` one has judged. It then joins them. `rules`
/// are the rule with those that are generated from it, or none if it is not judged.
fn yield_to(earlier: &mut Vec<Filter>, rules: Option<&mut [Rule]>) {
    let Some(rules) = rules else { return earlier.push(Filter::Unknown) };
    let left = Filter::Any(earlier.clone()).negated();
    for rule in rules {
        let conditions = (!rule.program.conditions.is_empty()).then_some(Filter::Unknown);
        earlier.push(Filter::All([rule.filter.clone()].into_iter().chain(conditions).collect()));
        rule.filter = Filter::All(vec![rule.filter.clone(), left.clone()]);
    }
}

/// The kinds for which Kyverno generates rules. It generates none if any rule tells pods apart by what their
/// controllers need not share.
fn controllers(policy: &Document) -> Result<Vec<&'static str>, Problem> {
    for rule in policy.spec()["rules"].items() {
        let (matched, excluded): (MatchSpec, MatchSpec) =
            (typed(&rule["match"], "match")?, typed(&rule["exclude"], "exclude")?);
        if rule["generate"].is_object() || matched.resources().chain(excluded.resources()).any(Resources::is_particular)
        {
            return Ok(Vec::new());
        }
    }
    let chosen = policy.annotation("pod-policies.kyverno.io/autogen-controllers").unwrap_or("all");
    Ok(CONTROLLERS.into_iter().filter(|kind| chosen == "all" || chosen.split(',').any(|it| it == *kind)).collect())
}

/// A rule, followed by those that are generated from it.
fn cel_rules(
    rule: &Tree<'_>,
    policy: &Document,
    controllers: &[&str],
    documents: &[Document],
    warnings: &mut Vec<String>,
) -> Result<Vec<Rule>, Problem> {
    let mut native = rule["validate"]["cel"].clone();
    if !native.is_object() {
        let styles = ["pattern", "anyPattern", "deny", "foreach", "podSecurity", "manifests", "assert"];
        let style = styles.into_iter().find(|style| rule["validate"].get(style).is_some()).unwrap_or("message");
        return not_judged(&format!("it is written with validate.{style}, and only validate.cel is judged"));
    }
    let [expressions, reference, _] = ["expressions", "paramRef", "generate"].map(|key| native.remove(key));
    native.set("validations", expressions.unwrap_or_default());
    native.set("matchConditions", rule["celPreconditions"].clone());
    let mut spec: PolicySpec = typed(&native, "validate.cel")?;
    for validation in spec.validations.iter_mut().filter(|validation| validation.message.is_empty()) {
        rule["validate"]["message"].text().clone_into(&mut validation.message);
    }
    let program = Program::compile(&spec, Dialect::Kyverno)?;
    let reference = reference.map(|it| typed::<ParamRef>(&it, "validate.cel.paramRef")).transpose()?;
    let params =
        spec.param_kind.zip(reference).map(|(kind, it)| Params::choose(&kind, &it, policy, documents, warnings));

    let (matched, excluded): (MatchSpec, MatchSpec) =
        (typed(&rule["match"], "match")?, typed(&rule["exclude"], "exclude")?);
    // Kyverno is asked only about the kinds that a rule names, which such a block leaves open.
    if matched.filter(None, &Operations::ALL_BUT_DELETE)?.targets().is_none() {
        return not_judged("a block of its match names users and no resources");
    }
    let generates = matched.names_pods() && (excluded.names_pods() || !excluded.names_kinds());
    let mut rules = Vec::new();
    for controller in [None].into_iter().chain(controllers.iter().filter(|_| generates).copied().map(Some)) {
        let name = match controller {
            None => rule["name"].text().to_owned(),
            Some("CronJob") => format!("autogen-cronjob-{}", rule["name"].text()),
            Some(_) => format!("autogen-{}", rule["name"].text()),
        };
        let filter = Filter::All(vec![
            matched.filter(controller, &Operations::ALL_BUT_DELETE)?,
            excluded.filter(controller, &[Operations::All])?.negated(),
            in_own_namespace(policy),
            conditions(&rule["preconditions"], controller)?,
            excused(policy, &name, documents)?.negated(),
        ]);
        rules.push(Rule { params: params.clone(), on_template: controller.is_some(), ..Rule::new(filter, &program) });
    }
    Ok(rules)
}

/// The requests that exceptions excuse from the rule with that name.
fn excused(policy: &Document, rule: &str, documents: &[Document]) -> Result<Filter, Problem> {
    let qualified = format!("{}/{}", policy.namespace(), policy.name());
    let (own_name, rule) =
        (if policy.kind() == "Policy" { &qualified } else { policy.name() }, &rule[..rule.floor_char_boundary(63)]);
    let names_rule = |listed: &Tree<'_>| {
        listed["policyName"].text() == own_name
            && listed["ruleNames"].items().iter().any(|pattern| fits(pattern.text(), rule) == Match::Yes)
    };
    let exceptions = of_kind(documents, GROUP, "PolicyException");
    let excusing = exceptions.filter(|it| it.spec()["exceptions"].items().iter().any(names_rule));
    let filters = excusing.map(|exception| {
        let matched: MatchSpec =
            typed(&exception.spec()["match"], &format!("the match of the exception at {}", exception.origin))?;
        let conditions = conditions(&exception.spec()["conditions"], None).unwrap_or(Filter::Unknown);
        Ok(Filter::All(vec![matched.filter(None, &[Operations::All])?, conditions]))
    });
    filters.collect::<Result<_, _>>().map(Filter::Any)
}
