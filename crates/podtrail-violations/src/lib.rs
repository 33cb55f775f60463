//! What a violation is, and the answers that need no SQL: what is open, what was resolved, and an object's history.
//!
//! The module `fold` defines a violation, as a pure fold over each namespace's revisions and findings. Writers save its
//! state as a checkpoint, and [`Violations::load`] folds only the commits after that, so an answer takes as long on an
//! old lake as on a young one. A [`View`] applies the current exceptions, severities and namespace labels.
//!
//! Text from logs is returned as it is: make it harmless where you show it.

mod batch;
mod checkpoint;
mod compact;
mod coverage;
mod detector;
mod error;
mod export;
mod fold;
mod history;
mod incident;
mod matching;
mod namespace;
mod period;
mod resolved;
mod retention;
mod review;
mod row;
mod save;
mod scan;
mod scope;
mod select;
mod steps;
mod summary;
mod view;
mod violation;
mod violations;

pub use batch::BATCH_ROWS;
pub use compact::Compaction;
pub use coverage::{Stretch, StretchKind};
pub use detector::ChangeDetector;
pub use error::{Error, nearest};
pub use fold::LiveObject;
pub use history::{Edit, Finding, History, Object, Revision, Tone, kind_and_name, names_kind};
pub use incident::{Incident, Requests};
pub use matching::{MATCHED_COLUMNS, TEAM_COLUMNS};
pub use period::{Shortened, check_period};
pub use review::Review;
pub use row::{Row, all_columns, columns};
pub use save::checkpoint;
pub use scan::each_row;
pub use scope::Scope;
pub use select::Selection;
pub use summary::{BySeverity, Ranked, Summary};
pub use view::View;
pub use violation::{Certainty, Resolution, Status, Violation};
pub use violations::{Violations, verify};
