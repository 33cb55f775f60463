//! The checks' manuals.

use std::collections::BTreeMap;

use askama::Template;
use podtrail_checks::Check;

use super::answer::{Answer, Request};
use crate::error::{Error, Result};
use crate::links::Links;
use crate::parts::tables::status;
use crate::text::counted;

#[derive(Template)]
#[template(path = "site/checks.html", whitespace = "minimize")]
struct ListPage<'a> {
    links: Links,
    checks: Vec<Entry<'a>>,
}

#[derive(Template)]
#[template(path = "site/check.html", whitespace = "minimize")]
struct ManualPage<'a> {
    links: Links,
    entry: Entry<'a>,
}

struct Entry<'a> {
    check: &'a Check,
    /// By the lake's rules. It is `off` for a check that does not run.
    severity: &'static str,
    open: usize,
}

fn entries<'a>(request: &'a Request<'_>) -> Result<Vec<Entry<'a>>> {
    request.values([])?;
    let (config, violations) = (request.visible.checks(), request.visible.violations());
    let mut open: BTreeMap<&str, usize> = BTreeMap::new();
    violations.iter().filter(|it| status(it) == "open").for_each(|it| *open.entry(&it.check_id).or_default() += 1);
    let listed = config.catalogue().checks();
    let others = Check::all().filter(|check| listed.iter().all(|other| other.id != check.id));
    let entries = listed.iter().copied().chain(others).map(|check| {
        let runs = config.is_enabled(check) && config.catalogue().find(check.id).is_ok();
        let severity = if runs { config.severity(check).unwrap_or(check.severity).into() } else { "off" };
        Entry { check, severity, open: open.get(check.id).copied().unwrap_or_default() }
    });
    Ok(entries.collect())
}

pub(super) fn list(request: &Request<'_>) -> Result<Answer> {
    Answer::page("Checks", ListPage { links: Links::Site, checks: entries(request)? })
}

pub(super) fn show(request: &Request<'_>) -> Result<Answer> {
    let entry = entries(request)?.into_iter().find(|entry| entry.check.id == request.id);
    Answer::page(request.id, ManualPage { links: Links::Site, entry: entry.ok_or(Error::NotFound("check"))? })
}
