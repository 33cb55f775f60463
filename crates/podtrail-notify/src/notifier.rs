//! Rounds and deliveries: once, or until stopped.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use chrono::Utc;
use futures::future::join_all;
use podtrail_http::Status;
use podtrail_lake::{Lake, MaybeStale, Snapshot};
use podtrail_rules::{Choice, RuleWatch};
use podtrail_violations::Violations;
use prometheus_client::registry::Registry;
use reqwest::Url;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::alert::Alert;
use crate::error::{Error, Result};
use crate::ledger::{Ledger, Reading};
use crate::metrics::Metrics;
use crate::outbox::Outbox;
use crate::reading::Reader;
use crate::route::{Filter, Route};
use crate::storage::{Folder, LEDGER, delete_old_checkpoint};

/// How often a lake without new commits is read anyway, since an exception may have expired. A ledger that has had no
/// news is saved as often.
const REREAD: Duration = Duration::from_secs(600);
/// The wait after a failed round or delivery doubles from the first of these to the second.
const BACKOFF: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(60));
/// How often a round starts over because the lake's checkpoint was replaced under it.
const STALE_ROUNDS: usize = 5;

/// Tells each route's receiver what is new in a lake.
pub struct Notifier {
    lake: Lake,
    rules: RuleWatch,
    /// The violations as of the last round, so that the next one reads only the new commits.
    violations: Option<Violations>,
    routes: Vec<Running>,
    metrics: Metrics,
    /// Its metrics, and whether the lake could be read.
    pub status: Status,
}

/// What came of one route's round.
#[derive(Debug)]
pub struct Delivery {
    /// The route's name.
    pub route: String,
    /// How many alerts its receiver took.
    pub sent: u64,
    /// Why the rest wait for the next round.
    pub error: Option<Error>,
}

struct Running {
    filter: Filter,
    outbox: Arc<Outbox>,
    /// It is read again after a round that failed.
    ledger: Option<Ledger>,
    /// When this process last saved the ledger, unless it has read it since.
    saved: Option<Instant>,
    /// What a receiver that forgets is told again. It is never older than the outbox, so it cannot undo a `resolved`.
    reminders: watch::Sender<Arc<[Alert]>>,
}

impl Notifier {
    /// Each route needs a name of its own. With the address of a `site`, alerts link to their violation's page there.
    pub fn new(lake: Lake, rules: Choice, routes: Vec<Route>, site: Option<&Url>) -> Self {
        let mut registry = Registry::with_prefix("podtrail");
        let metrics = Metrics::new(&mut registry);
        let running = |Route { name, filter, receiver }| {
            let (folder, metrics) = (Folder::routes(&lake).child(&name), metrics.route(&name));
            let outbox = Arc::new(Outbox { name, receiver, site: site.cloned(), folder, metrics });
            Running { filter, outbox, ledger: None, saved: None, reminders: watch::Sender::default() }
        };
        let routes = routes.into_iter().map(running).collect();
        Self { lake, rules: RuleWatch::new(rules), violations: None, routes, metrics, status: Status::new(registry) }
    }

    /// One round, and one try at each receiver.
    pub async fn once(&mut self) -> Result<Vec<Delivery>> {
        let recorded = self.round(Snapshot::load(&self.lake).await?).await?;
        let deliver = async |(route, recorded): (&Running, Result<()>)| {
            let (reminders, mut sent) = (route.reminders.borrow().clone(), 0);
            let delivered = route.outbox.deliver(&reminders, &mut sent).await;
            Delivery { route: route.outbox.name.clone(), sent, error: recorded.and(delivered).err() }
        };
        Ok(join_all(self.routes.iter().zip(recorded).map(deliver)).await)
    }

    /// Looks for new commits at each `interval`, which takes one request. It never ends: failures are logged and tried
    /// again. It is safe to drop at any point.
    pub async fn follow(&mut self, interval: Duration) -> Infallible {
        let mut deliveries = JoinSet::new();
        for route in &self.routes {
            deliveries.spawn(keep_delivering(route.outbox.clone(), route.reminders.subscribe()));
        }
        let (mut last_round, mut backoff) = (None, BACKOFF.0);
        loop {
            let polled = self.poll(&mut last_round).await;
            self.status.set_ready(polled.inspect_err(|error| tracing::warn!("cannot read the lake: {error}")).is_ok());
            let wait = if last_round.is_some() { interval } else { interval.max(backoff) };
            backoff = if last_round.is_some() { BACKOFF.0 } else { BACKOFF.1.min(backoff * 2) };
            sleep(wait).await;
        }
    }

    /// `last_round` is when the last round was done, if every route recorded it.
    async fn poll(&mut self, last_round: &mut Option<Instant>) -> Result<()> {
        let (done, known) = (last_round.take(), self.violations.as_ref().map(Violations::snapshot));
        let snapshot = match known {
            Some(known) => known.refresh().await?,
            None => Snapshot::load(&self.lake).await?,
        };
        if known.is_some_and(|known| snapshot.is_same(known)) && done.is_some_and(|when| when.elapsed() < REREAD) {
            *last_round = done;
            return Ok(());
        }
        let recorded = self.round(snapshot).await?;
        *last_round = recorded.iter().all(Result::is_ok).then(Instant::now);
        for (route, recorded) in self.routes.iter().zip(recorded) {
            if let Err(error) = recorded {
                tracing::warn!("alerts for {:?} cannot be saved: {error}", route.outbox.name);
            }
        }
        Ok(())
    }

    async fn round(&mut self, mut snapshot: Snapshot) -> Result<Vec<Result<()>>> {
        for _ in 1..STALE_ROUNDS {
            match self.round_on(&snapshot).await {
                Err(error) if error.is_stale() => snapshot = snapshot.refresh().await?,
                done => return done,
            }
        }
        self.round_on(&snapshot).await
    }

    /// Reads the lake, and puts each route's news into its outbox.
    async fn round_on(&mut self, snapshot: &Snapshot) -> Result<Vec<Result<()>>> {
        let rules = self.rules.current(snapshot).await?;
        let violations = match self.violations.take() {
            Some(mut known) => known.advance(snapshot).await.map(|()| known)?,
            None => Violations::load(snapshot).await?,
        };
        let now = Utc::now();
        let mut reader = Reader::new(self.violations.insert(violations).view(rules.settings(), now));

        let ledgers = join_all(self.routes.iter_mut().map(Running::take_ledger)).await;
        let readable: Vec<_> = ledgers.iter().flatten().collect();
        if readable.iter().any(|ledger| ledger.is_from_before_format_3()) {
            delete_old_checkpoint(&self.lake).await?;
        }
        let reading = reader.violations(&readable, now).await?;
        self.metrics.count(&reading.violations);
        self.metrics.last_round.set(now.timestamp());

        let mut recorded = Vec::new();
        for (route, ledger) in self.routes.iter_mut().zip(ledgers) {
            let done = async { route.record(ledger?, &reading, &mut reader).await }.await;
            recorded.push(done.inspect_err(|_| _ = route.outbox.metrics.failures.inc()));
        }
        Ok(recorded)
    }
}

impl Running {
    async fn take_ledger(&mut self) -> Result<Ledger> {
        if let Some(ledger) = self.ledger.take() {
            return Ok(ledger);
        }
        self.saved = None;
        Ok(self.outbox.folder.read(LEDGER).await?.unwrap_or_default())
    }

    async fn record(&mut self, mut ledger: Ledger, reading: &Reading, reader: &mut Reader<'_>) -> Result<()> {
        let events = reader.events(&ledger, &self.filter).await?;
        let alerts = ledger.advance(reading, events, |violation| self.filter.wants_violation(violation));
        if self.outbox.receiver.reminder_interval().is_some() {
            // Delivery is woken only once the alerts are in the outbox.
            self.reminders.send_if_modified(|reminders| {
                *reminders = ledger.reminders().into();
                false
            });
        }
        if !alerts.is_empty() || self.saved.is_none_or(|saved| saved.elapsed() >= REREAD) {
            self.outbox.record(&alerts, &ledger).await?;
            self.reminders.send_modify(|_| {});
            self.saved = Some(Instant::now());
        }
        self.ledger = Some(ledger);
        Ok(())
    }
}

/// Empties an outbox whenever it gets alerts, and keeps trying while its receiver is down.
async fn keep_delivering(outbox: Arc<Outbox>, mut reminders: watch::Receiver<Arc<[Alert]>>) {
    let interval = outbox.receiver.reminder_interval().unwrap_or(REREAD);
    let (mut wait, mut reminded) = (BACKOFF.0, None::<Instant>);
    loop {
        let is_due = reminded.is_none_or(|when| when.elapsed() >= interval);
        let due = Some(reminders.borrow_and_update().clone()).filter(|_| is_due).unwrap_or_default();
        let mut sent = 0;
        let delivered = outbox.deliver(&due, &mut sent).await;
        if sent > 0 {
            tracing::info!("alerts sent to {:?}: {sent}", outbox.name);
        }
        if let Err(error) = delivered {
            tracing::warn!("alerts for {:?} wait: {error}", outbox.name);
            sleep(wait).await;
            (wait, reminded) = (BACKOFF.1.min(wait * 2), None);
            continue;
        }
        if is_due {
            reminded = (!due.is_empty()).then(Instant::now);
        }
        wait = BACKOFF.0;
        let until_due = interval.saturating_sub(reminded.map_or(Duration::ZERO, |when| when.elapsed()));
        if let Ok(Err(_stopped)) = timeout(until_due, reminders.changed()).await {
            return;
        }
    }
}
