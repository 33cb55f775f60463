//! A backtest's pages: its form, its progress and its result.

use askama::Template;
use axum::http::StatusCode;

use super::answer::{Answer, Page, Request, given, time};
use super::backtests::{LONGEST_RUN, MOST_AT_ONCE};
use crate::error::{Error, Result};
use crate::facts::Proposed;
use crate::links::Links;
use crate::parts::{BacktestResult, FailedRule};

pub(super) const MOST_PASTED_BYTES: usize = 256 << 10;

#[derive(Template)]
#[template(path = "site/backtest_form.html", whitespace = "minimize")]
struct Form<'a> {
    pod_security: &'a str,
    text: &'a str,
    namespace: &'a str,
    since: &'a str,
    until: &'a str,
    /// Why the form came back.
    problem: Option<String>,
}

#[derive(Template)]
#[template(path = "site/backtest.html", whitespace = "minimize")]
struct Status<'a> {
    path: &'a str,
    percent: u32,
    result: Option<Result<BacktestResult<'a>, &'a str>>,
}

impl<'a> Form<'a> {
    fn of(request: &'a Request<'_>) -> Result<Self> {
        let [pod_security, text, namespace, since, until] =
            request.values(["pod_security", "text", "namespace", "since", "until"])?;
        Ok(Self { pod_security, text, namespace, since, until, problem: None })
    }

    fn start(&self, request: &Request<'_>) -> Result<String> {
        if self.text.len() > MOST_PASTED_BYTES {
            return Err(Error::Request(format!("The pasted text may have up to {} KiB.", MOST_PASTED_BYTES >> 10)));
        }
        let (level, text) = (given(self.pod_security), given(self.text).map(|_| self.text));
        if level.is_none() && text.is_none() {
            return Err(Error::Request("Choose a Pod Security level, or paste something to try.".to_owned()));
        }
        let (visible, since, until) = (&request.visible, time(self.since)?, time(self.until)?);
        visible.check_period(since, until)?;
        let log_start = visible.coverage().iter().map(|stretch| stretch.start).min();
        if until.is_some() && (until == since || until < since.max(log_start)) {
            return Err(Error::Request("The period must end after its start, and after the log's.".to_owned()));
        }
        let level =
            level.map(|level| level.parse()).transpose().map_err(|cause| Error::Request(format!("{cause}.")))?;
        let proposed = Proposed::new(visible, level, text, given(self.namespace).as_deref())?;
        request.backtests.start(visible.viewer().clone(), move |progress| proposed.backtest([since, until], progress))
    }
}

pub(super) fn form(request: &Request<'_>) -> Result<Answer> {
    Answer::page("Backtest", Form::of(request)?)
}

/// A form that cannot be run comes back as it was filled in, so that nothing pasted is lost.
pub(super) fn start(request: &Request<'_>) -> Result<Answer> {
    let form = Form::of(request)?;
    let (status, problem) = match form.start(request) {
        Ok(id) => return Ok(Answer::SeeOther(format!("/backtest/{id}"))),
        Err(Error::Request(problem)) => (StatusCode::BAD_REQUEST, problem),
        Err(Error::Busy(problem)) => (StatusCode::TOO_MANY_REQUESTS, problem),
        Err(other) => return Err(other),
    };
    Ok(Answer::Page(Page { status, ..Page::new("Backtest", Form { problem: Some(problem), ..form })? }))
}

pub(super) fn show(request: &Request<'_>) -> Result<Answer> {
    let backtest = request.backtests.find(request.id, request.visible.viewer())?;
    let (path, ended) = (&format!("/backtest/{}", backtest.id), backtest.result());
    let rows = &ended.and_then(|result| result.as_ref().ok()).map(FailedRule::all).unwrap_or_default();
    let result = match ended {
        None => None,
        Some(Err(why)) => Some(Err(why.as_str())),
        Some(Ok(outcome)) => {
            let table = FailedRule::table(rows);
            if let Some(csv) = request.download(&table)? {
                return Ok(csv);
            }
            let table = table.page(path, request.choices.clone())?.render()?;
            Some(Ok(BacktestResult { links: Links::Site, path, outcome, rows, table }))
        }
    };
    let page = Page::new("Backtest", Status { path, percent: backtest.percent(), result })?;
    Ok(Answer::Page(Page { reloads: ended.is_none(), ..page }))
}

pub(super) fn cancel(request: &Request<'_>) -> Result<Answer> {
    let backtest = request.backtests.find(request.id, request.visible.viewer())?;
    backtest.cancel();
    Ok(Answer::SeeOther(format!("/backtest/{}", backtest.id)))
}
