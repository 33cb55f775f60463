//! State as JSON lines: `[table, scope, name, value]`, where a null value removes the entry.
//!
//! This is a part of the lake's format. Add fields only with a default, and rename none.

use std::io::{self, Write};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use crate::Cluster;
use crate::kind::Kind;
use crate::server::Server;
use crate::spec::Spec;
use crate::table::Table;
use crate::tracked::Tracked;

/// What earlier saves hold.
#[derive(Default)]
pub(crate) struct Saved {
    server: Server,
    /// The specs that have been written since the last whole save, whether or not they are still in use.
    specs: HashSet<u128>,
    /// While loading, the specs that have been read.
    loading: Option<HashMap<u128, Arc<Spec>>>,
}

trait Persistent {
    fn save(&mut self, name: &str, whole: bool, out: &mut dyn Write) -> io::Result<()>;
    fn load(&mut self, scope: &str, name: &str, value: &str) -> serde_json::Result<()>;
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

    fn load(&mut self, scope: &str, name: &str, value: &str) -> serde_json::Result<()> {
        self.restore(scope, name, serde_json::from_str(value)?);
        Ok(())
    }
}

fn line(value: &impl Serialize, buffer: &mut Vec<u8>, out: &mut dyn Write) -> io::Result<()> {
    buffer.clear();
    sonic_rs::to_writer(&mut *buffer, value)?;
    buffer.push(b'\n');
    out.write_all(buffer)
}

impl Cluster {
    fn tables(&mut self) -> [(&'static str, &mut dyn Persistent); 14] {
        [
            ("namespaces", &mut self.namespaces),
            ("seen_whole", &mut self.seen_whole),
            ("closing", &mut self.closing),
            ("nodes", &mut self.nodes),
            ("limit_ranges", &mut self.limit_ranges),
            ("quotas", &mut self.quotas),
            ("claims", &mut self.claims),
            ("volumes", &mut self.volumes),
            ("accounts", &mut self.accounts),
            ("priority_classes", &mut self.priority_classes),
            ("runtime_classes", &mut self.runtime_classes),
            ("tombstones", &mut self.tombstones),
            ("bindings", &mut self.bindings),
            ("refusals", &mut self.refusals),
        ]
    }

    /// Writes all of the state, or only what changed since the last save or load, which may be nothing.
    pub fn save(&mut self, whole: bool, out: &mut dyn Write) -> io::Result<()> {
        let mut buffer = Vec::new();
        if whole || self.saved.server != self.server {
            line(&("server", "", "", &self.server), &mut buffer, out)?;
            self.saved.server = self.server.clone();
        }
        if whole {
            self.saved.specs.clear();
        }
        for kind in Kind::ALL {
            let table = &mut self.objects[kind as usize];
            for spec in
                table.unsaved(whole).into_iter().filter_map(|(_, _, object)| object).flat_map(|object| object.specs())
            {
                if self.saved.specs.insert(spec.id) {
                    line(&("specs", "", "", (spec.node_at, &spec.text)), &mut buffer, out)?;
                }
            }
            table.save(kind.name(), whole, out)?;
        }
        self.tables().into_iter().try_for_each(|(name, table)| table.save(name, whole, out))
    }

    /// Takes back one line that [`Self::save`] wrote. Give it every line since the last whole save, in order.
    pub fn load(&mut self, line: &[u8]) -> Result<(), String> {
        let (table, scope, name, value): (&str, String, String, &RawValue) =
            serde_json::from_slice(line).map_err(|error| error.to_string())?;
        self.load_entry(table, &scope, &name, value.get()).map_err(|error| format!("{table} {scope}/{name}: {error}"))
    }

    fn load_entry(
        &mut self,
        table: &str,
        scope: &str,
        name: &str,
        value: &str,
    ) -> Result<(), Box<dyn std::error::Error>> {
        let loaded = self.saved.loading.get_or_insert_default();
        if table == "server" {
            self.server = serde_json::from_str(value)?;
            self.saved.server = self.server.clone();
        } else if table == "specs" {
            let (node_at, text) = serde_json::from_str(value)?;
            let spec = self.specs.share(text, node_at);
            self.saved.specs.insert(spec.id);
            loaded.insert(spec.id, spec);
        } else if let Some(kind) = Kind::ALL.into_iter().find(|kind| kind.name() == table) {
            let mut object: Option<Box<Tracked>> = serde_json::from_str(value)?;
            for spec in object.iter_mut().flat_map(|object| object.specs_mut()) {
                *spec = loaded.get(&spec.id).ok_or("its spec is missing")?.clone();
            }
            self.objects[kind as usize].restore(scope, name, object);
        } else {
            let (_, table) = self.tables().into_iter().find(|(known, _)| *known == table).ok_or("no such table")?;
            table.load(scope, name, value)?;
        }
        Ok(())
    }

    /// Works out what is derived from the loaded state, if any was loaded since the last call.
    pub(crate) fn finish_loading(&mut self) {
        if self.saved.loading.is_some() {
            self.saved.loading = None;
            self.fleet = self.current_fleet();
            self.set_timer();
        }
    }
}
