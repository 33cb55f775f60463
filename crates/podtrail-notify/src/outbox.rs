//! A route's place in the lake: its ledger, and the batches that its receiver has yet to take.

use chrono::Utc;

use crate::alert::Alert;
use crate::error::Result;
use crate::ledger::Ledger;
use crate::metrics::RouteMetrics;
use crate::receivers::Receiver;
use crate::storage::Folder;

const LEDGER: &str = "ledger.json.zst";

pub(crate) struct Outbox {
    pub(crate) name: String,
    pub(crate) receiver: Receiver,
    pub(crate) folder: Folder,
    pub(crate) metrics: RouteMetrics,
}

impl Outbox {
    pub(crate) async fn ledger(&self) -> Result<Ledger> {
        Ok(self.folder.read(LEDGER).await?.unwrap_or_default())
    }

    /// The batches go first: if the ledger then fails to be saved, the next round makes the same alerts again.
    pub(crate) async fn record(&self, alerts: &[Alert], ledger: &Ledger) -> Result<()> {
        let attempt = Utc::now().timestamp_micros();
        for (index, batch) in alerts.chunks(self.receiver.batch_size()).enumerate() {
            self.batches().write(&format!("{:010}-{attempt}-{index:06}.json.zst", ledger.rounds), &batch).await?;
        }
        self.folder.write(LEDGER, ledger).await
    }

    /// Renews what is `firing` at a receiver that would forget it, and then sends the waiting batches, oldest first.
    /// It stops at the first that fails. `sent` counts their alerts.
    pub(crate) async fn deliver(&self, firing: &[Alert], sent: &mut u64) -> Result<()> {
        let delivered = async {
            for batch in firing.chunks(self.receiver.batch_size()) {
                self.receiver.send(&self.name, batch).await?;
            }
            for (index, name) in self.batches().list().await?.iter().enumerate() {
                let Some(batch) = self.batches().read::<Vec<Alert>>(name).await? else { continue };
                if index > 0 {
                    tokio::time::sleep(self.receiver.pause()).await;
                }
                self.receiver.send(&self.name, &batch).await?;
                *sent += batch.len() as u64;
                self.metrics.sent.inc_by(batch.len() as u64);
                self.batches().delete(name).await?;
            }
            Ok(())
        };
        delivered.await.inspect_err(|_| _ = self.metrics.failures.inc())
    }

    fn batches(&self) -> Folder {
        self.folder.child("outbox")
    }
}
