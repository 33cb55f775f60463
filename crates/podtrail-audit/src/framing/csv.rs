//! CSV, as log stores' consoles export it and spreadsheets save it again.

use std::cell::RefCell;

use csv_core::{ReadFieldResult, Reader, ReaderBuilder};
use memchr::{memchr_iter, memchr2, memchr3, memmem};

use crate::envelopes;
use crate::fault::Fault;
use crate::json::{self, Json};

const DELIMITERS: [u8; 4] = *b"|\t;,";
/// How much of a line is looked at, to tell whether it is a header or goes on with a cell.
pub(super) const LOOKAHEAD: usize = 64 << 10;

#[derive(Debug, PartialEq)]
pub(crate) struct Header {
    delimiter: u8,
    columns: Vec<String>,
}

impl Header {
    /// The header that `line` is, if one of its columns is an envelope's marker or the `event_field`.
    pub(super) fn parse(line: &[u8], event_field: Option<&str>) -> Option<Self> {
        if memmem::find(line, b"{\"").is_some() {
            return None;
        }
        let delimiter = DELIMITERS.into_iter().max_by_key(|delimiter| memchr_iter(*delimiter, line).count())?;
        // Azure's portal adds the zone to the name of each column of times.
        let name = |cell: &String| cell.trim().trim_end_matches(" [UTC]").to_owned();
        let mut columns: Vec<_> = cells(line, delimiter).ok()?.iter().map(name).collect();
        let is_name = |column: &String| !column.starts_with(|first: char| first.is_ascii_digit());
        let has_event_field = columns.iter().any(|column| Some(&**column) == event_field);
        let is_header = columns.iter().all(is_name) && (has_event_field || envelopes::recognise_columns(&mut columns));
        is_header.then_some(Self { delimiter, columns })
    }

    /// A row as an object. None if all its cells are empty.
    pub(crate) fn row(&self, bytes: &[u8]) -> Result<Option<Json<'static>>, Fault> {
        let cells = cells(bytes, self.delimiter)?;
        let filled = cells.iter().rposition(|cell| !cell.trim().is_empty()).map(|last| last + 1);
        let named = self.columns.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        match filled {
            None => Ok(None),
            Some(filled) if filled > self.columns.len() || cells.len() < named => {
                Err(Fault::RowLength { cells: cells.len(), columns: self.columns.len() })
            }
            Some(_) => {
                let trim = |cell: String| Json::string(if cell.trim() == cell { cell } else { cell.trim().into() });
                Ok(Some(Json::row(self.columns.iter().zip(cells.into_iter().map(trim)))))
            }
        }
    }
}

fn cells(mut row: &[u8], delimiter: u8) -> Result<Vec<String>, Fault> {
    // Building a reader takes longer than reading a row.
    thread_local!(static READERS: RefCell<[Reader; 4]> =
        RefCell::new(DELIMITERS.map(|delimiter| ReaderBuilder::new().delimiter(delimiter).build())));
    if memchr_iter(b'"', row).count() % 2 == 1 {
        return Err(Fault::CutShort(row.len()));
    }
    READERS.with_borrow_mut(|readers| {
        let reader = &mut readers[DELIMITERS.iter().position(|known| *known == delimiter).unwrap_or_default()];
        reader.reset();
        let (mut cells, mut cell, mut length) = (Vec::new(), vec![0; row.len() + 1], 0);
        while cells.len() <= LOOKAHEAD {
            let (result, read, written) = reader.read_field(row, &mut cell[length..]);
            (row, length) = (&row[read..], length + written);
            match result {
                ReadFieldResult::InputEmpty => {}
                ReadFieldResult::Field { .. } => cells.push(json::utf8(&cell[..std::mem::take(&mut length)])?.into()),
                ReadFieldResult::End | ReadFieldResult::OutputFull => break,
            }
        }
        Ok(cells)
    })
}

/// Where the row ends. Else how many bytes are sure to be within it; `quoted` then says whether they end in a cell.
pub(super) fn end(bytes: &[u8], quoted: &mut bool, last: bool) -> Result<usize, usize> {
    let mut at = 0;
    loop {
        let line_end = memchr2(b'\n', b'\r', &bytes[at..]).map(|length| at + length);
        *quoted ^= memchr_iter(b'"', &bytes[at..line_end.unwrap_or(bytes.len())]).count() % 2 == 1;
        let line_end = line_end.ok_or(bytes.len())?;
        at = line_end + 1;
        if !*quoted || !continues_cell(&bytes[at..], last).ok_or(line_end)? {
            return Ok(line_end);
        }
    }
}

/// Whether the line that `bytes` begin can be more of a quoted cell. It cannot if its first single quote is followed
/// by text: that opens a cell, so the row before was cut short. None if too little of the line has come.
fn continues_cell(bytes: &[u8], last: bool) -> Option<bool> {
    let mut rest = bytes[..bytes.len().min(LOOKAHEAD)].trim_ascii_start();
    while let Some(at) = memchr3(b'"', b'\n', b'\r', rest) {
        match &rest[at..] {
            [b'"', b'"', after @ ..] => rest = after,
            [b'"', next, ..] => return Some(DELIMITERS.contains(next) || next.is_ascii_whitespace()),
            [b'"'] => break,
            _ => return Some(true),
        }
    }
    (last || bytes.len() >= LOOKAHEAD).then_some(true)
}
