//! The table of checks.

use crate::{Findings, Rules, Severity, Sizes, View, namespace, object, resource, sidecar, sysctl};

/// Every check, in the order of the manual.
pub static CHECKS: &[&Check] = &[
    &namespace::protected_delete::CHECK,
    &namespace::terminating_create::CHECK,
    &namespace::missing::CHECK,
    &namespace::stuck_terminating::CHECK,
    &namespace::forced_finalize::CHECK,
    &namespace::limits_removed::CHECK,
    &namespace::pod_security_lowered::CHECK,
    &sysctl::r#unsafe::CHECK,
    &sysctl::node_level::CHECK,
    &sysctl::host_namespace::CHECK,
    &sysctl::invalid::CHECK,
    &sysctl::legacy_annotation::CHECK,
    &sysctl::node_unsupported::CHECK,
    &sysctl::rejected::CHECK,
    &resource::cpu_request_missing::CHECK,
    &resource::memory_request_missing::CHECK,
    &resource::memory_limit_missing::CHECK,
    &resource::cpu_limit_missing::CHECK,
    &resource::request_above_limit::CHECK,
    &resource::limit_range_violated::CHECK,
    &resource::pod_level_invalid::CHECK,
    &resource::hugepages_invalid::CHECK,
    &resource::limit_must_equal_request::CHECK,
    &resource::fractional::CHECK,
    &resource::unknown_name::CHECK,
    &resource::suspicious_unit::CHECK,
    &resource::pod_level_dropped::CHECK,
    &resource::quota_exceeded::CHECK,
    &resource::policy_invalid::CHECK,
    &resource::limit_range_conflict::CHECK,
    &sidecar::not_injected::CHECK,
    &sidecar::order::CHECK,
    &sidecar::native_unsupported::CHECK,
    &sidecar::not_native::CHECK,
    &sidecar::annotation_invalid::CHECK,
    &sidecar::custom_image::CHECK,
    &sidecar::prefetch_missing::CHECK,
    &object::inert_annotation::CHECK,
    &object::storage_class_conflict::CHECK,
    &object::deletion_cost_invalid::CHECK,
    &object::finalizer_invalid::CHECK,
    &object::access_modes_invalid::CHECK,
    &object::headless_exposed::CHECK,
];

/// One check, with its manual. The prose is Markdown.
#[derive(Debug)]
pub struct Check {
    /// Such as `sysctl.unsafe`.
    pub id: &'static str,
    /// Its severity, unless the summary or the pipeline file says otherwise.
    pub severity: Severity,
    /// When it fires.
    pub summary: &'static str,
    /// Why that matters.
    pub reason: &'static str,
    /// Something that sets it off: a part of a manifest, or a command. It may start with a line break.
    pub example: &'static str,
    /// How to fix it.
    pub fix: &'static str,
    pub(crate) test: Test,
}

pub(crate) type EventTest = fn(&podtrail_state::Observation<'_>, &Rules, &mut Findings);

/// A check's logic, by what it looks at. One that runs for each possibility gives a certain finding only if it
/// gives it every time.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Test {
    /// Any observation.
    Event(EventTest),
    /// A pod or template.
    Pod(fn(&View<'_>, &mut Findings)),
    /// A pod or template, for each version that the server may have.
    Versioned(fn(&View<'_>, &podtrail_kube::Version, &mut Findings)),
    /// The resources as stored, for each way that admission may have gone. The result is shared by equal pods.
    Resources(fn(&Sizes<'_>, &mut Findings)),
    /// Likewise, but as validation sees them, and never for a pod that the server accepted.
    Refusal(fn(&Sizes<'_>, &mut Findings)),
}

impl Check {
    /// The check with that ID. The error suggests the nearest one.
    pub fn find(id: &str) -> Result<&'static Self, String> {
        let id = id.trim().to_ascii_lowercase();
        match CHECKS.iter().min_by_key(|check| strsim::levenshtein(check.id, &id)) {
            Some(check) if check.id == id => Ok(check),
            nearest => {
                Err(format!("there is no check {id:?}; the nearest is {}", nearest.map_or("", |check| check.id)))
            }
        }
    }
}
