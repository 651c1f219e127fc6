//! Reads and maps rows into Arrow, with no target.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, RecordBatchOptions};
use arrow::datatypes::{DataType, Decimal128Type, Field, Schema, SchemaRef, TimeUnit, TimestampNanosecondType};

use crate::connectors::Access;
use crate::expr::{Clock, Expression};
use crate::layout::outputs;
use crate::source::{Source, SqlSource, settle_dates};
use crate::types::{Batch, Column, Misfit, Type, Value, fit};
use crate::{Connection, Control, Error, ErrorKind, Result, Row, Settings};

impl Connection {
    /// Reads up to `most` rows of what `settings` name with `table` or `query`, `where` and `columns`.
    ///
    /// Values are exact, or the call fails. A decimal too wide for Arrow is text, in a field whose
    /// metadata has the key `decimal`.
    pub fn extract(
        &self,
        settings: &Row,
        most: Option<usize>,
        control: &Control,
    ) -> Result<(SchemaRef, Vec<RecordBatch>)> {
        let (mut problems, clock) = (Vec::new(), Clock { now: jiff::Timestamp::now(), zone: jiff::tz::TimeZone::UTC });
        let settings = Settings::read(settings, &mut problems);
        let mut source: Box<dyn Source> = if self.is_flat() {
            Box::new(crate::inspect::open_flat(self, &settings, &mut problems)?)
        } else {
            Box::new(SqlSource::open(self.open(Access::Source)?, "", &settings, &mut problems)?)
        };
        let interrupt = source.sql().map(|sql| sql.database.interrupt());
        interrupt.iter().for_each(|interrupt| control.watch(interrupt));
        let outputs = outputs::values(&settings, &clock, &mut *source, problems)?;
        let expressions = || outputs.iter().map(|(expression, _)| expression);
        let reads = Expression::reads(expressions());

        let mut batches = Vec::new();
        source.begin()?;
        settle_dates(&mut *source, expressions(), &settings)?;
        let read = source.read_first(&reads, most.unwrap_or(usize::MAX), &mut |rows| {
            let mut mapped = Batch::empty(rows.len);
            for (expression, column) in &outputs {
                fit(&expression.evaluate(&rows, &reads)?, 0, &plain(column), false, &mut mapped)?;
            }
            if let Some(fault) = mapped.faults.first() {
                let (name, value) =
                    (&outputs[fault.column].1.name, Value::Text(fault.value.as_deref().unwrap_or_default()).shown());
                let error = Error::new(ErrorKind::BadRow, format!("{name} has a value that cannot be read exactly"))
                    .note("value", value);
                return Err(if let Misfit::Failed(reason) = &fault.misfit {
                    error.note("cause", reason)
                } else {
                    error
                });
            }
            batches.push(mapped);
            control.check()
        });
        control.check().and(read)?;
        export(&outputs.into_iter().map(|(_, column)| column).collect::<Vec<_>>(), &batches)
    }
}

/// A column that takes what Arrow can hold as it is. Infinite dates and NaN decimals are our own convention.
fn plain(column: &Column) -> Column {
    let is_plain = |_: &Column, value: Value<'_>| if value.is_finite() { Ok(()) } else { Err(Misfit::OutOfRange) };
    let has_extremes = column.ty.is_dated() || column.ty.is_narrow_decimal();
    Column { check: has_extremes.then_some(is_plain), ..Column::of(&column.name, column.ty) }
}

fn export(columns: &[Column], batches: &[Batch]) -> Result<(SchemaRef, Vec<RecordBatch>)> {
    let (mut fields, mut arrays) = (Vec::new(), vec![Vec::new(); batches.len()]);
    for (n, column) in columns.iter().enumerate() {
        let own: Vec<&ArrayRef> = batches.iter().map(|batch| &batch.arrays[n]).collect();
        let (arrow, own) = match column.ty {
            Type::Timestamp { digits: 7.., zoned } => {
                timestamps(&own, zoned).map_err(|error| error.context(&column.name))?
            }
            ty => (ty.arrow(), own.into_iter().cloned().collect()),
        };
        let is_decimal_text = column.ty.is_number() && arrow == DataType::Utf8;
        let metadata: std::collections::HashMap<_, _> =
            is_decimal_text.then(|| ("decimal".to_owned(), String::new())).into_iter().collect();
        fields.push(Field::new(&column.name, arrow, true).with_metadata(metadata));
        arrays.iter_mut().zip(own).for_each(|(batch, array)| batch.push(array));
    }
    let schema = Arc::new(Schema::new(fields));
    let whole = |(arrays, batch): (_, &Batch)| {
        RecordBatch::try_new_with_options(
            schema.clone(),
            arrays,
            &RecordBatchOptions::new().with_row_count(Some(batch.len)),
        )
    };
    let batches = arrays.into_iter().zip(batches).map(whole).collect::<Result<_, _>>()?;
    Ok((schema, batches))
}

/// Wide counts of nanoseconds as Arrow's timestamps: in microseconds, which reach further, unless that loses a digit.
fn timestamps(arrays: &[&ArrayRef], zoned: bool) -> Result<(DataType, Vec<ArrayRef>)> {
    let nanos = || arrays.iter().map(|array| array.as_primitive::<Decimal128Type>());
    let is_fine = nanos().flatten().flatten().any(|nanos| nanos % 1000 != 0);
    let (unit, divisor) = if is_fine { (TimeUnit::Nanosecond, 1) } else { (TimeUnit::Microsecond, 1000) };
    let arrow = DataType::Timestamp(unit, zoned.then(|| "UTC".into()));
    let convert = |nanos: &arrow::array::Decimal128Array| {
        let counts = nanos.try_unary::<_, TimestampNanosecondType, _>(|nanos| i64::try_from(nanos / divisor));
        let counts =
            counts.map_err(|_| Error::new(ErrorKind::BadRow, "Arrow holds nanoseconds only from 1677 to 2262"))?;
        Ok(arrow::array::make_array(
            arrow::array::Array::into_data(counts).into_builder().data_type(arrow.clone()).build()?,
        ))
    };
    Ok((arrow.clone(), nanos().map(convert).collect::<Result<_>>()?))
}
