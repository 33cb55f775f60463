//! The first page: what the log did not show, what to fix first, and whether things are getting better.
//!
//! Its totals count the very rows that the tables list, and so agree with them.

use askama::Template;
use podtrail_checks::Severity;
use podtrail_violations::{Scope, Violation};

use super::blind_spots::BlindSpots;
use super::charts;
use super::fix_first::{FixFirst, fix};
use super::ranking::Ranking;
use super::tables::status;
use super::trend::Trend;
use crate::error::Result;
use crate::facts::{Visible, Workload};
use crate::links::Links;
use crate::text::{self, counted, minute, number};

#[derive(Template)]
#[template(path = "parts/overview.html", whitespace = "minimize")]
pub(crate) struct Overview<'a> {
    links: Links,
    visible: &'a Visible,
    /// Those that are not excepted, worst first.
    pub(crate) open: Vec<&'a Violation>,
    excepted: usize,
    resolved: usize,
    incidents: u64,
    /// The high and critical incidents that the server admitted.
    grave_incidents: u64,
    blind_spots: BlindSpots<'a>,
    has_many_clusters: bool,
    first: FixFirst<'a>,
    trend: Option<Trend>,
    rankings: Vec<Ranking<'a>>,
}

impl<'a> Overview<'a> {
    pub(crate) fn new(visible: &'a Visible, links: Links) -> Result<Self> {
        let (violations, incidents) = (visible.violations(), visible.incidents());
        let with_status = |wanted| violations.iter().copied().filter(move |violation| status(violation) == wanted);
        let open = Vec::from_iter(with_status("open"));
        let grave = incidents.iter().filter(|row| row.severity >= Severity::High && row.outcome == "admitted");
        let blind_spots = BlindSpots::new(visible, &open, links)?;
        // An accepted fault is no debt, and a disproved one never existed.
        let real = violations.iter().copied().filter(|it| status(it) != "excepted" && !it.disproved);
        let real = Vec::from_iter(real);
        let trend = blind_spots.period.map(|period| Trend::new(visible, &real, period));
        let has_many_clusters = visible.clusters().len() > 1;
        Ok(Self {
            links,
            visible,
            excepted: with_status("excepted").count(),
            resolved: with_status("resolved").count(),
            incidents: incidents.iter().map(|row| row.times.count).sum(),
            grave_incidents: grave.map(|row| row.times.count).sum(),
            has_many_clusters,
            first: FixFirst::new(visible, &open),
            rankings: Ranking::of_violations(&real, trend.as_ref(), has_many_clusters),
            trend,
            blind_spots,
            open,
        })
    }

    pub(crate) fn is_unjudged(&self) -> bool {
        self.blind_spots.evidence.specs > 0 && !self.blind_spots.evidence.was_judged()
    }

    fn urgent(&self) -> usize {
        self.open.iter().filter(|violation| violation.severity >= Severity::High).count()
    }

    /// The page of a name in a ranking.
    fn page_of(&self, key: &str, name: &str) -> String {
        if key == "check" { self.links.check(name) } else { self.links.overview(key, name) }
    }

    /// The address of a table's rows among those that this page counts. A file has no others.
    fn rows(&self, table: &str, chosen: &[(&str, &str)]) -> String {
        let Scope { cluster, namespace, team } = self.visible.scope();
        let scope = [("cluster", cluster), ("namespace", namespace), ("team", team)];
        let scope = scope.into_iter().filter_map(|(key, name)| Some((key, name.as_deref()?)));
        let scope = scope.filter(|(key, _)| self.links == Links::Site && chosen.iter().all(|(other, _)| other != key));
        self.links.table(table, &Vec::from_iter(scope.chain(chosen.iter().copied())))
    }
}
