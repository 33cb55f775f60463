//! The preconditions of Kyverno's rules, as filters.

use std::sync::LazyLock;

use podtrail_kube::Tree;
use regex::Regex;
use strum::IntoEnumIterator;

use crate::admission::document::Problem;
use crate::admission::filter::{Filter, fits};
use crate::admission::matching::{Match, MatchResources, Operations, ResourceRule};
use crate::admission::request::Operation;

/// Preconditions in JMESPath. Those are understood that compare one field of the request with fixed strings.
pub(super) fn conditions(written: &Tree<'_>, controller: Option<&str>) -> Result<Filter, Problem> {
    let each = |list: &Tree<'_>| list.items().iter().map(|it| condition(it, controller)).collect::<Result<Vec<_>, _>>();
    let (mut all, any) = (each(written.get("all").unwrap_or(written))?, each(&written["any"])?);
    all.extend((!any.is_empty()).then_some(Filter::Any(any)));
    Ok(Filter::All(all))
}

fn condition(written: &Tree<'_>, controller: Option<&str>) -> Result<Filter, Problem> {
    static KEY: LazyLock<Regex> = LazyLock::new(|| {
        let path = r#"(?:\.(?:[A-Za-z0-9_]+|"[^"]+"))+"#;
        Regex::new(&format!(r"^\{{\{{ *request({path}) *(?:\|\| *'([^']*)' *)?\}}\}}$")).expect("the pattern is valid")
    });
    let unknown = || Problem::NotJudged(format!("its precondition on {} needs JMESPath", written["key"].to_json()));
    let key = KEY.captures(written["key"].text()).ok_or_else(unknown)?;
    let is_fixed = |value: &&str| !value.contains("{{") && !value.starts_with(|c: char| c.is_ascii_digit() || c == '[');
    let values =
        if let Tree::List(values) = &written["value"] { &values[..] } else { std::slice::from_ref(&written["value"]) };
    let patterns = values.iter().map(|value| value.as_str().filter(is_fixed).map(str::to_owned));
    let patterns = patterns.collect::<Option<Vec<_>>>().ok_or_else(unknown)?;
    // Every other part is inside quotes, where a dot is a dot.
    let steps = key[1].split('"').enumerate().flat_map(|(place, part)| part.split(move |c| c == '.' && place % 2 == 0));
    let filter = match &steps.filter(|step| !step.is_empty()).collect::<Vec<_>>()[..] {
        ["operation"] => {
            let fits_any = |name: &str| patterns.iter().any(|pattern| fits(pattern, name) == Match::Yes);
            let named: Vec<_> = Operation::iter().filter(|it| fits_any(it.into())).map(Operations::One).collect();
            let rule = ResourceRule::of_kind("*", "*", "*", &["*"], &named);
            MatchResources::of_rules(vec![rule]).into()
        }
        ["namespace"] | ["object", "metadata", "namespace"] => Filter::Namespace(patterns),
        ["userInfo", "username"] => {
            Filter::Any(patterns.into_iter().map(|pattern| Filter::User { field: "username", pattern }).collect())
        }
        ["object", path @ ..] => {
            let template: &[_] = match (controller, path) {
                (Some("CronJob"), ["spec" | "metadata", ..]) => &["spec", "jobTemplate", "spec", "template"],
                (Some(_), ["spec" | "metadata", ..]) => &["spec", "template"],
                _ => &[],
            };
            let path = template.iter().chain(path).map(|step| (*step).to_owned()).collect();
            Filter::Field { path, default: key.get(2).map(|it| it.as_str().to_owned()), patterns }
        }
        _ => return Err(unknown()),
    };
    match written["operator"].text() {
        "Equal" | "Equals" | "In" | "AnyIn" | "AllIn" => Ok(filter),
        "NotEqual" | "NotEquals" | "NotIn" | "AnyNotIn" | "AllNotIn" => Ok(filter.negated()),
        _ => Err(unknown()),
    }
}
