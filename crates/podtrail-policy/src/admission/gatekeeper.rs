//! Gatekeeper's constraints, and their templates for the engine `K8sNativeValidation`.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;

use super::document::{Document, LoadError, Problem, not_judged, of_kind, typed};
use super::filter::Filter;
use super::matching::{LabelSelector, MatchResources, Operations, ResourceRule, ResourceScope};
use super::params::{ParamKind, Params, fill_defaults};
use super::policy::{Policy, Rule};
use super::program::{Named, PolicySpec, Program};
use crate::expression::Dialect;

/// The variables that Gatekeeper gives every template. Its webhook is asked about creates and updates, in which
/// `anyObject` is the new object.
const VARIABLES: [(&str, &str); 2] = [("anyObject", "object"), ("params", "params.?spec.?parameters.orValue(null)")];

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default, rename_all = "camelCase")]
struct MatchSpec {
    kinds: Vec<Kinds>,
    scope: ResourceScope,
    namespaces: Vec<String>,
    excluded_namespaces: Vec<String>,
    label_selector: LabelSelector,
    namespace_selector: LabelSelector,
    name: Option<String>,
    source: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default, rename_all = "camelCase")]
struct Kinds {
    api_groups: Vec<String>,
    kinds: Vec<String>,
}

struct Template<'d> {
    document: &'d Document,
    /// Or why it cannot be judged.
    program: Result<Arc<Program>, String>,
}

pub(super) fn load(documents: &[Document], warnings: &mut Vec<String>) -> Result<Vec<Policy>, LoadError> {
    let mut templates = BTreeMap::new();
    for document in of_kind(documents, "templates.gatekeeper.sh", "ConstraintTemplate") {
        let program = match compile(document) {
            Err(Problem::NotJudged(reason)) => Err(reason),
            compiled => Ok(compiled.map_err(|problem| document.blame(problem))?),
        };
        let kind = document.spec()["crd"]["spec"]["names"]["kind"].text();
        templates.insert(kind, Template { document, program });
    }
    let mut policies = Vec::new();
    let constraints: Vec<_> = documents.iter().filter(|it| it.group() == "constraints.gatekeeper.sh").collect();
    for constraint in &constraints {
        let rule = match templates.get(constraint.kind()) {
            Some(template) => rule(constraint, template),
            None => Err(Problem::NotJudged(format!("none of the files has the template of {}", constraint.kind()))),
        };
        policies.push(Policy::new(constraint.name(), constraint, rule.map(|rule| vec![rule]))?);
    }
    for (kind, template) in templates {
        if constraints.iter().all(|constraint| constraint.kind() != kind) {
            let origin = &template.document.origin;
            warnings.push(format!("{origin}: there is no constraint of the kind {kind}, so it judges nothing"));
        }
    }
    Ok(policies)
}

fn compile(template: &Document) -> Result<Arc<Program>, Problem> {
    let mut engines = template.spec()["targets"].items().iter().flat_map(|target| target["code"].items());
    let Some(code) = engines.find(|code| code["engine"].text() == "K8sNativeValidation") else {
        return Err(Problem::NotJudged(format!("its template {} is written only in Rego", template.name())));
    };
    let mut source = code["source"].clone();
    source.remove("generateVAP");
    let mut spec: PolicySpec = typed(&source, "spec.targets[0].code.source")?;
    spec.param_kind = Some(ParamKind { api_version: String::new(), kind: String::new() });
    let given = VARIABLES.map(|(name, expression)| Named { name: name.into(), expression: expression.into() });
    spec.variables.splice(..0, given);
    Program::compile(&spec, Dialect::Gatekeeper)
}

/// The constraint itself is the template's parameter object.
fn rule(constraint: &Document, template: &Template<'_>) -> Result<Rule, Problem> {
    let program = template.program.clone().map_err(Problem::NotJudged)?;
    let mut params = constraint.json.clone();
    if let Some(parameters) = params.get_mut("spec").and_then(|spec| spec.get_mut("parameters")) {
        fill_defaults(parameters, &template.document.spec()["crd"]["spec"]["validation"]["openAPIV3Schema"]);
    }
    let filter = filter(typed(&constraint.spec()["match"], "spec.match")?)?;
    Ok(Rule { params: Some(Params::only(params.to_static())), ..Rule::new(filter, &program) })
}

fn filter(spec: MatchSpec) -> Result<Filter, Problem> {
    if spec.source.is_some_and(|source| source == "Generated") {
        return not_judged("it matches only the objects that an ExpansionTemplate generates");
    }
    let or_all = |names: Vec<String>| if names.is_empty() { vec!["*".to_owned()] } else { names };
    let mut rules = Vec::new();
    for Kinds { api_groups, kinds } in if spec.kinds.is_empty() { vec![Kinds::default()] } else { spec.kinds } {
        let groups = or_all(api_groups);
        for kind in or_all(kinds) {
            // The webhook is also asked about these subresources, whose object is the pod.
            let subresources: &[_] = if kind == "Pod" { &["", "ephemeralcontainers", "resize"] } else { &[""] };
            let of_kind = |group: &String| ResourceRule::of_kind(group, "*", &kind, subresources, &Operations::WRITES);
            rules.extend(groups.iter().map(|group| of_kind(group).within(spec.scope)));
        }
    }
    let resources = MatchResources::of_rules(rules).selecting(spec.namespace_selector, spec.label_selector);
    // Neither list of namespaces concerns an object that is in none.
    let in_none = || Filter::Namespace(vec![String::new()]);
    let included = Filter::Any(vec![in_none(), Filter::Namespace(or_all(spec.namespaces))]);
    let not_excluded = Filter::Any(vec![in_none(), Filter::Namespace(spec.excluded_namespaces).negated()]);
    let named = spec.name.filter(|name| !name.is_empty()).map(|name| Filter::Name(vec![name]));
    Ok(Filter::All([resources.into(), included, not_excluded].into_iter().chain(named).collect()))
}
