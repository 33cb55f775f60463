//! One row of the view `violations`.

use std::cmp::Reverse;

use arcstr::ArcStr;
use chrono::{DateTime, Utc};
use podtrail_checks::Severity;
use podtrail_core::{Matcher, Subject};
use podtrail_kube::Labels;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use strum::{Display, EnumString, IntoStaticStr};

/// One fault of one workload, from the time that it was first found until nothing has it any more.
///
/// The fields are the view's columns, in their order. Empty text is null.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Violation {
    /// The `finding_id` of the finding that was written first, so loading an older log does not change it.
    pub violation_id: ArcStr,
    /// The workload's cluster.
    #[serde(with = "nullable")]
    pub cluster: ArcStr,
    /// The workload's namespace.
    #[serde(with = "nullable")]
    pub namespace: ArcStr,
    /// The kind at the top of the owner chain.
    #[serde(with = "nullable")]
    pub workload_kind: ArcStr,
    /// The name at the top of the owner chain.
    #[serde(with = "nullable")]
    pub workload_name: ArcStr,
    /// The check that fails.
    pub check_id: ArcStr,
    /// The container at fault, if it is one.
    #[serde(with = "nullable")]
    pub container: ArcStr,
    /// The field at fault, if it is one.
    #[serde(with = "nullable")]
    pub field: ArcStr,
    /// What the current rules give the check, or else that of the latest finding.
    pub severity: Severity,
    /// That of the latest finding.
    pub certainty: Certainty,
    /// That of the latest finding.
    #[serde(with = "nullable")]
    pub value: ArcStr,
    /// That of the latest finding.
    #[serde(with = "nullable")]
    pub message: ArcStr,
    /// The namespace's current labels, if they are known.
    pub namespace_labels: Option<Labels>,
    /// The time of the first finding.
    pub first_seen: DateTime<Utc>,
    /// The time of the latest finding.
    pub last_seen: DateTime<Utc>,
    /// Who brought the fault, if the log shows that.
    pub introduced_by: Option<ArcStr>,
    /// How many pods ever had it.
    pub pods: u64,
    /// Whether anything still has it.
    pub status: Status,
    /// When the last thing that had it ended or lost it.
    pub resolved_at: Option<DateTime<Utc>>,
    /// The first exception that covers it now.
    pub exception_id: Option<ArcStr>,
    /// Whether its resolution is [`Resolution::Disproved`].
    pub disproved: bool,
    /// The workload's latest labels, if they are known.
    pub workload_labels: Option<Labels>,
    /// How it ended.
    pub resolution: Option<Resolution>,
    /// The workload's team, by the current labels.
    #[serde(with = "nullable")]
    pub team: ArcStr,
    /// How many pods have it now.
    pub live_pods: u64,
    /// If it is open, and the log has shown none of its objects since a gap: when that gap began.
    pub unseen_since: Option<DateTime<Utc>>,
}

impl Violation {
    /// Whether anything still has it.
    pub fn is_open(&self) -> bool {
        self.status == Status::Open
    }

    /// Whether it holds in every state of the cluster that the log allows.
    pub fn is_certain(&self) -> bool {
        self.certainty == Certainty::Certain
    }

    /// Whether the matcher of an exception or an alert route chooses it.
    pub fn is_matched_by(&self, matcher: &Matcher) -> bool {
        let Self { check_id: check, cluster, namespace, workload_name: workload, container, field, team, .. } = self;
        matcher.matches(
            &Subject { check, cluster, namespace, workload, container, field, team },
            |key| self.workload_labels.as_ref()?.get(key),
            |key| self.namespace_labels.as_ref()?.get(key),
        )
    }

    /// Sorts the worst first.
    pub(crate) fn urgency(&self) -> impl Ord + use<'_> {
        (Reverse(self.severity), self.certainty, Reverse(self.live_pods), self.first_seen, &self.violation_id)
    }
}

/// Whether a finding holds in every state of the cluster that the log allows.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Display, EnumString, IntoStaticStr,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Certainty {
    /// It holds in all of them.
    Certain,
    /// It holds in some.
    Possible,
}

impl Certainty {
    /// The column `certainty`.
    pub(crate) fn of(text: &str) -> Self {
        text.parse().unwrap_or(Self::Possible)
    }
}

/// Whether anything still has a violation.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Display, EnumString, IntoStaticStr,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Status {
    /// A live pod or a current template has it.
    Open,
    /// Nothing has it any more.
    Resolved,
}

/// How a violation ended. Of several that happen at one time, the last in this list counts.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Display, EnumString, IntoStaticStr,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Resolution {
    /// The last pod that had it ran to its end.
    Finished,
    /// The last object that had it was deleted.
    Deleted,
    /// An edit removed it, and the old pods are gone.
    Fixed,
    /// The rules no longer find it.
    RulesChanged,
    /// Its cluster was retired.
    Retired,
    /// It was only ever on templates whose pods lacked it.
    Disproved,
}

/// Empty text as null.
mod nullable {
    use super::{ArcStr, Deserialize, Deserializer, Serialize, Serializer};

    pub(super) fn serialize<S: Serializer>(text: &ArcStr, out: S) -> Result<S::Ok, S::Error> {
        Some(text).filter(|text| !text.is_empty()).serialize(out)
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<ArcStr, D::Error> {
        Option::deserialize(input).map(Option::unwrap_or_default)
    }
}
