//! What opens the state of lakes in formats 1 and 2.
//!
//! A field that was only added or renamed needs no more than its `serde` attribute, and is not here.

use compact_str::CompactString;
use podtrail_audit::{HOUR, Micros};
use serde::de::{Error as _, IgnoredAny};
use serde::{Deserialize, Deserializer};
use serde_json::{Result, from_str};
use xxhash_rust::xxh3::xxh3_128;

use crate::deletions::{Deletion, Deletions, KEPT_FOR, Life};
use crate::environment::{Environment, Phase};
use crate::reported::Reported;
use crate::request::Position;
use crate::tracked::Objects;

impl<'de> Deserialize<'de> for Reported {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Saved {
            /// Formats 1 and 2 have the fingerprints alone, and the largest number stands for `by_other_rules`.
            List(Vec<u64>),
            Fields {
                #[serde(default)]
                fingerprints: Vec<u64>,
                #[serde(default)]
                by_other_rules: bool,
                #[serde(default)]
                editors: Vec<(u64, String)>,
            },
        }
        Ok(match Saved::deserialize(deserializer)? {
            Saved::List(mut fingerprints) => {
                let by_other_rules = fingerprints.pop_if(|last| *last == u64::MAX).is_some();
                Self { fingerprints, by_other_rules, editors: Vec::new() }
            }
            Saved::Fields { fingerprints, by_other_rules, editors } => Self { fingerprints, by_other_rules, editors },
        })
    }
}

impl Deletion {
    /// Of one object whose end was reported under `id`, as a row of `revisions` tells it in a lake of format 1, which
    /// has no table of deletions. An unknown UID is empty.
    pub fn reported([kind, namespace, name, uid]: [&str; 4], id: u128, time: Micros) -> Self {
        let [kind, namespace, name, uid] = [kind, namespace, name, uid].map(CompactString::from);
        let (position, life) = (Position { time, version: None }, Some(Life { id, born: time, adopted: true }));
        Self { namespace, kind, name, uid, position, life, ..Self::default() }
    }
}

/// Whether a time, or an unknown one, is from when the lake had format 1, which did not record what was deleted.
pub(crate) fn predates_deletions(env: &Environment, time: Option<Micros>) -> bool {
    time < env.server.migrated
}

/// A line of format 1's table `specs`: the ID by which its objects name the spec, and the spec's JSON.
pub(crate) fn format_1_spec(value: &str) -> Result<(u128, String)> {
    from_str(value).map(|(_, json): (IgnoredAny, String)| (xxh3_128(json.as_bytes()), json))
}

/// Converts a line of a table that is no longer written. The entry counts as changed, so the next save has it.
pub(crate) fn load_old_table(
    (env, objects, deletions): (&mut Environment, &mut Objects, &mut Deletions),
    table: &str,
    scope: &str,
    name: &str,
    value: &str,
) -> Result<()> {
    #[derive(Deserialize)]
    struct Tombstone {
        time: Micros,
        uid: CompactString,
        id: Option<u128>,
    }
    #[derive(Deserialize)]
    struct Refusal {
        time: Micros,
        reported: Reported,
    }
    #[derive(Deserialize)]
    struct Waiting {
        since: Micros,
    }
    match table {
        // Format 2 has only the names of the editors of custom resources, which do not tell whose edit led to what.
        "editors" => {}
        "server" => {
            env.server = from_str(value)?;
            env.server.migrated = env.server.now;
            deletions.recent_from = env.server.now;
        }
        "seen_whole" => env.namespaces.set_seen_whole(name, from_str::<Option<IgnoredAny>>(value)?.map(|_| 0)),
        "closing" => env.namespaces.set_phase(name, from_str::<Option<Phase>>(value)?),
        "bindings" => match from_str::<Option<Waiting>>(value)? {
            Some(Waiting { since }) => objects.bindings.insert(scope, name, since + KEPT_FOR, from_str(value)?),
            None => drop(objects.bindings.remove(scope, name)),
        },
        "refusals" => match from_str(value)? {
            Some(Refusal { time, reported }) => objects.refused.insert(scope, name, time + HOUR, reported),
            None => drop(objects.refused.remove(scope, name)),
        },
        "tombstones" => {
            deletions.recent.remove(scope, name);
            if let (Some(Tombstone { time, uid, id }), Some((kind, name))) = (from_str(value)?, name.split_once('/')) {
                deletions.record(Deletion::reported([kind, scope, name, &uid], id.unwrap_or_default(), time));
            }
        }
        _ => return Err(serde_json::Error::custom("no such table")),
    }
    Ok(())
}
