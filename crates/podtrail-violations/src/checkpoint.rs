//! The fold's state for a whole lake, and its bytes.
//!
//! A checkpoint is a series of zstd frames of JSON: its version, a header, and each state of each namespace in the
//! header's order. The lake's manifest has its checksum. Once retention has dropped rows, it cannot be made again.

use std::collections::BTreeMap;

use arcstr::ArcStr;
use bytes::Bytes;
use podtrail_audit::Micros;
use podtrail_lake::Position;
use serde::{Deserialize, Serialize};

use crate::coverage::Coverage;
use crate::error::{Error, Result};
use crate::namespace::{NamespaceState, State, pack, unpack};
use crate::resolved::Resolved;

/// The name of its attachment in the lake.
pub(crate) const ATTACHMENT: &str = "violations/checkpoint";
const VERSION: u32 = 1;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    /// The commits whose rows it has taken in.
    pub(crate) position: Position,
    pub(crate) clusters: BTreeMap<ArcStr, Cluster>,
    pub(crate) resolved: Resolved,
    /// The files of `violations/*.parquet`, by name.
    pub(crate) exported: BTreeMap<String, Exported>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Cluster {
    pub(crate) coverage: Coverage,
    pub(crate) namespaces: BTreeMap<ArcStr, NamespaceState>,
}

/// What tells whether a file of `violations/*.parquet` must be written again.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Exported {
    /// A hash of all that its rows were made from.
    pub(crate) sources: u64,
    /// The store's tag for the file as it was written.
    pub(crate) e_tag: Option<String>,
}

impl Cluster {
    /// The time of its latest revision. A namespace that is ahead of `now` has a row from a wrong clock.
    pub(crate) fn clock(&self, now: Micros) -> Option<Micros> {
        self.namespaces.values().map(|it| it.head.clock).filter(|clock| (0..=now).contains(clock)).max()
    }
}

impl Checkpoint {
    pub(crate) fn cluster_mut(&mut self, name: &str) -> &mut Cluster {
        get_or_insert(&mut self.clusters, name, |_| Cluster::default())
    }

    /// A namespace, which is added if it is new, and the resolved violations, to which its fold adds.
    pub(crate) fn namespace_mut(&mut self, cluster: &str, name: &str) -> (&mut NamespaceState, &mut Resolved) {
        let namespaces = &mut get_or_insert(&mut self.clusters, cluster, |_| Cluster::default()).namespaces;
        (get_or_insert(namespaces, name, |name| NamespaceState::new(cluster.into(), name)), &mut self.resolved)
    }

    /// Each namespace, after its cluster and its name.
    pub(crate) fn namespaces(&self) -> impl Iterator<Item = (&ArcStr, &ArcStr, &NamespaceState)> {
        let clusters = self.clusters.iter();
        clusters.flat_map(|(cluster, it)| it.namespaces.iter().map(move |(name, state)| (cluster, name, state)))
    }

    pub(crate) fn states_mut(&mut self) -> impl Iterator<Item = &mut State> {
        self.clusters.values_mut().flat_map(|it| it.namespaces.values_mut()).flat_map(NamespaceState::states_mut)
    }

    pub(crate) fn encode(&mut self) -> Bytes {
        let states: Vec<_> = self.states_mut().map(State::pack).collect();
        [vec![pack(&VERSION).into(), pack(self).into()], states].concat().concat().into()
    }

    pub(crate) fn decode(mut bytes: Bytes) -> Result<Self> {
        let mut next_frame = || match zstd::zstd_safe::find_frame_compressed_size(&bytes) {
            Ok(length) => Ok(bytes.split_to(length)),
            Err(code) => Err(Error::checkpoint(zstd::zstd_safe::get_error_name(code))),
        };
        let version: u32 = unpack(&next_frame()?)?;
        if version != VERSION {
            return Err(Error::checkpoint(format!(
                "it has version {version}, so a later release of podtrail wrote it"
            )));
        }
        let mut checkpoint: Self = unpack(&next_frame()?)?;
        checkpoint.states_mut().try_for_each(|state| next_frame().map(|frame| state.set_frame(frame)))?;
        Ok(checkpoint)
    }
}

/// Like `entry`, but it copies the name only if that is new.
fn get_or_insert<'a, T>(map: &'a mut BTreeMap<ArcStr, T>, name: &str, new: impl FnOnce(ArcStr) -> T) -> &'a mut T {
    if !map.contains_key(name) {
        map.insert(name.into(), new(name.into()));
    }
    map.get_mut(name).expect("it has just been added")
}
