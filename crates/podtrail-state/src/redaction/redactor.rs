//! Walking an object, and redacting each string by the field that it is in.

use std::borrow::Cow;
use std::collections::BTreeSet;

use compact_str::CompactString;
use podtrail_kube::{Fields, Labels, Tree, is_copy_of_object};
use xxhash_rust::xxh3::Xxh3Default;

use super::command::CommandLine;
use super::free_text::{FreeText, Hidden, REDACTED, without};
use super::patterns::{credentials, names_credential};
use super::plain::is_name;
use super::settings::Redaction;

/// The fields whose keys are the user's, and whose values are free text.
pub(crate) const MAPS: [&str; 5] = ["annotations", "options", "volumeAttributes", "parameters", "data"];
/// The lists that hold free text.
pub(crate) const LISTS: [&str; 4] = ["env", "httpHeaders", "args", "command"];
/// The most `keep_values` entries that a finding names.
const MOST_ENTRIES: usize = 5;

/// What is known of the values that were redacted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Removed {
    /// All were there, and hash to this. It is too short to guess a secret from.
    Digest(u16),
    /// All had been redacted before.
    Before,
    /// Some had, so the others were just written.
    Mixed,
}

/// Redacts one object, and keeps count of what went.
pub(crate) struct Redactor<'r> {
    pub(crate) redaction: &'r Redaction,
    digest: Xxh3Default,
    met_literal: bool,
    met_redacted: bool,
    /// Each string that lost something and each part that it lost, if the caller wants them. A part comes with the
    /// name that would have kept it.
    pub(super) log: Option<Vec<(String, Option<CompactString>)>>,
}

impl Redaction {
    /// Redacts an object of any kind.
    pub fn object(&self, object: &mut Tree<'_>) {
        Redactor::new(self).object(object);
    }

    /// Redacts a pod or workload, or any part of one.
    pub fn workload(&self, part: &mut Tree<'_>) {
        Redactor::new(self).value(part);
    }

    /// Redacts the words of a command line, the first of which is the program.
    pub fn command(&self, words: impl IntoIterator<Item = String>) -> Vec<String> {
        let mut container = Tree::object([("command", Tree::List(words.into_iter().map(Tree::from).collect()))]);
        self.workload(&mut container);
        container["command"].items().iter().filter_map(Tree::as_str).map(str::to_owned).collect()
    }

    /// Redacts annotations.
    pub fn annotations(&self, annotations: &Labels) -> Labels {
        Redactor::new(self).labels(annotations)
    }
}

/// The `keep_values` entries that would keep the strings of a redacted object that `is_cause` picks. No entry keeps a
/// credential, so there may be none.
pub fn settling_entries(object: &Tree<'_>, is_cause: impl Fn(&str) -> bool) -> Vec<String> {
    /// A copy in which only the picked strings still have the mark.
    fn picked<'a>(tree: &'a Tree<'_>, is_cause: &dyn Fn(&str) -> bool) -> Tree<'a> {
        match tree {
            Tree::Text(text) if text.contains(REDACTED) && !is_cause(text) => text.replace(REDACTED, "?").into(),
            Tree::Text(text) => (&**text).into(),
            Tree::List(items) => Tree::List(items.iter().map(|item| picked(item, is_cause)).collect()),
            _ => tree.fields().map(|(key, field)| (key, picked(field, is_cause))).collect(),
        }
    }
    let redaction = Redaction::default();
    let mut redactor = Redactor { log: Some(Vec::new()), ..Redactor::new(&redaction) };
    redactor.value(&mut picked(object, &is_cause));
    let names = redactor.log.into_iter().flatten().filter(|(text, _)| text.contains(REDACTED));
    let entries =
        names.filter_map(|(_, name)| name).map(|name| if is_name(&name) { name.into() } else { "*".to_owned() });
    entries.collect::<BTreeSet<_>>().into_iter().take(MOST_ENTRIES).collect()
}

impl<'r> Redactor<'r> {
    pub(crate) fn new(redaction: &'r Redaction) -> Self {
        Self { redaction, digest: Xxh3Default::new(), met_literal: false, met_redacted: false, log: None }
    }

    pub(crate) fn removed(&self) -> Removed {
        match (self.met_redacted, self.met_literal) {
            (false, _) => Removed::Digest(self.digest.digest() as u16),
            (true, false) => Removed::Before,
            (true, true) => Removed::Mixed,
        }
    }

    /// Redacts an object of any kind. A custom resource can hold a credential in a field of any name.
    pub(super) fn object(&mut self, object: &mut Tree<'_>) {
        if object["kind"].as_str() == Some("Secret") {
            for map in ["data", "stringData"] {
                if let Some(Tree::Object(values)) = object.get_mut(map) {
                    values.iter_mut().for_each(|(_, value)| self.edit(value, |text| text.hide(None, text.whole())));
                }
            }
        }
        self.credential_fields(object);
        self.value(object);
    }

    fn credential_fields(&mut self, value: &mut Tree<'_>) {
        match value {
            Tree::List(items) => items.iter_mut().for_each(|item| self.credential_fields(item)),
            Tree::Object(fields) => {
                let is_labels = |key: &str| key.ends_with("abels") || key.ends_with("elector");
                for (key, field) in fields.iter_mut().filter(|(key, _)| !is_labels(key) && !MAPS.contains(key)) {
                    self.edit(field, |text| _ = text.credential(key, text.whole()));
                    self.credential_fields(field);
                }
            }
            _ => {}
        }
    }

    /// Redacts a pod or workload, or any part of one.
    pub(crate) fn value(&mut self, value: &mut Tree<'_>) {
        match value {
            Tree::List(items) => items.iter_mut().for_each(|item| self.value(item)),
            Tree::Object(fields) => {
                let mut has_command = false;
                for (key, field) in fields.iter_mut() {
                    match (key, &*field) {
                        ("command" | "args", Tree::List(_)) => has_command = true,
                        _ => self.field(key, field),
                    }
                }
                if has_command {
                    self.command_line(value);
                }
            }
            _ => self.edit(value, |_| {}),
        }
    }

    fn field(&mut self, key: &str, field: &mut Tree<'_>) {
        match (key, &mut *field) {
            ("env", Tree::List(variables)) => variables.iter_mut().for_each(|variable| self.variable(variable)),
            ("httpHeaders", Tree::List(headers)) => headers.iter_mut().for_each(|header| self.header(header)),
            ("httpGet", Tree::Object(request)) => request.iter_mut().for_each(|(key, field)| match key {
                "path" => self.url_path(field),
                _ => self.field(key, field),
            }),
            ("repository", Tree::Text(_)) => self.edit(field, |text| text.value("repository", text.whole())),
            (_, Tree::Object(map)) if MAPS.contains(&key) => self.map(map),
            _ => self.value(field),
        }
    }

    /// Redacts `command` and `args`, which together are one command line.
    fn command_line(&mut self, container: &mut Tree<'_>) {
        let mut line = CommandLine::default();
        for key in ["command", "args"] {
            let Some(Tree::List(items)) = container.get_mut(key) else { continue };
            line.at_program = key == "command";
            for item in items {
                match item {
                    Tree::Text(_) => self.edit(item, |text| line.item(text)),
                    _ => self.value(item),
                }
            }
        }
    }

    fn variable(&mut self, variable: &mut Tree<'_>) {
        if self.redaction.keeps_all_env() || variable.get("value").is_none() {
            return;
        }
        let name = CompactString::from(variable["name"].text());
        self.edit(variable.entry(["value"]), |text| {
            if !text.redaction.keeps_env(&name) {
                text.hide((!names_credential(&name)).then_some(&*name), text.whole());
            }
        });
    }

    fn header(&mut self, header: &mut Tree<'_>) {
        let name = header["name"].text().to_owned();
        let Some(value) = header.get_mut("value") else { return };
        self.edit(value, |text| {
            if !text.credential(&name, text.whole()) && !text.redaction.keeps_header(&name) {
                text.value(&name, text.whole());
            }
        });
    }

    /// The path of a probe or a hook, which need not be absolute and may have a query.
    fn url_path(&mut self, path: &mut Tree<'_>) {
        self.edit(path, |text| {
            let end = text.text.find('?').unwrap_or(text.text.len());
            if !is_name(&text.text[..end]) {
                text.value("path", 0..end);
            }
            text.value("path", text.text.len().min(end + 1)..text.text.len());
        });
    }

    fn map(&mut self, map: &mut Fields<'_>) {
        map.retain(|key, _| !is_copy_of_object(key));
        for (key, value) in map.iter_mut() {
            match value {
                Tree::Text(text) => self.named(key, text).into_iter().for_each(|redacted| *text = redacted),
                other => self.value(other),
            }
        }
    }

    /// Annotations, or any other map whose keys are the user's.
    fn labels(&mut self, pairs: &Labels) -> Labels {
        let pairs = pairs.iter().filter(|(key, _)| !is_copy_of_object(key));
        pairs.map(|(key, value)| (key, self.named(key, value).unwrap_or(value.into()))).collect()
    }

    /// The value of an annotation or option, if redaction changes it.
    fn named(&mut self, key: &str, value: &str) -> Option<Cow<'static, str>> {
        let mut text = FreeText::new(self.redaction, value);
        if !self.redaction.is_declared(key) {
            text.value(key, text.whole());
        }
        // With `--record`, kubectl copies its command line here, and that has many ways to give an `env` value.
        if key == "kubernetes.io/change-cause"
            && text.hidden.is_empty()
            && !self.redaction.keeps_all_env()
            && let Some(first) = value.find('=').filter(|_| value.contains("env"))
        {
            text.hide(None, first + 1..value.len());
        }
        // An annotation that is kept may hold a part of a pod spec, such as a sidecar's `env`.
        if text.hidden.is_empty()
            && value.starts_with(['{', '['])
            && let Ok(before) = Tree::parse(value)
        {
            let mut after = before.clone();
            self.field(if key.ends_with("env") { "env" } else { "" }, &mut after);
            if after != before {
                let json = after.to_json();
                self.digest.update(value.as_bytes());
                return Some(without(&json, credentials(&json).into_iter()).into());
            }
        }
        self.finish(text)
    }

    /// Redacts a string. `find` hides what may be secret in it, and patterns are applied to the rest.
    fn edit(&mut self, value: &mut Tree<'_>, find: impl FnOnce(&mut FreeText<'_>)) {
        let Tree::Text(string) = value else { return };
        let mut text = FreeText::new(self.redaction, string);
        find(&mut text);
        if let Some(redacted) = self.finish(text) {
            *string = redacted;
        }
    }

    /// Counts what goes from a string, and gives what is left of it, unless nothing goes.
    fn finish(&mut self, text: FreeText<'_>) -> Option<Cow<'static, str>> {
        let (string, hidden) = (text.text, text.finish());
        self.met_redacted |= string.contains(REDACTED);
        if hidden.is_empty() {
            return None;
        }
        if let Some(log) = &mut self.log {
            log.push((string.into(), None));
            log.extend(hidden.iter().map(|Hidden { place, name }| (string[place.clone()].into(), name.clone())));
        }
        let redacted: Cow<'_, str> = match &hidden[..] {
            [only] if only.place.len() == string.len() => REDACTED.into(),
            _ => without(string, hidden.into_iter().map(|hidden| hidden.place)).into(),
        };
        if redacted == string {
            return None;
        }
        self.met_literal = true;
        self.digest.update(string.as_bytes());
        self.digest.update(&[0]);
        Some(redacted)
    }
}
