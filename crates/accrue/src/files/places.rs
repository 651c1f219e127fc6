//! Where a row is, as one integer that is greater for a later row.

const LINE_BITS: u32 = 40;

/// Set in the place of a row that `append` has not met before, and so adds whatever the target holds.
pub const NEW: i64 = 1 << 62;

pub fn file_of(place: i64) -> usize {
    ((place & !NEW) >> LINE_BITS) as usize
}

pub fn line_of(place: i64) -> u64 {
    (place & ((1 << LINE_BITS) - 1)) as u64
}

pub fn place(file: usize, line: u64) -> i64 {
    ((file as u64) << LINE_BITS | line) as i64
}

/// Puts places into words.
#[derive(Clone, Default)]
pub struct Places {
    pub(super) files: Vec<Named>,
}

#[derive(Clone)]
pub(super) struct Named {
    pub name: String,
    /// What its rows are counted in.
    pub unit: &'static str,
    /// For a sheet, where each of the source's columns is.
    pub cells: Vec<Option<usize>>,
}

impl Places {
    /// Such as `orders.csv line 7`, or with a source column `orders.xlsx cell C7`.
    pub fn describe(&self, place: i64, column: Option<usize>) -> String {
        let line = line_of(place);
        let Some(file) = self.files.get(file_of(place)) else { return format!("row {line}") };
        match column.and_then(|column| *file.cells.get(column)?) {
            Some(position) => format!("{} cell {}{line}", file.name, letters(position)),
            None => format!("{} {} {line}", file.name, file.unit),
        }
    }
}

fn letters(position: usize) -> String {
    let last = char::from(b'A' + (position % 26) as u8);
    if position < 26 { last.to_string() } else { format!("{}{last}", letters(position / 26 - 1)) }
}
