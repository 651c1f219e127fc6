//! Excel workbooks. A sheet is streamed; only its shared strings are held in memory.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Style, Xlsx};

use super::grid::{Cell, EachRow, Heading, Kind, Row};
use super::{MOST_COLUMNS, Options, name, too_wide, unreadable};
use crate::problem::problem;
use crate::types::Value;
use crate::types::time::Moment;
use crate::{Result, names};

const MOST_UNPACKED: u64 = 1 << 30;
const MILLIS_A_DAY: i64 = 86_400_000;

type Workbook = Xlsx<BufReader<File>>;

fn open(path: &Path) -> Result<Workbook> {
    let file = || File::open(path).map(BufReader::new).map_err(|error| unreadable(path, error));
    let not_one = |_| unreadable(path, "it is not an xlsx workbook").help("save it as xlsx, with no password");
    let mut archive = zip::ZipArchive::new(file()?).map_err(not_one)?;
    let sizes = (0..archive.len()).map(|n| archive.by_index_raw(n).map_or(0, |part| part.size()));
    if sizes.fold(0, u64::saturating_add) > MOST_UNPACKED {
        let large = format!("it unpacks to more than {} MB", MOST_UNPACKED >> 20);
        return Err(unreadable(path, large).help("save the sheet as CSV"));
    }
    // All but the sheets is held in memory, so the size that it declares is not taken on trust.
    for n in 0..archive.len() {
        let part = archive.by_index(n).map_err(not_one)?;
        let is_held =
            part.name().is_ok_and(|name| !name.starts_with("xl/worksheets/") && !name.starts_with("xl/media/"));
        let size = part.size();
        if is_held && io::copy(&mut part.take(size + 1), &mut io::sink()).ok() != Some(size) {
            return Err(unreadable(path, "it is damaged"));
        }
    }
    Xlsx::new(file()?).map_err(|error| unreadable(path, error))
}

fn visible(workbook: &Workbook) -> Vec<String> {
    let sheets = workbook.sheets_metadata().iter();
    let shown = sheets.filter(|sheet| sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible);
    shown.map(|sheet| sheet.name.clone()).collect()
}

/// The sheets that are not hidden and have something in them.
pub fn sheets(path: &Path) -> Result<Vec<String>> {
    Ok(filled(&mut open(path)?).into_iter().map(|(sheet, _)| sheet).collect())
}

/// With each, whether it may be a cover: no more than three cells, one under another.
fn filled(workbook: &mut Workbook) -> Vec<(String, bool)> {
    let sheets = visible(workbook);
    let look = |sheet: String| {
        // A sheet that cannot be read stays, to say why.
        let Ok(mut reader) = workbook.worksheet_cells_reader(&sheet) else { return Some((sheet, false)) };
        let cells = std::iter::from_fn(|| reader.next_cell().transpose());
        let cells = cells.filter(|cell| !cell.as_ref().is_ok_and(|cell| *cell.get_value() == DataRef::Empty));
        let columns: Vec<_> = cells.take(4).map(|cell| cell.ok().map(|cell| cell.get_position().1)).collect();
        let first = *columns.first()?;
        Some((sheet, columns.len() < 4 && columns.iter().all(|column| *column == first)))
    };
    sheets.into_iter().filter_map(look).collect()
}

pub fn read(path: &Path, options: &Options, each: EachRow<'_>) -> Result<Heading> {
    let (mut workbook, mut heading) = (open(path)?, Heading::default());
    let sheet = match &options.sheet {
        Some(typed) => {
            let all = workbook.sheet_names();
            let known = || all.iter().map(String::as_str);
            let unknown = problem!("table", "{file} has no sheet \"{name}\"", file = name(path), name = typed);
            all[names::find(typed, known()).ok_or_else(|| unknown.suggest(typed, known()))?].clone()
        }
        None => match &filled(&mut workbook)[..] {
            [] => return Ok(heading),
            [(only, _)] => only.clone(),
            several => {
                let (first, _) = several.iter().find(|(_, is_cover)| !is_cover).unwrap_or(&several[0]);
                heading.notices.push(format!("the sheet \"{first}\" is read; set table for another"));
                first.clone()
            }
        },
    };
    let is_1904 = workbook.has_1904_epoch();
    let mut reader = workbook.worksheet_cells_reader(&sheet).map_err(|error| unreadable(path, error))?;
    let widths: Vec<usize> = reader.styles().iter().map(padded_width).collect();
    let (mut cells, mut line) = (Vec::new(), 0);
    loop {
        let next = reader.next_cell_with_style_id().map_err(|error| unreadable(path, error))?;
        let own_line = next.as_ref().map(|(cell, _)| u64::from(cell.get_position().0) + 1);
        if own_line != Some(line) {
            if line > options.skip_rows.unwrap_or(0) {
                each(Row { line, cells: &cells, flaw: None })?;
            }
            cells.clear();
        }
        let Some(((found, style), own_line)) = next.zip(own_line) else { return Ok(heading) };
        let (column, cell) = (found.get_position().1 as usize, cell(found.get_value(), widths.get(style), is_1904));
        line = own_line;
        if cell.kind != Kind::Null {
            if column >= MOST_COLUMNS {
                return Err(too_wide(path));
            }
            cells.resize(cells.len().max(column + 1), Cell::default());
            cells[column] = cell;
        }
    }
}

/// The width to which a format such as `00000` fills a number with zeros, as postcodes are kept.
fn padded_width(style: &Style) -> usize {
    let code = style.number_format.as_ref().map_or("", |format| &format.format_code);
    if code.bytes().all(|byte| byte == b'0') { code.len() } else { 0 }
}

fn cell<'a>(data: &DataRef<'a>, width: Option<&usize>, is_1904: bool) -> Cell<'a> {
    let exact = |value: Value<'_>| Cell::new(Kind::Exact, value.to_string());
    match data {
        DataRef::Empty | DataRef::SharedString("") => Cell::default(),
        DataRef::String(text) if text.is_empty() => Cell::default(),
        DataRef::SharedString(text) => Cell::new(Kind::Text, *text),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            Cell::new(Kind::Text, text.clone())
        }
        DataRef::Float(x) if x.fract() == 0.0 => {
            Cell::new(Kind::Exact, format!("{x:0width$}", width = width.copied().unwrap_or(0)))
        }
        DataRef::Float(x) => exact(Value::Float64(*x)),
        DataRef::Int(x) => exact(Value::Int(*x)),
        DataRef::Bool(x) => exact(Value::Bool(*x)),
        DataRef::DateTime(serial) => match time(serial, is_1904) {
            Some(value) => exact(value),
            None => Cell::new(Kind::Error, format!("the date with serial number {}", serial.as_f64())),
        },
        DataRef::Error(error) => Cell::new(Kind::Error, error.to_string()),
    }
}

/// Excel counts days in a float, which is good to the millisecond.
fn time(serial: &ExcelDateTime, is_1904: bool) -> Option<Value<'static>> {
    let millis = Some(serial.as_f64()).filter(|days| days.abs() < 2_958_466.0)? * MILLIS_A_DAY as f64;
    let millis = millis.round() as i64;
    let (days, rest) = (millis.div_euclid(MILLIS_A_DAY), millis.rem_euclid(MILLIS_A_DAY));
    let days = match days {
        _ if serial.is_duration() || days == 0 => return Some(Value::Time(millis.checked_mul(1_000_000)?)),
        _ if is_1904 => days - 24_107,
        // Excel has a 29 February 1900, which never was.
        60 => return None,
        1..60 => days - 25_568,
        _ => days - 25_569,
    };
    let moment = Moment::from_micros((days * MILLIS_A_DAY + rest) * 1000);
    Some(if rest == 0 { Value::Date(days as i32) } else { Value::Timestamp(moment) })
}
