//! Reading the rows that a timeline is made from.

use chrono::{DateTime, Utc};
use podtrail_core::Table;
use podtrail_violations::{Error, Row, Scope, View, each_row};

/// Whether the reader may see what is in a cluster and a namespace, and belongs to a workload of some kind and name.
pub type Visible<'a> = dyn Fn(&str, &str, Option<(&str, &str)>) -> bool + Sync + 'a;

/// The rows that a timeline is made from.
pub(crate) struct Selection<'a> {
    pub(crate) view: View<'a>,
    /// Only its cluster and namespace count here. A request of any team or user can be the cause of what follows it.
    pub(crate) scope: &'a Scope,
    pub(crate) since: DateTime<Utc>,
    pub(crate) until: DateTime<Utc>,
    pub(crate) visible: &'a Visible<'a>,
}

impl Selection<'_> {
    /// Shows `each` the selected rows of a table, with the columns that `names` lists, and those that select a row.
    pub(crate) async fn read(&self, table: Table, names: &[&str], mut each: impl FnMut(Row<'_>)) -> Result<(), Error> {
        let files = self.view.snapshot().files(table.name(), self.since.date_naive()..=self.until.date_naive());
        let selected = |row: Row<'_>| {
            if self.has(row.time("time"), PLACE.map(|name| row.text(name))) {
                each(row);
            }
        };
        each_row(self.view.snapshot(), (table, files), &[&PLACE[..], &["time"], names].concat(), selected).await
    }

    /// Whether something at that time and [`PLACE`] is selected.
    pub(crate) fn has(&self, time: DateTime<Utc>, [cluster, namespace, kind, name]: [&str; 4]) -> bool {
        (self.since..self.until).contains(&time)
            && self.scope.has_place(cluster, namespace)
            && (self.visible)(cluster, namespace, Some((kind, name)).filter(|_| !name.is_empty()))
    }
}

/// The columns that say where a row belongs.
pub(crate) const PLACE: [&str; 4] = ["cluster", "namespace", "workload_kind", "workload_name"];
