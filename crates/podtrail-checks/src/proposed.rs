//! The resource checks on what no cluster has yet: a proposed LimitRange or quota, and a pod that would meet it.
//!
//! A server refuses such a pod whether or not podtrail reports it, so these also run when their check is disabled.

use std::sync::Arc;

use podtrail_kube::admission::Candidate;
use podtrail_kube::quota::Quota;
use podtrail_kube::{Amounts, LimitRange};

use crate::check::{Enabled, under_each};
use crate::resource::{limit_range_violated, policy_invalid, quota_exceeded};
use crate::{CHECKS, Check, Config, Finding, Findings, Sizes, Test};

impl Config {
    /// Why validation or these LimitRanges would refuse a pod. `complete` says whether there are no others.
    pub fn check_admission(
        &self,
        candidates: &[Candidate],
        limit_ranges: &[(&str, &LimitRange)],
        complete: bool,
    ) -> Vec<Arc<Finding>> {
        let limit_ranges: Vec<_> = limit_ranges.iter().map(|&(name, range)| (name.to_owned(), range.clone())).collect();
        let mut found = Vec::new();
        for &check in CHECKS {
            let Test::Refusal(test) = check.test else { continue };
            let each =
                |candidate: &_, findings: &mut _| test(&Sizes::new(candidate, &limit_ranges, complete), findings);
            under_each(self.regardless(check), candidates, each, &mut found);
        }
        found
    }

    /// Why these LimitRanges would refuse a PersistentVolumeClaim with these requests.
    pub fn check_claim(
        &self,
        name: &str,
        requests: &Amounts,
        limit_ranges: &[(&str, &LimitRange)],
    ) -> Vec<Arc<Finding>> {
        let test = |range: &_, findings: &mut _| limit_range_violated::test_claim(name, requests, *range, findings);
        let mut found = Vec::new();
        for range in limit_ranges.chunks(1) {
            under_each(self.regardless(&limit_range_violated::CHECK), range, test, &mut found);
        }
        found
    }

    /// The finding for a request that this quota would refuse. It is about that request, and so an incident.
    pub fn quota_finding(&self, quota: &str, cause: String, certain: bool) -> Arc<Finding> {
        let blank = self.regardless(&quota_exceeded::CHECK).blank_finding();
        Arc::new(Finding { certain, value: quota.to_owned(), cause, incident: true, ..blank })
    }

    /// Why a server would not take this LimitRange, which has its defaults.
    pub fn check_limit_range(&self, range: &LimitRange) -> Vec<Arc<Finding>> {
        self.check_validity(range, policy_invalid::test_limit_range)
    }

    /// Why a server would not take this quota.
    pub fn check_quota(&self, quota: &Quota) -> Vec<Arc<Finding>> {
        self.check_validity(quota, |quota, findings| {
            policy_invalid::test_quota(quota, findings);
            // The check itself leaves operators alone, since the state of an older lake lacks them.
            if let Some(scope) = quota.invalid_expression() {
                let cause = format!("scope {scope} has an operator that does not fit it or its values");
                findings.add(format!("spec.scopeSelector[{scope}]"), scope, cause);
            }
        })
    }

    fn check_validity<T>(&self, spec: &T, test: fn(&T, &mut Findings)) -> Vec<Arc<Finding>> {
        let mut found = Vec::new();
        under_each(self.regardless(&policy_invalid::CHECK), std::slice::from_ref(spec), test, &mut found);
        found
    }

    pub(crate) fn regardless(&self, check: &'static Check) -> Enabled {
        Enabled { check, severity: self.severity(check) }
    }
}
