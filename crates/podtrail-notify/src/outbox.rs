//! A route's place in the lake: its ledger, and the batches that its receiver has yet to take.

use chrono::Utc;
use reqwest::Url;

use crate::alert::Alert;
use crate::error::Result;
use crate::ledger::Ledger;
use crate::metrics::RouteMetrics;
use crate::receivers::Receiver;
use crate::storage::{Folder, LEDGER};

pub(crate) struct Outbox {
    pub(crate) name: String,
    pub(crate) receiver: Receiver,
    /// The address of `podtrail serve`, to which alerts link.
    pub(crate) site: Option<Url>,
    pub(crate) folder: Folder,
    pub(crate) metrics: RouteMetrics,
}

impl Outbox {
    /// The batches go first: if the ledger then fails to be saved, the next round makes the same alerts again.
    pub(crate) async fn record(&self, alerts: &[Alert], ledger: &Ledger) -> Result<()> {
        let alerts = self.receiver.wanted(alerts);
        let attempt = Utc::now().timestamp_micros();
        for (index, batch) in alerts.chunks(self.receiver.batch_size()).enumerate() {
            let name = format!("{:010}-{attempt}-{index:06}.json.zst", ledger.rounds);
            self.folder.batches().write(&name, &batch).await?;
        }
        self.folder.write(LEDGER, ledger).await
    }

    /// Repeats the `reminders` to a receiver that would forget them, and then sends the waiting batches, oldest first.
    /// It stops at the first that fails. `sent` counts their alerts.
    pub(crate) async fn deliver(&self, reminders: &[Alert], sent: &mut u64) -> Result<()> {
        let delivered = async {
            for batch in reminders.chunks(self.receiver.batch_size()) {
                self.send(batch.to_vec()).await?;
            }
            for (index, name) in self.folder.batches().list().await?.iter().enumerate() {
                let Some(batch) = self.folder.batches().read::<Vec<Alert>>(name).await? else { continue };
                if index > 0 {
                    tokio::time::sleep(self.receiver.pause()).await;
                }
                let count = batch.len() as u64;
                self.send(batch).await?;
                *sent += count;
                self.metrics.sent.inc_by(count);
                self.folder.batches().delete(name).await?;
            }
            Ok(())
        };
        delivered.await.inspect_err(|_| _ = self.metrics.failures.inc())
    }

    /// What the receiver finds too large is sent in halves, and a single alert is then shortened.
    async fn send(&self, mut batch: Vec<Alert>) -> Result<()> {
        batch.iter_mut().for_each(|alert| alert.url = self.page_of(alert));
        let (mut rest, mut size) = (&batch[..], batch.len());
        while !rest.is_empty() {
            let part = self.receiver.first_part(&rest[..size.min(rest.len())]);
            match (self.receiver.send(&self.name, part).await, part) {
                (Err(error), [only]) if error.is_too_large() => {
                    self.receiver.send(&self.name, &[only.shortened()]).await?;
                }
                (Err(error), _) if error.is_too_large() => {
                    size = part.len() / 2;
                    continue;
                }
                (sent, _) => sent?,
            }
            rest = &rest[part.len()..];
        }
        Ok(())
    }

    fn page_of(&self, alert: &Alert) -> Option<String> {
        let (mut url, id) = self.site.clone().zip(Some(alert.row.text("violation_id")).filter(|id| !id.is_empty()))?;
        url.path_segments_mut().ok()?.pop_if_empty().extend(["violations", id]);
        Some(url.into())
    }
}
