//! Mappings: SQL expressions over a source's columns, evaluated on batches by DataFusion.

mod functions;
mod input;
mod plan;
mod translate;

use std::sync::{Arc, OnceLock};

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch, RecordBatchOptions, StringArray};
use arrow::compute::{CastOptions, cast_with_options, concat, nullif};
use arrow::datatypes::{DataType, SchemaRef, TimeUnit};
use datafusion_physical_expr::PhysicalExpr;

use self::input::Input;
use crate::types::spelling::dates::DateFormat;
use crate::types::{Batch, Column, Fault, Misfit, Type, decimal, find_column};
use crate::{Problem, Result};

/// The time and place in which expressions are evaluated.
#[derive(Clone, Debug)]
pub struct Clock {
    pub now: jiff::Timestamp,
    pub zone: jiff::tz::TimeZone,
}

impl Clock {
    pub fn zone_name(&self) -> &str {
        self.zone.iana_name().unwrap_or("UTC")
    }
}

/// How one value is got from a source row.
#[derive(Clone)]
pub enum Expression {
    /// A source column as it is.
    Column(usize),
    Formula(Arc<Formula>),
    Null,
}

/// An expression that has been checked and compiled.
pub struct Formula {
    /// As it was written, and the columns that it was written for, for translating.
    logical: datafusion_expr::Expr,
    source: datafusion_common::DFSchema,
    inputs: Vec<Input>,
    schema: SchemaRef,
    physical: Arc<dyn PhysicalExpr>,
    ty: Type,
    /// Whether the result depends on the time or on chance.
    volatile: bool,
}

impl Expression {
    /// Checks `text` against the source's columns. Problems are reported against `setting`.
    pub fn parse(text: &str, columns: &[Column], clock: &Clock, setting: &str) -> Result<Self, Vec<Problem>> {
        // A bare name needs no quotes, even with spaces in it or when it is a keyword.
        match find_column(columns, text.trim()) {
            Some(column) => Ok(Self::Column(column)),
            None => plan::compile(text, columns, clock, setting),
        }
    }

    /// The source columns that the expression reads.
    pub fn columns(&self) -> Vec<usize> {
        match self {
            Self::Column(column) => vec![*column],
            Self::Formula(formula) => formula.inputs.iter().map(|input| input.column).collect(),
            Self::Null => Vec::new(),
        }
    }

    /// The text columns that it takes as dates, each with the place for its format.
    pub fn dates_in_text(&self) -> impl Iterator<Item = (usize, &OnceLock<DateFormat>)> {
        let inputs = if let Self::Formula(formula) = self { &formula.inputs[..] } else { &[] };
        inputs.iter().filter_map(|input| Some((input.column, input.dates.as_ref()?)))
    }

    /// The source columns to read for some expressions, in order.
    pub fn reads<'a>(expressions: impl IntoIterator<Item = &'a Self>) -> Vec<usize> {
        let mut reads: Vec<usize> = expressions.into_iter().flat_map(Self::columns).collect();
        reads.sort_unstable();
        reads.dedup();
        // Constants alone still need a row to stand in.
        reads.extend(reads.is_empty().then_some(0));
        reads
    }

    pub fn as_column(&self) -> Option<usize> {
        if let Self::Column(column) = self { Some(*column) } else { None }
    }

    /// What the results are like, as a column called `name`.
    pub fn describe(&self, name: &str, columns: &[Column]) -> Column {
        match self {
            Self::Column(column) => columns[*column].named(name),
            Self::Formula(formula) => Column::of(name, formula.ty),
            Self::Null => Column::of(name, Type::TEXT),
        }
    }

    pub fn is_volatile(&self) -> bool {
        matches!(self, Self::Formula(formula) if formula.volatile)
    }

    /// The results for `rows`, as a batch of one column. `rows` holds the source columns listed in `read`.
    pub fn evaluate(&self, rows: &Batch, read: &[usize]) -> Result<Batch> {
        let position = |column: usize| read.iter().position(|&c| c == column).expect("the column was read");
        match self {
            Self::Column(column) => Ok(rows.project(&[position(*column)])),
            Self::Formula(formula) => formula.evaluate(rows, position),
            Self::Null => {
                let mut nulls = Batch::empty(rows.len);
                nulls.push(Type::TEXT, Arc::new(StringArray::new_null(rows.len)));
                Ok(nulls)
            }
        }
    }
}

impl Formula {
    fn evaluate(&self, rows: &Batch, position: impl Fn(usize) -> usize) -> Result<Batch> {
        let mut faults = Vec::new();
        let arrays = self.inputs.iter().map(|input| input.read(rows, position(input.column), &mut faults));
        let options = RecordBatchOptions::new().with_row_count(Some(rows.len));
        let inputs = RecordBatch::try_new_with_options(self.schema.clone(), arrays.collect::<Result<_>>()?, &options)?;

        let (mut parts, mut failures) = (Vec::new(), Vec::new());
        self.bisect(&inputs, 0, &mut parts, &mut failures);
        for (row, reason) in failures {
            let first = self.inputs.first().map(|input| rows.column(position(input.column)).get(row).to_string());
            faults.push(Fault { row, column: 0, value: first, misfit: Misfit::Failed(reason) });
        }
        let mut array = match &parts[..] {
            [whole] => ArrayRef::clone(whole),
            _ => concat(&parts.iter().map(AsRef::as_ref).collect::<Vec<_>>())?,
        };
        if !faults.is_empty() {
            faults.sort_by_key(|fault| fault.row);
            faults.dedup_by_key(|fault| fault.row);
            let mut failed = vec![false; rows.len];
            faults.iter().for_each(|fault| failed[fault.row] = true);
            array = nullif(&array, &BooleanArray::from(failed))?;
        }
        Ok(Batch { len: rows.len, types: vec![self.ty], arrays: vec![array], faults })
    }

    /// DataFusion's errors name no row, so rows that fail are found by halving.
    fn bisect(&self, rows: &RecordBatch, first: usize, parts: &mut Vec<ArrayRef>, failures: &mut Vec<(usize, String)>) {
        let len = rows.num_rows();
        let result = self.physical.evaluate(rows).and_then(|result| result.into_array(len));
        match result.and_then(|array| Ok(self.normalise(&array)?)) {
            Ok(array) => parts.push(array),
            Err(error) if len <= 1 => {
                parts.push(arrow::array::new_null_array(&self.ty.arrow(), len));
                failures.extend((len == 1).then(|| (first, plan::reason(&error))));
            }
            Err(_) => {
                self.bisect(&rows.slice(0, len / 2), first, parts, failures);
                self.bisect(&rows.slice(len / 2, len - len / 2), first + len / 2, parts, failures);
            }
        }
    }

    /// DataFusion's result, held as the formula's [`Type`] is.
    fn normalise(&self, array: &ArrayRef) -> Result<ArrayRef, arrow::error::ArrowError> {
        let array = match array.data_type() {
            DataType::Timestamp(TimeUnit::Nanosecond, _) => cast(array, &DataType::Int64)?,
            _ => array.clone(),
        };
        let array = cast(&array, &self.ty.arrow())?;
        if self.ty != Type::Numeric {
            return Ok(array);
        }
        let trimmed = array.as_string::<i32>().iter().map(|number| number.map(decimal::trim_zeros));
        Ok(Arc::new(trimmed.collect::<StringArray>()))
    }
}

/// Arrow's cast, made to fail where by default it gives NULL.
pub fn cast(array: &dyn Array, to: &DataType) -> Result<ArrayRef, arrow::error::ArrowError> {
    cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() })
}

/// The type for what DataFusion returns, if a database can store it.
pub fn type_of(arrow: &DataType) -> Option<Type> {
    Some(match arrow {
        DataType::Boolean => Type::Bool,
        DataType::Int8 | DataType::Int16 | DataType::UInt8 => Type::INT16,
        DataType::Int32 | DataType::UInt16 => Type::INT32,
        DataType::Int64 | DataType::UInt32 => Type::INT64,
        DataType::UInt64 => Type::Decimal { precision: 20, scale: 0 },
        DataType::Float32 => Type::Float32,
        DataType::Float64 => Type::Float64,
        DataType::Decimal32(precision, scale @ 0..)
        | DataType::Decimal64(precision, scale @ 0..)
        | DataType::Decimal128(precision, scale @ 0..) => {
            Type::Decimal { precision: (*precision).into(), scale: (*scale).into() }
        }
        DataType::Decimal128(..) | DataType::Decimal256(..) => Type::Numeric,
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View | DataType::Null => Type::TEXT,
        DataType::Binary | DataType::LargeBinary | DataType::BinaryView | DataType::FixedSizeBinary(_) => Type::Bytes,
        DataType::Date32 => Type::Date,
        DataType::Time32(_) | DataType::Time64(_) => Type::Time { digits: 9 },
        DataType::Timestamp(unit, zone) => {
            Type::Timestamp { digits: if *unit == TimeUnit::Nanosecond { 9 } else { 6 }, zoned: zone.is_some() }
        }
        DataType::Duration(_) | DataType::Interval(_) => Type::TEXT,
        DataType::Dictionary(_, values) => type_of(values)?,
        _ => return None,
    })
}
