//! Compiled rules, and their place in a lake.

use std::sync::Arc;

use podtrail_core::Settings;
use podtrail_lake::{Lake, MaybeStale, Snapshot, Update};
use serde_json::Value;

use crate::changes;
use crate::error::{Error, Result};
use crate::sections::Sections;

const ATTACHMENT: &str = "rules";

/// Rules that have been checked and compiled. Clones are cheap.
#[derive(Clone, Debug, Default)]
pub struct Rules {
    sections: Arc<Sections>,
    settings: Arc<Settings>,
    warnings: Arc<[String]>,
}

impl Rules {
    pub(crate) fn new(sections: Sections) -> Result<Self> {
        let mut warnings = Vec::new();
        let settings = sections.compile(&mut warnings)?;
        Ok(Self { sections: sections.into(), settings: settings.into(), warnings: warnings.into() })
    }

    /// Logs a warning for each policy that cannot work as it is written. A command does so when it takes the rules up.
    pub fn warn(&self) {
        self.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    }

    /// A lake's rules, or the defaults if it has none.
    pub async fn of(snapshot: &Snapshot) -> Result<Self> {
        Self::new(stored_sections(snapshot).await?).map_err(|cause| Error::Unusable(cause.to_string()))
    }

    /// A text that changes whenever a lake's rules do. It takes no request.
    pub fn id(snapshot: &Snapshot) -> Option<&str> {
        snapshot.attachment_id(ATTACHMENT)
    }

    /// The rules as settings. `max_disorder` and the snapshots, which are not rules, have their defaults.
    pub fn settings(&self) -> &Arc<Settings> {
        &self.settings
    }

    /// The `max_disorder` and the snapshots of `run`, under these rules.
    pub fn applied_to(&self, run: &Settings) -> Settings {
        let mut settings = Settings::clone(&self.settings);
        settings.max_disorder = run.max_disorder;
        settings.every_cluster.snapshot.clone_from(&run.every_cluster.snapshot);
        for (name, cluster) in run.clusters.iter().filter(|(_, cluster)| cluster.snapshot.is_some()) {
            settings.clusters.entry(name.clone()).or_default().snapshot.clone_from(&cluster.snapshot);
        }
        settings
    }

    /// Makes these the lake's rules, and logs what that changes. It writes nothing if they are already.
    pub async fn save(&self, lake: &Lake) -> Result<()> {
        let new = serde_json::to_value(&*self.sections).expect("rules are plain data");
        let save = async |snapshot: &Snapshot| {
            let old = match stored_sections(snapshot).await {
                Ok(old) => Some(serde_json::to_value(old).expect("rules are plain data")),
                Err(Error::Lake(error)) if !error.is_damage() => return Err(Error::Lake(error)),
                Err(_) => None,
            };
            let unreadable = || vec!["those that it had could not be read, and were replaced".to_owned()];
            let changes = old.map_or_else(unreadable, |old| changes::between(&old, &new));
            if !changes.is_empty() {
                let mut update = Update::new(snapshot);
                update.attach(ATTACHMENT, Value::to_string(&new)).await?;
                update.commit().await?;
            }
            // A new lake's first rules change nothing that anybody has relied on.
            Ok(if snapshot.shards().is_empty() { Vec::new() } else { changes })
        };
        for change in Snapshot::read(lake, save).await? {
            tracing::info!("the lake's rules changed: {change}");
        }
        Ok(())
    }
}

/// The rules that a lake has stored. If they are replaced just now, it gives the new ones.
pub(crate) async fn stored_sections(snapshot: &Snapshot) -> Result<Sections> {
    let json = match snapshot.attachment(ATTACHMENT).await {
        Err(error) if error.is_stale() => snapshot.refresh().await?.attachment(ATTACHMENT).await?,
        json => json?,
    };
    let parsed = json.map(|json| serde_json::from_slice(&json)).transpose();
    Ok(parsed.map_err(|cause| Error::Unusable(cause.to_string()))?.unwrap_or_default())
}
