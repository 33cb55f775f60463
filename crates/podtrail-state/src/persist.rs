//! State as JSON lines: `[table, scope, name, value]`, where a null value removes the entry.
//!
//! This is a part of the lake's format. Add fields only with a default, and rename none.

use std::io::{self, Write};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use podtrail_audit::Micros;
use podtrail_kube::Tree;
use serde::Serialize;
use serde::de::{DeserializeOwned, Error as _};
use serde_json::value::RawValue;
use serde_json::{Result, from_str};
use strum::IntoEnumIterator;

use crate::deletions::Deletions;
use crate::environment::{Environment, Server};
use crate::error::Error;
use crate::kind::Kind;
use crate::object::Tracked;
use crate::old_formats::{format_1_spec, load_old_table};
use crate::redaction::{Redaction, Redactor};
use crate::schedule::Schedule;
use crate::spec::Spec;
use crate::table::Table;
use crate::tracked::Objects;

/// The keys that hold free text in an entry that has no spec.
const MAY_HOLD_SECRETS: [&str; 2] = ["\"annotations\":", "\"volumeAttributes\":"];

type Parts<'a> = (&'a mut Environment, &'a mut Objects, &'a mut Deletions);

/// What earlier saves hold.
#[derive(Default)]
pub(crate) struct Saved {
    cluster: (Server, Option<Micros>),
    /// The specs that have been written since the last whole save, whether or not they are still in use.
    specs: HashSet<u128>,
    /// While loading, the specs that have been read, by the ID that the lines have for them.
    loading: Option<HashMap<u128, Arc<Spec>>>,
    /// The fingerprint of the redaction under which the last lines were saved. Lines of any other redaction than
    /// today's are redacted again as they are loaded.
    redaction: Option<u64>,
}

trait Persistent {
    fn save(&mut self, name: &str, whole: bool, out: &mut dyn Write) -> io::Result<()>;
    fn load(&mut self, scope: &str, name: &str, value: &str) -> Result<()>;
}

impl<V: Serialize + DeserializeOwned> Persistent for Table<V> {
    fn save(&mut self, table: &str, whole: bool, out: &mut dyn Write) -> io::Result<()> {
        let mut buffer = Vec::new();
        for (scope, name, value) in self.unsaved(whole) {
            line(&(table, scope, name, value), &mut buffer, out)?;
        }
        self.mark_saved();
        Ok(())
    }

    fn load(&mut self, scope: &str, name: &str, value: &str) -> Result<()> {
        from_str(value).map(|value| self.restore(scope, name, value))
    }
}

impl<V: Serialize + DeserializeOwned> Persistent for Schedule<V> {
    fn save(&mut self, table: &str, whole: bool, out: &mut dyn Write) -> io::Result<()> {
        self.table().save(table, whole, out)
    }

    fn load(&mut self, scope: &str, name: &str, value: &str) -> Result<()> {
        from_str(value).map(|value| self.restore(scope, name, value))
    }
}

fn line(value: &impl Serialize, buffer: &mut Vec<u8>, out: &mut dyn Write) -> io::Result<()> {
    buffer.clear();
    jiter::serde::write_to_vec(buffer, value).map_err(io::Error::other)?;
    buffer.push(b'\n');
    out.write_all(buffer)
}

/// Every table whose entries have no spec.
fn tables<'a>((env, objects, deletions): Parts<'a>) -> Vec<(&'static str, &'a mut dyn Persistent)> {
    let Environment { nodes, namespaces, supporting, .. } = env;
    let mut tables: Vec<(_, &mut dyn Persistent)> = vec![
        ("namespaces_seen_whole", &mut namespaces.seen_whole),
        ("namespace_contents_seen", &mut namespaces.contents_seen),
        ("namespace_phases", &mut namespaces.phases),
        ("namespace_phases_later", &mut namespaces.later),
        ("namespaces_earlier", &mut namespaces.earlier),
        ("custom_resources", &mut objects.custom.0),
        ("put_off", &mut objects.put_off),
        ("deletions", &mut deletions.recent),
        ("endings", &mut objects.endings),
        ("waiting_bindings", &mut objects.bindings),
        ("refused", &mut objects.refused),
    ];
    macro_rules! stores {
        ($($name:literal: $store:expr,)*) => {$(
            tables.push(($name, &mut $store.objects));
            tables.push((concat!($name, "_later"), &mut $store.later));
        )*};
    }
    stores! {
        "namespaces": namespaces.store,
        "nodes": nodes.store,
        "limit_ranges": supporting.limit_ranges,
        "quotas": supporting.quotas,
        "claims": supporting.claims,
        "volumes": supporting.volumes,
        "accounts": supporting.accounts,
        "priority_classes": supporting.priority_classes,
        "runtime_classes": supporting.runtime_classes,
        "mutating_policies": supporting.mutating_policies,
        "mutating_bindings": supporting.mutating_bindings,
    }
    tables
}

impl Saved {
    pub(crate) fn save(
        &mut self,
        (env, objects, deletions): Parts<'_>,
        whole: bool,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let (mut buffer, cluster) = (Vec::new(), (env.server.clone(), deletions.recent_from));
        if whole || self.cluster != cluster {
            line(&("cluster", "", "", &cluster), &mut buffer, out)?;
            self.cluster = cluster;
        }
        let redaction = env.settings.redaction.fingerprint();
        if self.redaction.replace(redaction) != Some(redaction) || whole {
            line(&("redaction", "", "", redaction), &mut buffer, out)?;
        }
        if whole {
            self.specs.clear();
        }
        let live = objects.live.iter().flat_map(|table| table.unsaved(whole)).filter_map(|(.., object)| object);
        let newer = objects.newer.table().unsaved(whole).into_iter().filter_map(|(.., entry)| entry);
        for spec in live.chain(newer.map(|(_, object)| object)).flat_map(|object| object.specs()) {
            if self.specs.insert(spec.id()) {
                line(&("spec", "", "", spec.saved()), &mut buffer, out)?;
            }
        }
        Kind::iter().try_for_each(|kind| objects.live[kind as usize].save(kind.name(), whole, out))?;
        objects.newer.save("newer", whole, out)?;
        tables((env, objects, deletions)).into_iter().try_for_each(|(name, table)| table.save(name, whole, out))
    }

    pub(crate) fn load(&mut self, parts: Parts<'_>, line: &[u8]) -> std::result::Result<(), Error> {
        let read = serde_json::from_slice::<(&str, String, String, &RawValue)>(line);
        let (table, scope, name, value) = read.map_err(|cause| Error::Saved { entry: "a line".into(), cause })?;
        let loaded = self.load_entry(parts, table, &scope, &name, value.get());
        loaded.map_err(|cause| Error::Saved { entry: format!("{table} {scope}/{name}"), cause })
    }

    fn load_entry(
        &mut self,
        (env, objects, deletions): Parts<'_>,
        table: &str,
        scope: &str,
        name: &str,
        value: &str,
    ) -> Result<()> {
        let (specs, redaction) = (self.loading.get_or_insert_default(), env.settings.redaction.clone());
        let is_outdated = self.redaction != Some(redaction.fingerprint());
        let restore = |object: &mut Tracked| {
            link(object, specs, &redaction)?;
            if is_outdated { redact_again(object, &redaction) } else { Ok(()) }
        };
        match (table, Kind::named(table)) {
            ("redaction", _) => self.redaction = from_str(value)?,
            ("cluster", _) => {
                self.cluster = from_str(value)?;
                (env.server, deletions.recent_from) = self.cluster.clone();
            }
            ("spec", _) => {
                let (node_at, json): (usize, String) = from_str(value)?;
                let spec = Spec::restore(&json, node_at);
                self.specs.insert(spec.id());
                specs.insert(spec.id(), if is_outdated { redacted_spec(&json, &redaction)? } else { spec });
            }
            ("specs", _) => {
                let (id, json) = format_1_spec(value)?;
                specs.insert(id, redacted_spec(&json, &redaction)?);
            }
            ("newer", _) => {
                let mut entry: Option<(Micros, Box<Tracked>)> = from_str(value)?;
                entry.iter_mut().try_for_each(|(_, object)| restore(object))?;
                objects.newer.restore(scope, name, entry);
            }
            (_, Some(kind)) => {
                let mut object: Option<Box<Tracked>> = from_str(value)?;
                object.iter_mut().try_for_each(|object| restore(object))?;
                objects.live[kind as usize].restore(scope, name, object);
            }
            _ => match tables((env, objects, deletions)).into_iter().find(|(known, _)| *known == table) {
                Some((_, known)) if is_outdated && MAY_HOLD_SECRETS.iter().any(|key| value.contains(key)) => {
                    known.load(scope, name, &redacted(value, &redaction)?.to_json())?;
                }
                Some((_, known)) => known.load(scope, name, value)?,
                None => load_old_table((env, objects, deletions), table, scope, name, value)?,
            },
        }
        Ok(())
    }

    /// Works out what is derived from the loaded state, if any was loaded since the last call.
    pub(crate) fn finish_loading(&mut self, env: &mut Environment) {
        if self.loading.is_some() {
            self.loading = None;
            env.update_fleet();
        }
    }
}

/// Gives a loaded object its specs in place of their stand-ins, and shares its metadata.
fn link(object: &mut Tracked, specs: &HashMap<u128, Arc<Spec>>, redaction: &Redaction) -> Result<()> {
    for spec in object.specs_mut() {
        *spec = specs.get(&spec.id()).ok_or_else(|| serde_json::Error::custom("its spec is missing"))?.clone();
    }
    object.content.metadata = std::mem::take(&mut object.content.metadata).redacted(redaction);
    Ok(())
}

/// Redacts what [`link`] does not, in an object that was saved under another redaction.
fn redact_again(Tracked { content, .. }: &mut Tracked, redaction: &Redaction) -> Result<()> {
    content.redacted_otherwise = true;
    content.managers.redact(redaction);
    if let Some(rest) = &content.rest {
        content.rest = Some(redacted(rest, redaction)?.to_json().into());
    }
    if let Some(template) = &mut content.template {
        (template.annotations, template.digest) = (redaction.annotations(&template.annotations), None);
    }
    Ok(())
}

fn redacted<'a>(json: &'a str, redaction: &Redaction) -> Result<Tree<'a>> {
    let mut tree = from_str(json)?;
    Redactor::new(redaction).value(&mut tree);
    Ok(tree)
}

fn redacted_spec(json: &str, redaction: &Redaction) -> Result<Arc<Spec>> {
    Ok(Spec::intern(&redacted(json, redaction)?, false).map_err(serde_json::Error::custom)?.0)
}
