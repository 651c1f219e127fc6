//! JSON Lines: an object on each line. Its members are the columns, and what is nested stays JSON.

use std::path::Path;

use indexmap::{IndexMap, IndexSet};
use serde_json::value::RawValue;

use super::grid::{Cell, EachRow, Heading, Kind, Row};
use super::text::{Text, split_line};
use super::{MOST_COLUMNS, Options, too_wide};
use crate::Result;

pub fn read(path: &Path, size: u64, options: &Options, each: EachRow<'_>) -> Result<Heading> {
    let (mut text, mut names) = (Text::open(path, size, options)?, IndexSet::new());
    loop {
        let (mut rest, mut cells) = (text.piece.as_str(), Vec::new());
        while let Some((line, after)) = split_line(rest, text.is_last) {
            if !line.trim().is_empty() && text.line > options.skip_rows.unwrap_or(0) {
                cells.clear();
                let flaw = split(line, &mut names, &mut cells).err().map(|error| {
                    format!("the line is not a JSON object: {}", error.to_string().replace(" line 1 ", " "))
                });
                if names.len() > MOST_COLUMNS {
                    return Err(too_wide(path));
                }
                each(Row { line: text.line, cells: &cells, flaw: flaw.as_deref() })?;
            }
            (rest, text.line) = (after, text.line + 1);
        }
        if text.is_last {
            return Ok(Heading { names: names.into_iter().collect(), ..Heading::default() });
        }
        text.advance(text.piece.len() - rest.len())?;
    }
}

/// Numbers are taken as they are written, since a float would round the long ones.
fn split<'a>(line: &'a str, names: &mut IndexSet<String>, cells: &mut Vec<Cell<'a>>) -> serde_json::Result<()> {
    for (name, value) in serde_json::from_str::<IndexMap<String, &RawValue>>(line)? {
        let (position, json) = (names.insert_full(name).0, value.get());
        cells.resize(cells.len().max(position + 1), Cell::default());
        cells[position] = match json.as_bytes()[0] {
            b'n' => Cell::default(),
            b'"' if json.contains('\\') => Cell::new(Kind::String, serde_json::from_str::<String>(json)?),
            b'"' => Cell::new(Kind::String, &json[1..json.len() - 1]),
            b'{' | b'[' => Cell::new(Kind::String, json),
            _ => Cell::new(Kind::Exact, json),
        };
    }
    Ok(())
}
