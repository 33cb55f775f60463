//! A namespace's page.

use askama::Template;
use podtrail_backtest::QuotaRoom;
use podtrail_violations::{Scope, Violation};

use super::answer::{Answer, Request};
use super::past::{Past, manifest};
use crate::error::{Error, Result};
use crate::facts::{Known, Workload};
use crate::links::{Links, address};
use crate::parts::tables::status;
use crate::text::{clip, counted};

/// How many violations, workloads and LimitRanges the page lists.
const MOST_LISTED: usize = 20;

#[derive(Template)]
#[template(path = "site/namespace.html", whitespace = "minimize")]
struct NamespacePage<'a> {
    links: Links,
    cluster: &'a str,
    name: &'a str,
    /// None for a viewer who sees only some of its workloads.
    team: Option<&'a str>,
    timeline: String,
    open: Vec<&'a Violation>,
    refused_requests: u64,
    workloads: Vec<Known<'a>>,
    /// Each with its manifest.
    limit_ranges: Vec<(&'a Workload, Result<String, String>)>,
    quotas: Vec<QuotaRoom>,
    past: Option<Past<'a>>,
}

pub(super) fn show(request: &Request<'_>) -> Result<Answer> {
    let [cluster, name, until, at, from] = request.values(["cluster", "namespace", "until", "at", "from"])?;
    let visible =
        &request.visible.within(Scope { cluster: Some(cluster.into()), namespace: Some(name.into()), team: None });
    if name.is_empty() || visible.clusters().is_empty() {
        return Err(Error::NotFound("namespace"));
    }
    let itself = Workload::new([cluster, name, "Namespace", name]);
    let (known, objects) = (visible.find(&itself), visible.namespace_objects());
    let limit_ranges =
        objects.iter().filter(|it| it.name.kind == "LimitRange" && it.activity.is_there()).take(MOST_LISTED);
    let page = NamespacePage {
        links: Links::Site,
        cluster,
        name,
        team: visible.namespace_team(&itself),
        timeline: address("/timeline", [("cluster", cluster), ("namespace", name)]),
        open: visible.violations().into_iter().filter(|violation| status(violation) == "open").collect(),
        refused_requests: visible.refused_requests(),
        workloads: visible.workloads().into_iter().filter(|workload| workload.live_pods.is_some()).collect(),
        limit_ranges: limit_ranges.map(|it| Ok((it.name, manifest(visible, it, None)?))).collect::<Result<_>>()?,
        quotas: visible.quotas(&itself)?,
        past: known.as_ref().map(|known| Past::new(visible, known, [until, at, from])).transpose()?,
    };
    Answer::page(format!("Namespace {name}"), page)
}

impl NamespacePage<'_> {
    fn rows(&self, table: &str) -> String {
        self.links.table(table, &[("cluster", self.cluster), ("namespace", self.name)])
    }
}
