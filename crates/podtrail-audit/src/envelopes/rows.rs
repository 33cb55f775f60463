//! Records that are written as lists.

use crate::fault::Fault;
use crate::json::Json;

/// The object that a list stands for, if it is one record and not a list of them.
pub(crate) fn of_list<'j>(items: &'j [Json<'_>]) -> Option<Json<'j>> {
    let is_time = |item: &Json<'_>| item.text().is_some_and(|text| text.parse::<u64>().is_ok());
    match items {
        // An entry of a Loki stream. Its metadata may follow.
        [time, line, ..] if line.is_string() && is_time(time) => {
            Some(Json::Object(vec![("line".into(), line.borrowed())]))
        }
        [] => None,
        // A row of Logs Insights.
        _ => {
            let cell = |item: &'j Json<'_>| {
                let name = item.get("field").filter(|_| !item.is_string())?.text()?;
                Some((name, item.get("value").map_or(Json::string(""), Json::borrowed)))
            };
            items.iter().map(cell).collect::<Option<Vec<_>>>().map(Json::row)
        }
    }
}

/// A row of a table, whose `columns` are names or objects that have one.
pub(crate) fn of_table<'j>(columns: &[Json<'_>], row: &'j Json<'_>) -> Result<Json<'j>, Fault> {
    let cells = row.items().unwrap_or_default();
    if cells.len() != columns.len() {
        return Err(Fault::RowLength { cells: cells.len(), columns: columns.len() });
    }
    let names = columns.iter().map(|column| column.text().unwrap_or_else(|| column.word("name")));
    Ok(Json::row(names.zip(cells.iter().map(Json::borrowed))))
}
