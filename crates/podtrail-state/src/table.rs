//! Objects by namespace and name, with a note of which have changed since they were saved.

use std::collections::hash_map::Entry;

use compact_str::CompactString;
use foldhash::HashMap;

type Key = (CompactString, CompactString);

/// The scope of objects that are not in a namespace.
pub(crate) const CLUSTER_WIDE: &str = "";

pub(crate) struct Table<V> {
    scopes: HashMap<CompactString, HashMap<CompactString, V>>,
    changed: Changed,
}

impl<V> Default for Table<V> {
    fn default() -> Self {
        Self { scopes: HashMap::default(), changed: Changed(None) }
    }
}

/// The entries that have changed since the last save, and whether each was there then. None until the first save,
/// which writes every entry anyway.
struct Changed(Option<HashMap<Key, bool>>);

impl Changed {
    fn written(&mut self, scope: &str, name: &str, was_there: bool) {
        if let Some(changed) = &mut self.0 {
            changed.entry((scope.into(), name.into())).or_insert(was_there);
        }
    }

    /// One that came and went between two saves is forgotten, so that memory follows the live objects.
    fn removed(&mut self, scope: &str, name: &str) {
        match self.0.as_mut().map(|changed| changed.entry((scope.into(), name.into()))) {
            Some(Entry::Occupied(noted)) if !noted.get() => _ = noted.remove(),
            Some(entry) => _ = entry.or_insert(true),
            None => {}
        }
    }
}

impl<V> Table<V> {
    pub(crate) fn get(&self, scope: &str, name: &str) -> Option<&V> {
        self.scopes.get(scope)?.get(name)
    }

    pub(crate) fn get_mut(&mut self, scope: &str, name: &str) -> Option<&mut V> {
        let value = self.scopes.get_mut(scope)?.get_mut(name)?;
        self.changed.written(scope, name, true);
        Some(value)
    }

    pub(crate) fn insert(&mut self, scope: &str, name: &str, value: V) {
        let old = self.scopes.entry(scope.into()).or_default().insert(name.into(), value);
        self.changed.written(scope, name, old.is_some());
    }

    pub(crate) fn remove(&mut self, scope: &str, name: &str) -> Option<V> {
        let values = self.scopes.get_mut(scope)?;
        let value = values.remove(name)?;
        if values.is_empty() {
            self.scopes.remove(scope);
        }
        self.changed.removed(scope, name);
        Some(value)
    }

    /// None removes the entry.
    pub(crate) fn set(&mut self, scope: &str, name: &str, value: Option<V>) {
        match value {
            Some(value) => self.insert(scope, name, value),
            None => drop(self.remove(scope, name)),
        }
    }

    /// A scope's entries, in no order.
    pub(crate) fn unordered(&self, scope: &str) -> impl Iterator<Item = (&str, &V)> + use<'_, V> {
        self.scopes.get(scope).into_iter().flatten().map(|(name, value)| (name.as_str(), value))
    }

    /// A scope's entries, by name.
    pub(crate) fn within(&self, scope: &str) -> impl Iterator<Item = (&str, &V)> + use<'_, V> {
        let mut entries: Vec<_> = self.unordered(scope).collect();
        entries.sort_unstable_by_key(|(name, _)| *name);
        entries.into_iter()
    }

    /// A scope's names, for a caller that goes on to change the table.
    pub(crate) fn names(&self, scope: &str) -> Vec<CompactString> {
        self.within(scope).map(|(name, _)| name.into()).collect()
    }

    pub(crate) fn scopes(&self) -> Vec<CompactString> {
        let mut scopes: Vec<_> = self.scopes.keys().cloned().collect();
        scopes.sort();
        scopes
    }

    pub(crate) fn clear(&mut self, scope: &str) {
        let names = self.scopes.remove(scope).into_iter().flat_map(HashMap::into_keys);
        names.for_each(|name| self.changed.removed(scope, &name));
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = &V> {
        self.scopes.values().flat_map(HashMap::values)
    }

    pub(crate) fn len(&self) -> usize {
        self.scopes.values().map(HashMap::len).sum()
    }

    /// What a save must write: every entry, or each that changed, with none for one that has gone.
    pub(crate) fn unsaved(&self, whole: bool) -> Vec<(&str, &str, Option<&V>)> {
        if let Some(changed) = self.changed.0.as_ref().filter(|_| !whole) {
            return changed.keys().map(|(scope, name)| (&**scope, &**name, self.get(scope, name))).collect();
        }
        let all = self.scopes.iter().flat_map(|(scope, values)| values.iter().map(move |entry| (scope, entry)));
        all.map(|(scope, (name, value))| (&**scope, &**name, Some(value))).collect()
    }

    pub(crate) fn mark_saved(&mut self) {
        self.changed = Changed(Some(HashMap::default()));
    }

    /// Takes back what a save wrote.
    pub(crate) fn restore(&mut self, scope: &str, name: &str, value: Option<V>) {
        self.changed = Changed(None);
        self.set(scope, name, value);
        self.mark_saved();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_save_tells_of_a_removal_only_if_an_earlier_one_had_the_entry() {
        let mut table = Table::default();
        ["gone", "back", "twice", "still"].into_iter().for_each(|name| table.insert("a", name, 0));
        table.mark_saved();
        ["gone", "back", "twice"].into_iter().for_each(|name| _ = table.remove("a", name));
        ["back", "twice", "brief", "new"].into_iter().for_each(|name| table.insert("a", name, 1));
        ["twice", "brief"].into_iter().for_each(|name| _ = table.remove("a", name));
        table.insert("b", "cleared", 1);
        table.clear("b");
        let mut unsaved: Vec<_> = table.unsaved(false).into_iter().map(|(_, name, value)| (name, value)).collect();
        unsaved.sort();
        assert_eq!(unsaved, [("back", Some(&1)), ("gone", None), ("new", Some(&1)), ("twice", None)]);
    }
}
