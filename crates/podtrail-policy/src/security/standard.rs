//! A level at a version, and the namespace labels that choose one.

use std::str::FromStr;

use podtrail_kube::Labels;

/// How strict a standard is. The level `privileged` forbids nothing, so it is the absence of a standard.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Level {
    /// Forbids the known ways to take over a node.
    Baseline,
    /// Also demands hardening.
    Restricted,
}

/// A level, as one release of Kubernetes defines it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Standard {
    /// The level.
    pub level: Level,
    /// The N of `v1.N`. None is `latest`.
    pub minor: Option<u64>,
}

/// Text that names no standard.
#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a Pod Security Standard: use baseline or restricted, alone or as in restricted:v1.33")]
pub struct BadStandard(String);

/// Each mode's label, and that of its version.
const MODES: [(&str, &str); 3] = [
    (ENFORCE, "pod-security.kubernetes.io/enforce-version"),
    ("pod-security.kubernetes.io/audit", "pod-security.kubernetes.io/audit-version"),
    ("pod-security.kubernetes.io/warn", "pod-security.kubernetes.io/warn-version"),
];

/// The label that names the level which a namespace enforces.
pub const ENFORCE: &str = "pod-security.kubernetes.io/enforce";

impl Standard {
    /// The strictest of a namespace's `enforce`, `audit` and `warn` labels, and of equal ones the newest.
    pub fn of_namespace(labels: &Labels) -> Option<Self> {
        MODES.into_iter().filter_map(|mode| Self::of_mode(labels, mode)).reduce(Self::or_stricter)
    }

    /// The one that a namespace's `enforce` label names.
    pub fn enforced_by(labels: &Labels) -> Option<Self> {
        Self::of_mode(labels, MODES[0])
    }

    fn of_mode(labels: &Labels, (mode, version): (&str, &str)) -> Option<Self> {
        let named = labels.get(mode)?;
        // The plugin fails closed on a misspelt `enforce`, and open on the other two.
        let level = named.parse().ok().or((mode == ENFORCE && named != "privileged").then_some(Level::Restricted))?;
        let minor = labels.get(version).and_then(|version| version.strip_prefix("v1.")?.parse().ok());
        Some(Self { level, minor })
    }

    /// The stricter of the two, and of equal ones the newer.
    pub fn or_stricter(self, other: Self) -> Self {
        std::cmp::max_by_key(self, other, |standard| (standard.level, standard.minor.unwrap_or(u64::MAX)))
    }

    /// What a server of that minor version makes of it: it knows no definition newer than its own.
    pub fn on_server(self, minor: u64) -> Self {
        Self { minor: Some(self.minor.map_or(minor, |own| own.min(minor))), ..self }
    }

    pub(super) fn since(self, minor: u64) -> bool {
        self.minor.is_none_or(|own| own >= minor)
    }

    pub(super) fn restricted_since(self, minor: u64) -> bool {
        self.level == Level::Restricted && self.since(minor)
    }
}

impl FromStr for Standard {
    type Err = BadStandard;

    fn from_str(text: &str) -> Result<Self, BadStandard> {
        let (bad, lower) = (|| BadStandard(text.to_owned()), text.trim().to_ascii_lowercase());
        let (level, version) = lower.split_once(':').unwrap_or((&lower, "latest"));
        let level = level.parse().map_err(|_| bad())?;
        let minor = match version.strip_prefix('v').unwrap_or(version).strip_prefix("1.") {
            Some(minor) => Some(minor.parse().map_err(|_| bad())?),
            None if version == "latest" => None,
            None => return Err(bad()),
        };
        Ok(Self { level, minor })
    }
}
