//! Objects by namespace and name, with a note of which have changed since they were saved.

use compact_str::CompactString;
use foldhash::{HashMap, HashSet};

type Key = (CompactString, CompactString);

/// The scope of objects that are not in a namespace.
pub(crate) const CLUSTER_WIDE: &str = "";

pub(crate) struct Table<V> {
    scopes: HashMap<CompactString, HashMap<CompactString, V>>,
    /// None until the first save, which writes every entry anyway.
    changed: Option<HashSet<Key>>,
}

impl<V> Default for Table<V> {
    fn default() -> Self {
        Self { scopes: HashMap::default(), changed: None }
    }
}

fn note(changed: &mut Option<HashSet<Key>>, scope: &str, name: &str) {
    if let Some(changed) = changed {
        changed.insert((scope.into(), name.into()));
    }
}

impl<V> Table<V> {
    pub(crate) fn get(&self, scope: &str, name: &str) -> Option<&V> {
        self.scopes.get(scope)?.get(name)
    }

    pub(crate) fn get_mut(&mut self, scope: &str, name: &str) -> Option<&mut V> {
        let value = self.scopes.get_mut(scope)?.get_mut(name)?;
        note(&mut self.changed, scope, name);
        Some(value)
    }

    pub(crate) fn insert(&mut self, scope: &str, name: &str, value: V) {
        note(&mut self.changed, scope, name);
        self.scopes.entry(scope.into()).or_default().insert(name.into(), value);
    }

    pub(crate) fn remove(&mut self, scope: &str, name: &str) -> Option<V> {
        let values = self.scopes.get_mut(scope)?;
        let value = values.remove(name)?;
        if values.is_empty() {
            self.scopes.remove(scope);
        }
        note(&mut self.changed, scope, name);
        Some(value)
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
        names.for_each(|name| note(&mut self.changed, scope, &name));
    }

    pub(crate) fn retain(&mut self, keep: impl Fn(&V) -> bool) {
        self.scopes.retain(|scope, values| {
            values.extract_if(|_, value| !keep(value)).for_each(|(name, _)| note(&mut self.changed, scope, &name));
            !values.is_empty()
        });
    }

    pub(crate) fn len(&self) -> usize {
        self.scopes.values().map(HashMap::len).sum()
    }

    /// What a save must write: every entry, or each that changed, with none for one that has gone.
    pub(crate) fn unsaved(&self, whole: bool) -> Vec<(&str, &str, Option<&V>)> {
        if let Some(changed) = self.changed.as_ref().filter(|_| !whole) {
            return changed.iter().map(|(scope, name)| (&**scope, &**name, self.get(scope, name))).collect();
        }
        let all = self.scopes.iter().flat_map(|(scope, values)| values.iter().map(move |entry| (scope, entry)));
        all.map(|(scope, (name, value))| (&**scope, &**name, Some(value))).collect()
    }

    pub(crate) fn mark_saved(&mut self) {
        self.changed = Some(HashSet::default());
    }

    /// Takes back what a save wrote.
    pub(crate) fn restore(&mut self, scope: &str, name: &str, value: Option<V>) {
        self.changed = None;
        match value {
            Some(value) => self.insert(scope, name, value),
            None => drop(self.remove(scope, name)),
        }
        self.mark_saved();
    }
}
