//! Today's pipeline file, laid over rows that were written under another.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use datafusion::arrow::datatypes::DataType;
use datafusion::prelude::{DataFrame, col, lit, when};
use podtrail_checks::{Config, Severity};
use podtrail_core::Exception;

use crate::error::Result;
use crate::exceptions::{COLUMNS, Exceptions};
use crate::functions::on_any;

#[derive(Clone)]
pub(crate) struct Today {
    exceptions: Arc<Exceptions>,
    disabled: Vec<String>,
    severities: Vec<(String, Severity)>,
}

impl Today {
    pub(crate) fn new(exceptions: Vec<Exception>, now: DateTime<Utc>) -> Self {
        Self { exceptions: Arc::new(Exceptions::new(exceptions, now)), disabled: Vec::new(), severities: Vec::new() }
    }

    pub(crate) fn with_checks(self, checks: &Config) -> Self {
        let severities = checks.severities().map(|(check, severity)| (check.to_owned(), severity)).collect();
        Self { disabled: checks.disabled().map(str::to_owned).collect(), severities, ..self }
    }

    pub(crate) fn now(&self) -> DateTime<Utc> {
        self.exceptions.now
    }

    pub(crate) fn exceptions(&self) -> &Exceptions {
        &self.exceptions
    }

    /// Findings or violations without those of disabled checks, and with today's `severity` and `exception_id`.
    pub(crate) fn apply(&self, rows: DataFrame) -> Result<DataFrame> {
        let is_enabled = col("check_id").in_list(self.disabled.iter().map(lit).collect(), true);
        let severity = self.severities.iter().try_fold(col("severity"), |otherwise, (check, severity)| {
            when(col("check_id").eq(lit(check)), lit(severity.as_str())).otherwise(otherwise)
        })?;
        let exceptions = self.exceptions.clone();
        let covering = on_any("exception_id", COLUMNS.len(), DataType::Utf8View, move |rows| exceptions.ids(rows));
        let rows = rows.filter(is_enabled)?.with_column("severity", severity)?;
        Ok(rows.with_column("exception_id", covering.call(COLUMNS.map(col).into()))?)
    }
}
