//! Whether the quotas have room for a workload to replace its pods.

use podtrail_kube::Tree;
use podtrail_kube::quota::{Charge, Usage};

use crate::quotas::{QuotaRefusal, Quotas};

/// How many pods a workload needs while it replaces them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Rollout {
    pub(crate) replicas: i64,
    /// How many more it starts before it stops an old one.
    surge: i64,
    /// Whether it may stop an old pod before a new one runs, and so gets on without room for its surge.
    may_stop_first: bool,
}

impl Rollout {
    /// For a pod, or an object with a pod template. It has `running` pods now, and keeps as many if it names no number.
    pub(crate) fn of(object: &Tree<'_>, running: usize) -> Self {
        let kind = object["kind"].text();
        let spec = if kind == "CronJob" { &object["spec"]["jobTemplate"]["spec"] } else { &object["spec"] };
        let replicas = match kind {
            "Job" | "CronJob" => {
                spec["parallelism"].as_i64().unwrap_or(1).min(spec["completions"].as_i64().unwrap_or(i64::MAX))
            }
            _ => spec["replicas"].as_i64().unwrap_or(running.max(1) as i64),
        };
        let replicas = replicas.clamp(0, i32::MAX.into());
        let (settings, usual) = match kind {
            "Deployment" if spec["strategy"]["type"].as_str() != Some("Recreate") => {
                (&spec["strategy"], ["25%".into(), "25%".into()])
            }
            "DaemonSet" => (&spec["updateStrategy"], [0.into(), 1.into()]),
            _ => (&Tree::Null, [0.into(), 1.into()]),
        };
        // In hundredths of a pod. The controllers round the surge up, and what may be unavailable down.
        let hundredths = |key: &str, usual: &Tree<'_>| {
            let setting = settings["rollingUpdate"].get(key).unwrap_or(usual);
            let percent = || Some(i64::from(setting.as_str()?.strip_suffix('%')?.parse::<u16>().ok()?) * replicas);
            setting.as_i64().map(|pods| pods.clamp(0, replicas) * 100).or_else(percent).unwrap_or_default()
        };
        let surge = ((hundredths("maxSurge", &usual[0]) + 99) / 100).min(replicas);
        Self { replicas, surge, may_stop_first: surge == 0 || hundredths("maxUnavailable", &usual[1]) >= 100 }
    }

    /// The same for a workload that keeps the pods that it has, and only adds to them.
    pub(crate) fn without_surge(self) -> Self {
        Self { surge: 0, ..self }
    }

    /// Why a quota would refuse one of the new pods. `old` are the pods that they replace, which are part of `used`.
    /// The refusal is only possible if the rollout could still end, one pod at a time.
    pub(crate) fn refusal(
        self,
        quotas: &Quotas<'_>,
        used: &Usage,
        old: &[&Usage],
        pod: &Charge,
    ) -> Option<QuotaRefusal> {
        let with_surge = |surge: i64| {
            // The most is in use either just after the start, or just before the end.
            let mut at_the_end = used.clone();
            old.iter().skip(surge as usize).for_each(|old| at_the_end.add(old, -1));
            let stages = [(&at_the_end, self.replicas), (used, surge)].into_iter().filter(|(_, pods)| *pods > 0);
            let mut refusals =
                stages.filter_map(|(used, pods)| quotas.refusal(used, &Usage::default(), &pod.times(pods)));
            refusals.next().map(|refusal| QuotaRefusal { rollout: Some((self.replicas, surge)), ..refusal })
        };
        let surge = self.surge.min(old.len() as i64);
        let stalls = with_surge(0).or_else(|| with_surge(surge.min((!self.may_stop_first).into())));
        stalls.or_else(|| with_surge(surge).map(|refusal| QuotaRefusal { certain: false, ..refusal }))
    }
}

#[cfg(test)]
mod tests {
    use podtrail_kube::quota::Quota;
    use serde::Deserialize;

    use super::*;

    fn rollout(object: &str, running: usize) -> Rollout {
        Rollout::of(&Tree::parse(object).unwrap(), running)
    }

    #[test]
    fn each_kind_has_its_own_replicas_and_surge() {
        let cases = [
            (r#"{"kind": "Deployment", "spec": {"replicas": 3}}"#, (3, 1, false)),
            (r#"{"kind": "Deployment", "spec": {}}"#, (5, 2, true)),
            (r#"{"kind": "Deployment", "spec": {"replicas": 3, "strategy": {"type": "Recreate"}}}"#, (3, 0, true)),
            (
                r#"{"kind": "DaemonSet", "spec": {"updateStrategy": {"rollingUpdate": {"maxSurge": 9, "maxUnavailable": 0}}}}"#,
                (5, 5, false),
            ),
            (r#"{"kind": "StatefulSet", "spec": {"replicas": 2}}"#, (2, 0, true)),
            (
                r#"{"kind": "CronJob", "spec": {"jobTemplate": {"spec": {"parallelism": 9, "completions": 4}}}}"#,
                (4, 0, true),
            ),
        ];
        for (object, (replicas, surge, may_stop_first)) in cases {
            assert_eq!(rollout(object, 5), Rollout { replicas, surge, may_stop_first }, "{object}");
        }
    }

    #[test]
    fn a_rollout_that_can_only_be_slowed_is_a_possible_refusal() {
        let pod = Charge::of_object("", "pods");
        let is_certain = |replicas: usize, hard: usize| {
            let quota =
                Quota::deserialize(&Tree::parse(&format!(r#"{{"hard": {{"pods": {hard}}}}}"#)).unwrap()).unwrap();
            let quotas = Quotas { by_name: [("q", &quota)].into(), is_use_known: true };
            let (used, old) = (pod.times(replicas as i64).usage, vec![&pod.usage; replicas]);
            rollout(r#"{"kind": "Deployment"}"#, replicas).refusal(&quotas, &used, &old, &pod).map(|it| it.certain)
        };
        assert_eq!([is_certain(3, 3), is_certain(3, 4)], [Some(true), None]);
        assert_eq!([is_certain(8, 7), is_certain(8, 9), is_certain(8, 10)], [Some(true), Some(false), None]);
    }
}
