//! Entries that fall due at a time.

use std::collections::BTreeSet;

use compact_str::CompactString;
use podtrail_audit::Micros;

use crate::table::Table;

/// A table whose entries can also be taken in the order of their times.
pub(crate) struct Schedule<V> {
    entries: Table<(Micros, V)>,
    order: BTreeSet<(Micros, CompactString, CompactString)>,
}

/// An entry whose time has come.
pub(crate) struct Due<V> {
    pub(crate) time: Micros,
    pub(crate) scope: CompactString,
    pub(crate) name: CompactString,
    pub(crate) value: V,
}

impl<V> Default for Schedule<V> {
    fn default() -> Self {
        Self { entries: Table::default(), order: BTreeSet::new() }
    }
}

impl<V> Schedule<V> {
    pub(crate) fn get(&self, scope: &str, name: &str) -> Option<&V> {
        self.entries.get(scope, name).map(|(_, value)| value)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.order.is_empty()
    }

    /// Adds or replaces an entry.
    pub(crate) fn insert(&mut self, scope: &str, name: &str, due: Micros, value: V) {
        self.remove(scope, name);
        self.entries.insert(scope, name, (due, value));
        self.order.insert((due, scope.into(), name.into()));
    }

    pub(crate) fn insert_if_absent(&mut self, scope: &str, name: &str, due: Micros, value: V) {
        if self.get(scope, name).is_none() {
            self.insert(scope, name, due, value);
        }
    }

    pub(crate) fn remove(&mut self, scope: &str, name: &str) -> Option<V> {
        let (due, value) = self.entries.remove(scope, name)?;
        self.order.remove(&(due, scope.into(), name.into()));
        Some(value)
    }

    pub(crate) fn clear(&mut self, scope: &str) {
        self.entries.names(scope).iter().for_each(|name| drop(self.remove(scope, name)));
    }

    /// When the first entry is due.
    pub(crate) fn next(&self) -> Option<Micros> {
        self.order.first().map(|(due, ..)| *due)
    }

    /// Takes the first entry, if it is due by `now`.
    pub(crate) fn pop(&mut self, now: Micros) -> Option<Due<V>> {
        self.next().filter(|due| *due <= now)?;
        let (time, scope, name) = self.order.pop_first()?;
        let (_, value) = self.entries.remove(&scope, &name)?;
        Some(Due { time, scope, name, value })
    }

    /// Drops the entries that are due by `now`.
    pub(crate) fn expire(&mut self, now: Micros) {
        while self.pop(now).is_some() {}
    }

    /// The entries, to be saved.
    pub(crate) fn table(&mut self) -> &mut Table<(Micros, V)> {
        &mut self.entries
    }

    /// Takes back what a save wrote.
    pub(crate) fn restore(&mut self, scope: &str, name: &str, entry: Option<(Micros, V)>) {
        if let Some((due, _)) = self.entries.get(scope, name) {
            self.order.remove(&(*due, scope.into(), name.into()));
        }
        self.order.extend(entry.as_ref().map(|(due, _)| (*due, scope.into(), name.into())));
        self.entries.restore(scope, name, entry);
    }
}
