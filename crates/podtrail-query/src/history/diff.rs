//! The difference between two specs or manifests, as lines of `path: value`.

use serde_json::Value;
use similar::{Algorithm, ChangeTag, capture_diff_slices};

use super::line::{Line, Tone};

/// The lines that `new` lost and gained. Paths are those of the column `field`, so they can be matched with findings.
pub(super) fn between(old: Option<&Value>, new: &Value) -> Vec<Line> {
    let (old, new) = (old.map(flatten).unwrap_or_default(), flatten(new));
    let operations = capture_diff_slices(Algorithm::Patience, &old, &new);
    let changes = operations.iter().flat_map(|operation| operation.iter_changes(&old, &new));
    changes
        .filter_map(|change| match change.tag() {
            ChangeTag::Delete => Some(Line::new(Tone::Removed, format!("  - {}", change.value()))),
            ChangeTag::Insert => Some(Line::new(Tone::Added, format!("  + {}", change.value()))),
            ChangeTag::Equal => None,
        })
        .collect()
}

/// A line for each value.
pub(super) fn flatten(spec: &Value) -> Vec<String> {
    let mut lines = Vec::new();
    for (key, value) in spec.as_object().into_iter().flatten() {
        walk(key, value, None, &mut lines);
    }
    lines
}

/// `said` is a key whose value the path already shows.
fn walk(path: &str, value: &Value, said: Option<&str>, lines: &mut Vec<String>) {
    match value {
        Value::Object(fields) if fields.keys().any(|key| Some(key.as_str()) != said) => {
            for (key, value) in fields.iter().filter(|(key, _)| Some(key.as_str()) != said) {
                walk(&format!("{path}.{key}"), value, None, lines);
            }
        }
        Value::Object(_) => lines.push(format!("{path}: {{}}")),
        Value::Array(items) if items.iter().any(Value::is_object) => {
            for (index, item) in items.iter().enumerate() {
                match item["name"].as_str() {
                    Some(name) => walk(&format!("{path}[{name}]"), item, Some("name"), lines),
                    None => walk(&format!("{path}[{index}]"), item, None, lines),
                }
            }
        }
        Value::String(text) if !text.is_empty() && text.trim() == text && !text.contains(char::is_control) => {
            lines.push(format!("{path}: {text}"));
        }
        other => lines.push(format!("{path}: {other}")),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn diff(old: Value, new: Value) -> Vec<String> {
        between(Some(&old), &new).into_iter().map(|line| line.text.trim().to_owned()).collect()
    }

    #[test]
    fn items_go_by_name_so_that_an_insertion_touches_no_neighbour() {
        let app = json!({"name": "app", "args": ["-v"], "resources": {"limits": {"memory": "1Gi"}}});
        let bare = json!({"name": "app", "args": ["-v", "a\nb"], "resources": {}});
        assert_eq!(
            diff(json!({"containers": [app]}), json!({"containers": [{"name": "proxy"}, bare]})),
            [
                r#"- containers[app].args: ["-v"]"#,
                "- containers[app].resources.limits.memory: 1Gi",
                "+ containers[proxy]: {}",
                r#"+ containers[app].args: ["-v","a\nb"]"#,
                "+ containers[app].resources: {}",
            ]
        );
    }

    #[test]
    fn a_change_of_order_shows() {
        let (a, b) = (json!({"name": "a", "image": "x"}), json!({"name": "b", "image": "y"}));
        assert_eq!(diff(json!({"initContainers": [a, b]}), json!({"initContainers": [b, a]})).len(), 2);
    }
}
