//! CSV and Parquet as targets. A file is written with no name, and takes the old one's place only when it is whole.

use std::fmt::Write as _;
use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};
use std::path::Path;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef, TimeUnit};
use flate2::write::GzEncoder;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use super::{Format, Options, is_zipped, name, seen};
use crate::expr::cast;
use crate::types::spelling::numbers::{MARKS, Number};
use crate::types::{Batch, Column, Misfit, Type, Value};
use crate::{Error, Result};

/// A row group ends at this size in memory.
const GROUP_BYTES: usize = 32 << 20;

/// What a draft's name starts with, for the moment that it has one.
const DRAFT: &str = ".accrue-draft-";

/// The next contents of a file.
pub struct Draft<'a> {
    path: &'a Path,
    file: File,
    writer: Writer,
    /// What the rows that are added must [fit](crate::types::fit).
    pub columns: Vec<Column>,
    /// How many values were kept from becoming formulas.
    pub guarded: u64,
}

enum Writer {
    Csv(Csv),
    Parquet(Box<ArrowWriter<File>>, SchemaRef),
    Closed,
}

struct Csv {
    out: Box<dyn Write>,
    delimiter: char,
    mark: char,
    allows_formulas: bool,
}

fn unwritable(path: &Path, reason: impl std::fmt::Display) -> Error {
    Error::failed(format!("cannot write {}: {reason}", name(path)))
}

impl<'a> Draft<'a> {
    pub fn new(path: &'a Path, given: &[Column], options: &Options, settings: &crate::Settings) -> Result<Self> {
        let failed = |error: io::Error| unwritable(path, error);
        let file = tempfile::tempfile().map_err(failed)?;
        let (format, handle) = (Format::of(path), file.try_clone().map_err(failed)?);
        let mut draft = Self { path, file, writer: Writer::Closed, columns: Vec::new(), guarded: 0 };
        if format == Format::Parquet {
            draft.columns = given.iter().map(|given| parquet_column(given, settings.allow_rounding)).collect();
            let schema = Arc::new(Schema::new(draft.columns.iter().map(parquet_field).collect::<Vec<_>>()));
            // A dictionary takes 72 KB before its first value.
            let properties = WriterProperties::builder().set_dictionary_enabled(given.len() <= 1000);
            // One that outgrows the cache costs more than it saves.
            let properties = properties.set_dictionary_page_size_limit(256 << 10);
            let properties = properties.set_compression(Compression::SNAPPY).build();
            let writer = ArrowWriter::try_new(handle, schema.clone(), Some(properties));
            draft.writer = Writer::Parquet(Box::new(writer.map_err(|error| unwritable(path, error))?), schema);
            return Ok(draft);
        }
        draft.columns = given.iter().map(|given| super::column(&given.name, given.ty)).collect();
        let out: Box<dyn Write> = if is_zipped(path) {
            Box::new(GzEncoder::new(handle, flate2::Compression::fast()))
        } else {
            Box::new(handle)
        };
        let mut csv = Csv {
            out: Box::new(BufWriter::with_capacity(256 << 10, out)),
            delimiter: options.delimiter.map_or(if format == Format::Tsv { '\t' } else { ',' }, char::from),
            mark: MARKS[options.decimal.unwrap_or(0)],
            allows_formulas: settings.allow_formulas,
        };
        let mut header = String::from(if options.is_marked { "\u{feff}" } else { "" });
        draft.guarded = csv.line(given.iter().map(|column| Value::Text(&column.name)), &mut header);
        csv.out.write_all(header.as_bytes()).map_err(failed)?;
        draft.writer = Writer::Csv(csv);
        Ok(draft)
    }

    pub fn add(&mut self, rows: &Batch) -> Result<()> {
        match &mut self.writer {
            Writer::Csv(csv) => {
                let (columns, mut text) = (rows.columns(), String::new());
                for row in 0..rows.len {
                    self.guarded += csv.line(columns.iter().map(|column| column.get(row)), &mut text);
                }
                csv.out.write_all(text.as_bytes()).map_err(|error| unwritable(self.path, error))
            }
            Writer::Parquet(writer, schema) => {
                let arrays = rows.arrays.iter().zip(schema.fields()).map(|(array, field)| match field.data_type() {
                    nanos @ DataType::Timestamp(TimeUnit::Nanosecond, _) => {
                        cast(&cast(array, &DataType::Int64)?, nanos)
                    }
                    _ => Ok(array.clone()),
                });
                let rows = RecordBatch::try_new(schema.clone(), arrays.collect::<Result<_, _>>()?)?;
                let written = writer
                    .write(&rows)
                    .and_then(|()| if writer.memory_size() > GROUP_BYTES { writer.flush() } else { Ok(()) });
                written.map_err(|error| unwritable(self.path, error))
            }
            Writer::Closed => unreachable!("rows are added before the draft is closed"),
        }
    }

    /// Ends the draft, and says whether the file is the same already.
    pub fn close(&mut self) -> Result<bool> {
        let closed = match std::mem::replace(&mut self.writer, Writer::Closed) {
            Writer::Csv(mut csv) => csv.out.flush(),
            Writer::Parquet(writer, _) => writer.close().map(drop).map_err(io::Error::other),
            Writer::Closed => Ok(()),
        };
        let hash = closed.and_then(|()| self.file.rewind()).and_then(|()| seen::hash(&self.file));
        let hash = hash.map_err(|error| unwritable(self.path, error))?;
        Ok(File::open(self.path).and_then(seen::hash).is_ok_and(|old| old == hash))
    }

    /// Puts the draft in the file's place, with the file's permissions, in one rename.
    pub fn publish(mut self) -> Result<()> {
        let path = self.path.canonicalize().unwrap_or_else(|_| self.path.to_owned());
        let mut publish = || -> io::Result<()> {
            let folder = path.parent().unwrap_or(Path::new("."));
            std::fs::create_dir_all(folder)?;
            sweep(folder);
            let mut named = tempfile::Builder::new().prefix(DRAFT).make_in(folder, |path| File::create_new(path))?;
            // Where a file system has no locks, `sweep` gets none either.
            let _ = named.as_file().lock();
            if let Ok(old) = path.metadata() {
                named.as_file().set_permissions(old.permissions())?;
            }
            self.file.rewind()?;
            io::copy(&mut self.file, named.as_file_mut())?;
            named.as_file().sync_all()?;
            named.persist(&path).map(drop).map_err(|error| error.error)
        };
        publish().map_err(|error| unwritable(self.path, error))
    }
}

/// Removes the drafts that killed runs have left. A run locks its draft before it writes to it.
fn sweep(folder: &Path) {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    for draft in entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(DRAFT)) {
        let is_left = |file: File| file.metadata().is_ok_and(|about| about.len() > 0) && file.try_lock().is_ok();
        if File::open(draft.path()).is_ok_and(is_left) {
            let _ = std::fs::remove_file(draft.path());
        }
    }
}

impl Csv {
    /// Adds a line to `out`, and returns how many of its values were guarded. NULL is nothing, and empty text is `""`.
    fn line<'v>(&self, values: impl Iterator<Item = Value<'v>>, out: &mut String) -> u64 {
        let mut guarded = 0;
        for (n, value) in values.enumerate() {
            out.extend((n > 0).then_some(self.delimiter));
            let start = out.len();
            let _ = match value {
                Value::Null => continue,
                Value::Text(text) if !self.allows_formulas && is_formula(text) => {
                    guarded += 1;
                    write!(out, "'{text}")
                }
                Value::Float32(_) | Value::Float64(_) | Value::Decimal(..) | Value::Numeric(_) if self.mark != '.' => {
                    write!(out, "{}", value.to_string().replace('.', ","))
                }
                _ => write!(out, "{value}"),
            };
            // A spreadsheet may split at its own delimiter, and find a formula after it.
            if out.len() == start
                || out[start..].contains([self.delimiter, '"', '\n', '\r', ';', '\t'])
                || matches!(value, Value::Text(text) if text.contains(','))
            {
                let field = out.split_off(start);
                out.extend(["\"", &field.replace('"', "\"\""), "\""]);
            }
        }
        out.push('\n');
        guarded
    }
}

fn is_formula(text: &str) -> bool {
    text.starts_with(['\t', '\r'])
        || text.trim_start().starts_with(['=', '+', '-', '@']) && Number::read(text, 0).is_none()
}

fn parquet_column(given: &Column, rounding: bool) -> Column {
    let ty = match given.ty {
        // Nanoseconds reach only from 1677 to 2262, so they are used only where the source declares them.
        Type::Timestamp { digits: 7.., zoned } if rounding || given.respelled => Type::Timestamp { digits: 6, zoned },
        other => other,
    };
    let check = |column: &Column, value: Value<'_>| match (value, column.ty) {
        _ if !value.is_finite() => Err(Misfit::Unsupported("NaN or infinity")),
        (Value::Timestamp(at) | Value::Instant(at), Type::Timestamp { digits: 7.., .. }) => {
            i64::try_from(at.total_nanos()).map(drop).map_err(|_| Misfit::OutOfRange)
        }
        _ => Ok(()),
    };
    Column { check: (ty.is_dated() || ty.is_narrow_decimal()).then_some(check), ..super::column(&given.name, ty) }
}

fn parquet_field(column: &Column) -> Field {
    let arrow = match column.ty {
        Type::Timestamp { digits: 7.., zoned } => {
            DataType::Timestamp(TimeUnit::Nanosecond, zoned.then(|| "UTC".into()))
        }
        other => other.arrow(),
    };
    Field::new(&column.name, arrow, true)
}
