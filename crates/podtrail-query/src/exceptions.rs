//! Today's exceptions, held against the lake.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch, StringViewArray};
use futures::TryStreamExt;
use podtrail_core::{Exception, Subject};

use crate::error::{Error, Result};
use crate::session::Engine;

pub(crate) struct Exceptions {
    all: Vec<Exception>,
    now: DateTime<Utc>,
}

/// How one exception fared.
pub(crate) struct Review {
    pub(crate) id: String,
    pub(crate) reason: String,
    /// The last moment at which it holds.
    pub(crate) until: Option<DateTime<Utc>>,
    pub(crate) expired: bool,
    /// The open violations that it matches, expired or not.
    pub(crate) open: usize,
    /// Whether it matches any finding in the lake, incidents included.
    pub(crate) matched: bool,
}

impl Exceptions {
    pub(crate) fn new(all: &[Exception], now: DateTime<Utc>) -> Self {
        Self { all: all.to_vec(), now }
    }

    /// For each row, the first exception that covers it now.
    pub(crate) fn ids(&self, batch: &RecordBatch) -> Result<ArrayRef> {
        let now = self.now.timestamp_micros();
        let covering = |subject| self.all.iter().find(|exception| exception.covers(&subject, now));
        let ids = subjects(batch)?.map(|subject| covering(subject).map(|exception| exception.id.as_str()));
        Ok(Arc::new(ids.collect::<StringViewArray>()))
    }

    pub(crate) async fn review(&self, violations: &[RecordBatch], engine: &Engine) -> Result<Vec<Review>> {
        let mut reviews: Vec<_> = self.all.iter().map(|exception| Review::new(exception, self.now)).collect();
        for batch in violations {
            for (subject, status) in subjects(batch)?.zip(text(batch, "status")?) {
                for (_, review) in
                    self.all.iter().zip(&mut reviews).filter(|(exception, _)| exception.matches(&subject))
                {
                    review.matched = true;
                    review.open += usize::from(status == Some("open"));
                }
            }
        }
        if reviews.iter().all(|review| review.matched) {
            return Ok(reviews);
        }
        let everything = "SELECT DISTINCT check_id, cluster, namespace, workload_name, container, field FROM findings";
        let mut batches = engine.frame(everything).await?.execute_stream().await?;
        while let Some(batch) = batches.try_next().await? {
            for (exception, review) in self.all.iter().zip(&mut reviews).filter(|(_, review)| !review.matched) {
                review.matched = subjects(&batch)?.any(|subject| exception.matches(&subject));
            }
        }
        Ok(reviews)
    }
}

impl Review {
    fn new(exception: &Exception, now: DateTime<Utc>) -> Self {
        let until = exception.expires().and_then(|end| DateTime::from_timestamp_micros(end - 1));
        let expired = until.is_some_and(|until| until < now);
        Self { id: exception.id.clone(), reason: exception.reason.clone(), until, expired, open: 0, matched: false }
    }

    /// Why the exception needs another look, if it does.
    pub(crate) fn warning(&self) -> Option<String> {
        let Self { id, open, .. } = self;
        if !self.matched {
            return Some(format!("exception {id:?} matches no finding in the lake"));
        }
        let day = self.until.filter(|_| self.expired)?.date_naive();
        Some(format!("exception {id:?} expired on {day}. Open violations that it no longer hides: {open}"))
    }
}

fn text<'a>(batch: &'a RecordBatch, name: &str) -> Result<&'a StringViewArray> {
    let column = batch.column_by_name(name).and_then(|column| column.as_string_view_opt());
    column.ok_or_else(|| Error::failed(format!("the column {name} is not text")))
}

fn subjects(batch: &RecordBatch) -> Result<impl Iterator<Item = Subject<'_>>> {
    let [check, cluster, namespace, workload, container, field] =
        ["check_id", "cluster", "namespace", "workload_name", "container", "field"]
            .map(|name| Ok::<_, Error>(text(batch, name)?.iter().map(Option::unwrap_or_default).collect::<Vec<_>>()));
    let (check, cluster, namespace) = (check?, cluster?, namespace?);
    let (workload, container, field) = (workload?, container?, field?);
    Ok((0..batch.num_rows()).map(move |row| Subject {
        check: check[row],
        cluster: cluster[row],
        namespace: namespace[row],
        workload: workload[row],
        container: container[row],
        field: field[row],
    }))
}
