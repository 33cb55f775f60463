//! Saying in a few lines what a write changed. Values come only from redacted objects.

use std::collections::{BTreeMap, BTreeSet};

use podtrail_kube::Tree;

use crate::redaction::{LISTS, MAPS, REDACTED};

/// The most lines for one write. A last one says that there were more.
const MOST_LINES: usize = 20;
/// The most fields that those lines are chosen from.
const MOST_FIELDS: usize = 1000;
/// The most bytes of a path or a value that is shown.
const LONGEST: usize = 400;
/// What the server and its controllers change by themselves, and what only says which object is meant.
const NOT_CHOSEN: [&str; 10] = [
    "apiVersion",
    "kind",
    "status",
    "metadata.name",
    "metadata.namespace",
    "metadata.uid",
    "metadata.generation",
    "metadata.resourceVersion",
    "metadata.creationTimestamp",
    "metadata.annotations.deployment.kubernetes.io",
];

/// What happened to each field, by its path.
#[derive(Default)]
pub(crate) struct Changes(BTreeMap<String, String>);

impl Changes {
    /// The lines for a new pod or workload.
    pub(crate) fn of_creation(images: &[String], replicas: Option<i64>) -> Vec<String> {
        let images = images.iter().take(MOST_LINES).map(|image| format!("image: {}", cut(image)));
        replicas.map(|count| format!("replicas: {count}")).into_iter().chain(images).collect()
    }

    /// Notes that a redacted value has changed, unless a field that it may be in has been noted.
    pub(crate) fn redacted_value(&mut self) {
        if !self.0.keys().any(|path| is_free_text(path)) {
            self.note("a redacted value", "set".into());
        }
    }

    /// Notes each field in which two redacted objects differ.
    pub(crate) fn compare(&mut self, path: &str, old: &Tree<'_>, new: &Tree<'_>) {
        if old == new || path.len() > LONGEST {
            return;
        }
        let is_item = path.ends_with(']') && (old.is_null() || new.is_null());
        let (Some(old_parts), Some(new_parts), false) = (parts(old), parts(new), is_item) else {
            return self.note(path, change(path, old, new));
        };
        for step in old_parts.keys().chain(new_parts.keys()).collect::<BTreeSet<_>>() {
            let [old, new] = [old_parts.get(step).copied(), new_parts.get(step).copied()];
            if old != new {
                self.compare(&step.after(path), old.unwrap_or(&Tree::Null), new.unwrap_or(&Tree::Null));
            }
        }
    }

    /// Notes each field that a patch writes, without its value unless that is an image or the replicas. If comparing has
    /// told the rest, `result` is the redacted object after the patch, and only the fields whose values it hides are
    /// noted.
    pub(crate) fn patch(&mut self, patch: &Tree<'_>, result: Option<&Tree<'_>>) {
        let Tree::List(operations) = patch else { return self.written("", patch, result) };
        for operation in operations.iter().filter(|operation| operation["op"].as_str() != Some("test")) {
            let (mut path, mut place) = (String::new(), result);
            for key in operation["path"].text().split('/').skip(1) {
                let key = key.replace("~1", "/").replace("~0", "~");
                let index = key.parse::<usize>().ok();
                place = place.map(|parent| index.and_then(|index| parent.items().get(index)).unwrap_or(&parent[&key]));
                let item = if key == "-" { Some(&operation["value"]) } else { index.and(place) };
                path += &match item.and_then(|item| item["name"].as_str()) {
                    Some(name) => format!("[{name}]"),
                    None if index.is_some() || key == "-" => format!("[{key}]"),
                    None => format!(".{key}"),
                };
            }
            self.written(&path, &operation["value"], place);
        }
    }

    fn written(&mut self, path: &str, value: &Tree<'_>, result: Option<&Tree<'_>>) {
        let value = if value["$patch"].as_str() == Some("delete") { &Tree::Null } else { value };
        let Some(written) = parts(value).filter(|parts| !parts.is_empty() && path.len() <= LONGEST) else {
            if result.is_none_or(|result| result.to_json().contains(REDACTED)) {
                self.note(path, what_is_written(path, value));
            }
            return;
        };
        let known = result.map(|result| parts(result).unwrap_or_default());
        // The keys that begin with `$` are a strategic patch's directives.
        for (step, value) in
            written.iter().filter(|(step, _)| !matches!(step, Step::Member(key) if key.starts_with('$')))
        {
            if !(path.ends_with(']') && *step == Step::Member("name")) {
                let result = known.as_ref().map(|known| known.get(step).copied().unwrap_or(&Tree::Null));
                self.written(&step.after(path), value, result);
            }
        }
    }

    fn note(&mut self, path: &str, what: String) {
        let path = path.trim_start_matches('.');
        let is_within =
            |field: &&str| path.strip_prefix(field).is_some_and(|rest| !rest.starts_with(char::is_alphabetic));
        if !path.is_empty() && self.0.len() < MOST_FIELDS && !NOT_CHOSEN.iter().any(is_within) {
            self.0.entry(cut(path).to_owned()).or_insert(what);
        }
    }

    /// One line for each field. A field under `pod_spec`, a path, is named from there on, as in a finding.
    pub(crate) fn lines(self, pod_spec: &str) -> Vec<String> {
        let line =
            |(path, what): (&String, &String)| format!("{}: {what}", path.strip_prefix(pod_spec).unwrap_or(path));
        // Labels and annotations tend to follow the spec, so they are the first to be left out.
        let (metadata, spec): (Vec<_>, Vec<_>) = self.0.iter().partition(|(path, _)| path.contains("metadata."));
        let mut lines: Vec<_> = spec.into_iter().chain(metadata).take(MOST_LINES).map(line).collect();
        lines.extend((self.0.len() > MOST_LINES).then(|| "and more".into()));
        lines
    }
}

/// One step in a path.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Step<'a> {
    Member(&'a str),
    /// The item of a list that has this name.
    Item(&'a str),
}

impl Step<'_> {
    fn after(&self, path: &str) -> String {
        match self {
            Self::Member(key) => [path, ".", key].concat(),
            Self::Item(name) => [path, "[", name, "]"].concat(),
        }
    }
}

/// The members of an object or the named items of a list. Null has no parts, and any other value is not made of parts.
fn parts<'t, 'a>(tree: &'t Tree<'a>) -> Option<BTreeMap<Step<'t>, &'t Tree<'a>>> {
    match tree {
        Tree::Null | Tree::Object(_) => Some(tree.fields().map(|(key, field)| (Step::Member(key), field)).collect()),
        Tree::List(items) => items.iter().map(|item| Some((Step::Item(item["name"].as_str()?), item))).collect(),
        _ => None,
    }
}

fn cut(text: &str) -> &str {
    &text[..text.floor_char_boundary(LONGEST)]
}

fn is_free_text(path: &str) -> bool {
    path.split(['.', '['])
        .any(|step| LISTS.contains(&step) || MAPS.contains(&step) || matches!(step, "httpGet" | "gitRepo"))
}

/// The value is not redacted, so it is shown only where redaction would keep it.
fn what_is_written(path: &str, value: &Tree<'_>) -> String {
    let is_image = path.ends_with("].image") && path.contains("ontainers[") && !is_free_text(path);
    match (value.as_str(), value.as_i64()) {
        (Some(image), _) if is_image => format!("set to {}", cut(image)),
        (_, Some(replicas)) if path == ".spec.replicas" => format!("set to {replicas}"),
        _ if value.is_null() => "removed".into(),
        _ => "set".into(),
    }
}

/// Free text is never shown, since a line could not be redacted again if `keep_values` came to keep less.
fn change(path: &str, old: &Tree<'_>, new: &Tree<'_>) -> String {
    let shown = |value: &Tree<'_>| {
        let text = value.as_str().or(value["image"].as_str()).map_or_else(|| value.to_json(), str::to_owned);
        let is_shown = !is_free_text(path) && (!value.is_object() || value.get("image").is_some());
        (is_shown && text.len() <= LONGEST).then_some(text)
    };
    match (shown(old), shown(new)) {
        _ if new.is_null() => "removed".into(),
        (_, Some(value)) if old.is_null() => format!("added {value}"),
        _ if old.is_null() => "added".into(),
        (Some(old), Some(new)) => format!("{old} -> {new}"),
        _ => "set".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const OLD: &str = r#"{"metadata":{"generation":1},"spec":{"replicas":3,"containers":[
        {"name":"app","image":"a:1","env":[{"name":"A","value":"[redacted]"},{"name":"B","value":"[redacted]"}]}]}}"#;

    fn lines(new: Option<&str>, patch: &str) -> Vec<String> {
        let parse = |text| serde_json::from_str::<Tree<'_>>(text).unwrap();
        let (mut changes, new) = (Changes::default(), new.map(parse));
        new.iter().for_each(|new| changes.compare("", &parse(OLD), new));
        changes.patch(&parse(patch), new.as_ref());
        changes.lines("spec.")
    }

    #[test]
    fn a_field_that_differs_shows_both_values() {
        let new = r#"{"metadata":{"generation":2,"labels":{"a":"b"}},"spec":{"replicas":5,"containers":[
            {"name":"app","image":"a:2","env":[{"name":"A","value":"[redacted]"}]},{"name":"shell","image":"b"}]}}"#;
        let wanted = [
            "containers[app].env[B]: removed",
            "containers[app].image: a:1 -> a:2",
            "containers[shell]: added b",
            "replicas: 3 -> 5",
            "metadata.labels.a: added b",
        ];
        assert_eq!(lines(Some(new), "{}"), wanted);
    }

    #[test]
    fn a_patch_names_the_redacted_values_that_it_sets() {
        let strategic = r#"{"spec":{"replicas":3,"$setElementOrder/containers":[{"name":"app"}],
            "containers":[{"name":"app","env":[{"name":"B","value":"plum"}]}]}}"#;
        let json = r#"[{"op":"replace","path":"/spec/containers/0/env/1/value","value":"plum"}]"#;
        assert_eq!(lines(Some(OLD), strategic), ["containers[app].env[B].value: set"]);
        assert_eq!(lines(Some(OLD), json), ["containers[app].env[B].value: set"]);
        assert_eq!(lines(None, strategic), ["containers[app].env[B].value: set", "replicas: set to 3"]);
        assert_eq!(lines(None, json), ["containers[0].env[1].value: set"]);
    }

    #[test]
    fn a_patch_of_an_unknown_object_shows_its_image_and_the_items_that_it_adds_or_removes() {
        let strategic = r#"{"data":{"image":"plum"},
            "spec":{"containers":[{"name":"app","image":"a:2","env":[{"$patch":"delete","name":"A"}]}]}}"#;
        let wanted = ["data.image: set", "containers[app].env[A]: removed", "containers[app].image: set to a:2"];
        assert_eq!(lines(None, strategic), wanted);
        let json = r#"[{"op":"add","path":"/spec/containers/0/env/-","value":{"name":"POOL","value":"plum"}}]"#;
        assert_eq!(lines(None, json), ["containers[0].env[POOL].value: set"]);
    }

    #[test]
    fn a_long_list_is_cut() {
        let keys: Vec<_> = (10..40).map(|key| format!(r#""{key}":null"#)).collect();
        let lines = lines(None, &format!(r#"{{"data":{{{}}}}}"#, keys.join(",")));
        assert_eq!(lines[MOST_LINES - 1..], ["data.29: removed", "and more"]);
    }
}
