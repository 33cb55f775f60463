//! Applies today's redaction to the copies of rows that ledgers and outboxes hold.

use podtrail_core::{RowRedactor, Settings};
use podtrail_lake::Lake;
use serde_json::{Value, json};

use crate::alert::{Alert, Row};
use crate::error::Result;
use crate::ledger::Ledger;
use crate::storage::{Folder, LEDGER, delete_old_checkpoint};

/// Redacts all that any route has kept in a lake, as `redactor` does the lake's rows under the same `settings`.
///
/// Only a file that changes is written. Beside a running notifier, that can repeat an alert but loses none.
pub async fn redact(lake: &Lake, redactor: &RowRedactor, settings: &Settings) -> Result<()> {
    let redaction = settings.redaction();
    let redact = |row: &mut Row| {
        let workload = ["cluster", "namespace", "workload_name"].map(|column| row.text(column));
        let message = redactor.message(workload, row.text("check_id"), row.text("message"));
        let mut is_changed = false;
        for (column, value) in row.0.iter_mut().filter(|(_, value)| !value.is_null()) {
            let redacted: Value = match column.as_str() {
                "message" => message.as_str().into(),
                "annotations" => json!(serde_json::from_value(value.clone()).ok().map(|it| redaction.annotations(&it))),
                "command" => {
                    let words = value.as_array().into_iter().flatten().filter_map(Value::as_str);
                    redaction.command(words.map(str::to_owned)).into()
                }
                _ => continue,
            };
            is_changed |= *value != redacted;
            *value = redacted;
        }
        is_changed
    };

    delete_old_checkpoint(lake).await?;
    for route in Folder::routes(lake).children().await? {
        if let Some(mut ledger) = route.read::<Ledger>(LEDGER).await?
            && ledger.rows_mut().map(redact).filter(|&is_changed| is_changed).count() > 0
        {
            route.write(LEDGER, &ledger).await?;
        }
        let batches = route.batches();
        for name in batches.list().await? {
            if let Some(mut batch) = batches.read::<Vec<Alert>>(&name).await?
                && batch.iter_mut().map(|alert| redact(&mut alert.row)).filter(|&is_changed| is_changed).count() > 0
            {
                batches.write(&name, &batch).await?;
            }
        }
    }
    Ok(())
}
