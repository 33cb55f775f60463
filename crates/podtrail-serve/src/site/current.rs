//! Keeps the facts current with the lake.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use chrono::{DateTime, Utc};
use podtrail_rules::{Choice, RuleWatch};
use tokio::sync::watch;
use tokio::task::spawn_blocking;

use super::metrics::Metrics;
use crate::error::{Error, Result, while_stale};
use crate::facts::Facts;

/// How often the lake is asked for new commits.
const INTERVAL: Duration = Duration::from_secs(2);

pub(super) struct Current {
    /// Its lock also makes those who want to advance the facts take turns.
    rules: Mutex<RuleWatch>,
    facts: watch::Sender<Arc<Facts>>,
    /// Since when the lake could not be read.
    failing: watch::Sender<Option<DateTime<Utc>>>,
}

impl Current {
    pub(super) async fn read(location: String, rules: Choice) -> Result<Self> {
        let read = move || {
            let mut rules = RuleWatch::new(rules);
            let facts = while_stale(|| Facts::load(&location, &mut rules, None))?;
            Ok(Self { rules: rules.into(), facts: watch::Sender::new(facts.into()), failing: watch::Sender::new(None) })
        };
        spawn_blocking(read).await.map_err(Error::failed)?
    }

    pub(super) fn facts(&self) -> Arc<Facts> {
        self.facts.borrow().clone()
    }

    pub(super) fn failing_since(&self) -> Option<DateTime<Utc>> {
        *self.failing.borrow()
    }

    /// Takes in what the lake has gained. It blocks.
    pub(super) fn advance(&self) -> Result<()> {
        let mut rules = self.rules.lock().unwrap_or_else(PoisonError::into_inner);
        let facts = self.facts();
        if let Some(advanced) = while_stale(|| facts.advanced(&mut rules))? {
            self.facts.send_replace(advanced.into());
        }
        Ok(())
    }

    /// Goes on for ever. While the lake cannot be read, pages show the last facts and say so.
    pub(super) async fn follow(self: Arc<Self>, metrics: &Metrics) -> Result<()> {
        loop {
            let current = self.clone();
            match spawn_blocking(move || current.advance()).await.map_err(Error::failed)? {
                Ok(()) => {
                    metrics.last_read.set(Utc::now().timestamp());
                    self.failing.send_replace(None);
                }
                Err(error) if self.failing_since().is_none() => {
                    let cause = podtrail_core::plain(&podtrail_http::with_causes(&error));
                    tracing::warn!("cannot read the lake, and will keep trying: {cause}");
                    self.failing.send_replace(Some(Utc::now()));
                }
                Err(_) => {}
            }
            tokio::time::sleep(INTERVAL).await;
        }
    }
}
