//! Runs the checks on an observation, and decides how certain each finding is.

use std::collections::HashMap;
use std::sync::Arc;

use podtrail_kube::sysctl::Pattern;
use podtrail_kube::{Container, Outline, Version};
use podtrail_state::{Forecast, Memo, Observation, Pod, digest};

use crate::catalogue::EventTest;
use crate::{Check, Config, Finding, Findings, Rules, Severity, Sizes, Test};

/// A pod or template, as a check sees it.
pub(crate) struct View<'a> {
    pub(crate) seen: &'a Observation<'a>,
    pub(crate) pod: &'a Pod<'a>,
    pub(crate) outline: &'a Outline,
    pub(crate) rules: &'a Rules,
}

impl View<'_> {
    pub(crate) fn container(&self, name: &str) -> Option<&Container> {
        self.outline.sizing.containers.iter().find(|container| container.name == name)
    }
}

/// The enabled checks, set up for one cluster.
#[derive(Debug)]
pub struct Checker {
    checks: Vec<(&'static Check, Option<Severity>)>,
    /// Those of them that see every observation, which must cost next to nothing when they have nothing to say.
    on_events: Vec<(&'static Check, Option<Severity>, EventTest)>,
    rules: Rules,
    /// The findings on resources, by forecast and by whether the server accepted the pod.
    sized: Memo<Arc<[Arc<Finding>]>>,
}

impl Checker {
    /// `allowed_sysctls` adds to the allowlist in `config`.
    pub fn new(config: &Config, allowed_sysctls: &[Pattern]) -> Self {
        let checks = config.enabled();
        let on_events = checks.iter().filter_map(|&(check, severity)| match check.test {
            Test::Event(test) => Some((check, severity, test)),
            _ => None,
        });
        Self { on_events: on_events.collect(), checks, rules: config.rules(allowed_sysctls), sized: Memo::default() }
    }

    /// The keys, or their domains, of the annotations, labels and volume attributes that state must keep for these checks.
    pub fn watched(&self) -> Vec<String> {
        self.rules.watched()
    }

    /// The findings, at most one for each check, container and field.
    pub fn check(&self, seen: &Observation<'_>) -> Vec<Arc<Finding>> {
        let mut found = Vec::new();
        for &(check, severity, test) in &self.on_events {
            let mut findings = Findings::new(check);
            test(seen, &self.rules, &mut findings);
            if !findings.found.is_empty() {
                merge(findings.found.into_iter().map(|finding| (finding, 0)), 1, severity, &mut found);
            }
        }
        let Some(pod) = &seen.pod else { return found };
        let rival = pod.rival.map(|rival| self.check_pod(seen, pod, rival));
        found.extend(self.check_pod(seen, pod, pod.forecast).into_iter().map(|finding| {
            let holds =
                |rival: &Vec<Arc<Finding>>| rival.iter().any(|other| other.certain && other.is_about_same(&finding));
            match !pod.doubtful && rival.as_ref().is_none_or(holds) {
                true => finding,
                false => Arc::new(Finding { certain: false, ..Finding::clone(&finding) }),
            }
        }));
        found
    }

    fn check_pod(&self, seen: &Observation<'_>, pod: &Pod<'_>, forecast: &Forecast) -> Vec<Arc<Finding>> {
        let mut found = self
            .sized
            .get(forecast.id ^ u128::from(pod.accepted), || self.check_sizes(forecast, pod.accepted))
            .to_vec();
        let view = View { seen, pod, outline: &forecast.outline, rules: &self.rules };
        for &(check, severity) in &self.checks {
            match check.test {
                Test::Pod(test) => run(check, severity, &[()], |(), findings| test(&view, findings), &mut found),
                Test::Versioned(test) => {
                    run(
                        check,
                        severity,
                        Version::or_eras(seen.version),
                        |server, findings| test(&view, server, findings),
                        &mut found,
                    );
                }
                _ => {}
            }
        }
        found
    }

    fn check_sizes(&self, forecast: &Forecast, accepted: bool) -> Arc<[Arc<Finding>]> {
        let mut found = Vec::new();
        for &(check, severity) in &self.checks {
            let (test, validated) = match check.test {
                Test::Resources(test) => (test, false),
                Test::Refusal(test) if !accepted => (test, true),
                _ => continue,
            };
            let each = |candidate: &_, findings: &mut _| test(&Sizes::new(forecast, candidate, validated), findings);
            run(check, severity, &forecast.candidates, each, &mut found);
        }
        found.into()
    }
}

/// Runs a check under each possibility. A finding is certain if every one gives it for certain.
fn run<P>(
    check: &'static Check,
    severity: Option<Severity>,
    possibilities: &[P],
    test: impl Fn(&P, &mut Findings),
    out: &mut Vec<Arc<Finding>>,
) {
    let mut findings = Findings::new(check);
    // Each finding with the possibility that gave it.
    let mut givers = Vec::new();
    for (index, possibility) in possibilities.iter().enumerate() {
        test(possibility, &mut findings);
        givers.resize(findings.found.len(), index);
    }
    if !givers.is_empty() {
        merge(findings.found.into_iter().zip(givers), possibilities.len(), severity, out);
    }
}

/// Keeps the first finding on each subject, in the order in which they came.
fn merge(
    found: impl Iterator<Item = (Finding, usize)>,
    possibilities: usize,
    severity: Option<Severity>,
    out: &mut Vec<Arc<Finding>>,
) {
    let mut places = HashMap::new();
    let mut merged: Vec<(Finding, usize)> = Vec::new();
    for (finding, giver) in found {
        let place = *places.entry(digest((&finding.container, &finding.field))).or_insert(merged.len());
        let certain = finding.certain;
        if place == merged.len() {
            merged.push((finding, 0));
        }
        // Counts the possibilities from the first that have all given it for certain.
        let streak = &mut merged[place].1;
        *streak += usize::from(certain && *streak == giver);
    }
    out.extend(merged.into_iter().map(|(finding, streak)| {
        Arc::new(Finding {
            certain: streak == possibilities,
            severity: severity.unwrap_or(finding.severity),
            ..finding
        })
    }));
}
