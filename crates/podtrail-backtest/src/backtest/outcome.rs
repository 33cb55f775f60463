//! What a backtest found.

use std::collections::BTreeSet;
use std::fmt;

use chrono::{DateTime, Utc};
use podtrail_checks::Severity;
use podtrail_kube::Quantity;

/// The result of a backtest.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// The names of the rules, such as `Pod Security restricted`, `policy.max-memory` or `ResourceQuota ml/budget`.
    pub rules: Vec<String>,
    /// The time whose changes were judged.
    pub period: Period,
    /// What the result says nothing about. Show it first.
    pub not_judged: Vec<NotJudged>,
    /// How the changes of the period would have fared.
    pub changes: Counts,
    /// The worst severity of a certain finding in the period that no exception covers.
    pub worst: Option<Severity>,
    /// The blocked ones come first.
    pub namespaces: Vec<Namespace>,
}

/// A stretch of the lake's past.
#[derive(Clone, Copy, Debug)]
pub struct Period {
    /// Its first moment.
    pub start: DateTime<Utc>,
    /// Its last moment.
    pub end: DateTime<Utc>,
    /// Whether it would have started earlier, had retention not dropped those days.
    pub cut_by_retention: bool,
}

/// A rule, a part of one, or some changes, that podtrail could not judge.
#[derive(Clone, Debug)]
pub struct NotJudged {
    /// Such as `policy.no-node-ports` or `12 changes`.
    pub what: String,
    /// The reason.
    pub why: String,
    /// If a whole rule was left out, the worst severity that it could have given.
    pub severity: Option<Severity>,
}

/// Numbers of changes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    /// All that were judged.
    pub judged: u64,
    /// Those with a certain finding.
    pub refused: u64,
    /// Those whose findings are all merely possible.
    pub possibly_refused: u64,
}

/// What the rules mean for one namespace.
#[derive(Clone, Debug)]
pub struct Namespace {
    /// Its cluster.
    pub cluster: String,
    /// Its name.
    pub name: String,
    /// The team that has it now.
    pub team: String,
    /// Whether it could enforce the rules.
    pub verdict: Verdict,
    /// The authors of what blocks it.
    pub people: Vec<String>,
    /// Those with a finding or with new defaults. Those that fail come first.
    pub workloads: Vec<Workload>,
    /// The use of its quotas, if the proposal has a LimitRange or a quota for it.
    pub quotas: Vec<QuotaUse>,
}

/// Whether a namespace could enforce the rules that were judged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// Something that is there would be refused, perhaps only possibly, or a request of the period would have been
    /// for a reason that no fix to its object removes.
    Blocked,
    /// Nothing known would be refused, but not everything is known.
    Unknown(Doubt),
    /// Only what has since been fixed or removed would have been refused.
    ClearNow,
    /// Nothing would have been refused.
    Clear,
    /// The namespace is gone.
    Deleted,
}

/// Why podtrail cannot clear a namespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum Doubt {
    /// None of the rules for it could be judged.
    #[strum(to_string = "none of the rules could be judged")]
    NoRule,
    /// Only some of its workloads were visible.
    #[strum(
        to_string = "only some of the workloads were judged; a backtest for the namespace's own team would settle it"
    )]
    PartlyVisible,
    /// The log has no body for something that is in it.
    #[strum(to_string = "the log has no body for some pods or workloads; a snapshot, and the audit level \
        RequestResponse, would settle it")]
    NoBody,
    /// It may hold objects that the log has not shown.
    #[strum(to_string = "there may be objects that the log has not shown; `podtrail replay --snapshot` with the pods \
        and workloads would settle it")]
    UnseenObjects,
}

/// What the rules mean for the top of an owner chain, and all below it.
#[derive(Clone, Debug)]
pub struct Workload {
    /// Such as `Deployment`.
    pub kind: String,
    /// Its name.
    pub name: String,
    /// Its team.
    pub team: String,
    /// How it stands today.
    pub status: Status,
    /// Its changes that have a finding.
    pub refused: Changes,
    /// One for each check that found something.
    pub checks: Vec<CheckResult>,
    /// The requests and limits that its next pods would get otherwise than today.
    pub new_defaults: Vec<NewDefault>,
}

/// How a workload stands today.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Status {
    /// It would be refused at its next rollout or restart.
    #[strum(to_string = "still fails")]
    Fails,
    /// It is there, and would pass as it is.
    Runs,
    /// It has been changed so that it passes.
    Fixed,
    /// It has been deleted, or has finished.
    Gone,
}

/// Some changes, and who made them. An object that only exists gives its author and its time, and does not count.
#[derive(Clone, Debug, Default)]
pub struct Changes {
    /// How many there are.
    pub count: u64,
    /// Their authors, as far as the log shows them.
    pub authors: BTreeSet<String>,
    /// When the earliest was made.
    pub first: DateTime<Utc>,
    /// When the latest was made.
    pub last: DateTime<Utc>,
}

/// What one check found of one workload.
#[derive(Clone, Debug)]
pub struct CheckResult {
    /// The check's ID.
    pub id: String,
    /// That of its latest finding.
    pub severity: Severity,
    /// Whether any of its findings is certain.
    pub certain: bool,
    /// The cause of its latest finding.
    pub message: String,
    /// The changes that it found.
    pub refused: Changes,
    /// Whether it would refuse the workload as it is now.
    pub fails_today: bool,
}

/// A request or limit that a LimitRange gives.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct NewDefault {
    /// Such as `containers[app].resources.limits.cpu`.
    pub field: String,
    /// Its value today.
    pub before: Option<Quantity>,
    /// Its value under the proposal.
    pub after: Option<Quantity>,
}

/// How much of one resource of one quota the namespace would have used, had no quota refused anything.
#[derive(Clone, Debug)]
pub struct QuotaUse {
    /// The quota's name.
    pub quota: String,
    /// False for a quota that the namespace has, and that the proposal leaves as it is.
    pub proposed: bool,
    /// The name in its `hard`, such as `requests.cpu`.
    pub resource: String,
    /// How much it allows.
    pub hard: Quantity,
    /// The most that was used, which is the smallest quota that would have refused nothing, unless `is_unstated`.
    pub peak: Quantity,
    /// When that was first reached.
    pub peak_time: DateTime<Utc>,
    /// False if the namespace may have held more than podtrail knows of.
    pub exact: bool,
    /// Whether a pod had no value for the resource, and so would have been refused by a quota of any size.
    pub is_unstated: bool,
    /// The use from each time until the next, in at most about 1,000 points. The peaks are among them.
    pub series: Vec<(DateTime<Utc>, Quantity)>,
}

/// Fails if a rule that could have given a finding of this severity was left out, so that no gate passes without it.
pub fn ensure_judged(not_judged: &[NotJudged], least: Severity) -> anyhow::Result<()> {
    let left_out = not_judged.iter().find(|left_out| left_out.severity >= Some(least));
    left_out.map_or(Ok(()), |left_out| Err(anyhow::anyhow!("--fail-on cannot pass. {left_out}")))
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [start, end] = [self.start, self.end].map(|time| time.format("%Y-%m-%d %H:%M"));
        let cut = if self.cut_by_retention { " (retention dropped the days before)" } else { "" };
        write!(f, "{start} to {end} UTC{cut}")
    }
}

impl fmt::Display for NotJudged {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} cannot be judged: {}", self.what, self.why)
    }
}
