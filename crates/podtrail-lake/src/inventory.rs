//! The files that tables should have, by the commit log and by compaction's records.

use std::collections::BTreeMap;

use object_store::path::Path;
use object_store::{ObjectStoreExt, PutPayload};
use serde::{Deserialize, Serialize};

use crate::digest::Digest;
use crate::entry::Entry;
use crate::layout::{self, FileName, Record};
use crate::{Lake, Result, ShardId};

/// What a file's absence means. Where two sources differ, the later variant holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Presence {
    /// Format 1 committed it, and did not record what retention dropped.
    Optional,
    Required,
    /// A person has accepted that it is gone.
    Lost,
    /// The name only stands for the files that it covers, whose rows retention has dropped.
    Dropped,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Expected {
    pub(crate) presence: Presence,
    pub(crate) digest: Option<Digest>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Inventory(BTreeMap<FileName, Expected>);

impl Inventory {
    pub(crate) fn add(&mut self, name: FileName, new: Expected) {
        let known = self.0.entry(name).or_insert(new);
        *known = Expected { presence: known.presence.max(new.presence), digest: known.digest.or(new.digest) };
    }

    pub(crate) fn add_commit(&mut self, shard: ShardId, entry: &Entry) {
        let presence = if entry.has_digests() { Presence::Required } else { Presence::Optional };
        for placement in entry.placements(shard) {
            self.add(placement.name, Expected { presence, digest: placement.digest });
        }
    }

    /// Adds what another inventory says of the files that are `wanted`.
    pub(crate) fn add_from(&mut self, other: &Self, wanted: impl Fn(&FileName) -> bool) {
        other.iter().filter(|(name, _)| wanted(name)).for_each(|(name, expected)| self.add(name.clone(), *expected));
    }

    /// Forgets the files that others cover.
    pub(crate) fn prune(&mut self) {
        let covers = Covers::among(self.0.keys());
        self.0.retain(|name, _| covers.of(name).is_none());
    }

    pub(crate) fn get(&self, name: &FileName) -> Option<&Expected> {
        self.0.get(name)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&FileName, &Expected)> {
        self.0.iter()
    }
}

/// The widest merged file of each table, date and shard, in order.
pub(crate) struct Covers(Vec<FileName>);

impl Covers {
    pub(crate) fn among<'a>(names: impl Iterator<Item = &'a FileName>) -> Self {
        let mut merged: Vec<_> = names.filter(|name| name.pass > 0).collect();
        merged.sort();
        Self(merged.chunk_by(|a, b| a.is_sibling(b)).map(|siblings| siblings[siblings.len() - 1].clone()).collect())
    }

    /// The file that has taken the place of `name`.
    pub(crate) fn of(&self, name: &FileName) -> Option<&FileName> {
        self.0.get(self.0.partition_point(|cover| cover <= name)).filter(|cover| cover.covers(name))
    }
}

impl Lake {
    /// What has been recorded of the files in a table's folder, in a day's, or at the root in all.
    pub(crate) async fn records(&self, folder: &Path) -> Result<Inventory> {
        let mut inventory = Inventory::default();
        for (name, record) in
            self.list(&layout::records(folder)).await?.iter().filter_map(|file| Record::parse(&file.location))
        {
            let presence = match record {
                Record::Merged => Presence::Required,
                Record::Dropped => Presence::Dropped,
                Record::Lost => Presence::Lost,
            };
            let digest = name.digest();
            inventory.add(name, Expected { presence, digest });
        }
        Ok(inventory)
    }

    pub(crate) async fn record(&self, name: &FileName, record: Record) -> Result<()> {
        Ok(self.store.put(&record.path(name), PutPayload::new()).await.map(drop)?)
    }
}
