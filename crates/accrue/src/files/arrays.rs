//! Arrow arrays that others made, as values of our types: Parquet's, a data frame's, a driver's.

use std::fmt::Write;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{DataType, Field, Int64Type, TimeUnit, TimestampMicrosecondType};
use arrow::util::display::{ArrayFormatter, FormatOptions};

use crate::Result;
use crate::expr::{self, cast};
use crate::types::time::Moment;
use crate::types::{Batch, BatchBuilder, Column, Misfit, Type, Value, Values};

/// The column for an Arrow field. Lists, structs and maps are JSON text.
pub fn column_of(field: &Field) -> Column {
    let ty = match field.data_type() {
        DataType::FixedSizeBinary(16) if field.extension_type_name() == Some("arrow.uuid") => Type::Uuid,
        other => type_of(other),
    };
    super::column(field.name(), ty)
}

fn type_of(arrow: &DataType) -> Type {
    match arrow {
        DataType::Dictionary(_, values) => type_of(values),
        DataType::RunEndEncoded(_, values) => type_of(values.data_type()),
        DataType::Float16 => Type::Float32,
        DataType::Decimal256(precision, scale @ 0..) => {
            Type::Decimal { precision: (*precision).into(), scale: (*scale).into() }
        }
        DataType::Date64 => Type::Date,
        DataType::Time32(_) | DataType::Time64(TimeUnit::Microsecond) => Type::Time { digits: 6 },
        other => expr::type_of(other).unwrap_or(Type::TEXT),
    }
}

/// Some rows as a batch. `types` are what [`column_of`] gives for their fields.
pub fn batch_of(rows: &RecordBatch, types: impl IntoIterator<Item = Type>) -> Result<Batch> {
    let mut batch = Batch::empty(rows.num_rows());
    for (array, ty) in rows.columns().iter().zip(types) {
        batch.append(import(array, ty)?);
    }
    Ok(batch)
}

/// An array as a batch of one column.
fn import(array: &ArrayRef, ty: Type) -> Result<Batch> {
    let ready: ArrayRef = match array.data_type() {
        same if *same == ty.arrow() && !ty.is_dated() || *same == DataType::Date32 => array.clone(),
        DataType::Dictionary(_, values) => return import(&cast(array, values)?, ty),
        DataType::RunEndEncoded(_, values) => return import(&cast(array, values.data_type())?, ty),
        // Arrow's cast would move a clock reading from one zone to another.
        DataType::Timestamp(TimeUnit::Microsecond, _) => {
            Arc::new(array.as_primitive::<TimestampMicrosecondType>().clone().with_data_type(ty.arrow()))
        }
        DataType::Timestamp(TimeUnit::Nanosecond, _) => cast(&cast(array, &DataType::Int64)?, &ty.arrow())?,
        DataType::Timestamp(TimeUnit::Second, _) => return from_ticks(array, 1_000_000, ty),
        DataType::Timestamp(TimeUnit::Millisecond, _) | DataType::Date64 => return from_ticks(array, 1000, ty),
        nested if nested.is_nested() => {
            let json = Json::of(array)?;
            let text = |row| {
                let mut text = String::new();
                json.write(row, &mut text);
                text
            };
            Arc::new((0..array.len()).map(|row| array.is_valid(row).then(|| text(row))).collect::<StringArray>())
        }
        _ if ty == Type::Uuid || ty.is_number() && ty.arrow() == DataType::Utf8 => return from_text(array, ty),
        _ => cast(array, &ty.arrow())?,
    };
    Ok(Batch { len: ready.len(), types: vec![ty], arrays: vec![ready], faults: Vec::new() })
}

/// Times that count in units of so many microseconds.
fn from_ticks(array: &ArrayRef, unit: i64, ty: Type) -> Result<Batch> {
    let mut batch = BatchBuilder::new([ty]);
    for ticks in cast(array, &DataType::Int64)?.as_primitive::<Int64Type>() {
        match ticks.map(|ticks| ticks.checked_mul(unit)) {
            None => batch.push(0, Value::Null),
            Some(Some(micros)) => batch.convert(0, Value::Timestamp(Moment::from_micros(micros))),
            Some(None) => batch.fault(0, None, Misfit::OutOfRange),
        }
        batch.end_row(0);
    }
    batch.take()
}

/// Values that we hold as text of one spelling.
fn from_text(array: &ArrayRef, ty: Type) -> Result<Batch> {
    let (texts, mut batch) = (ArrayFormatter::try_new(array, &FormatOptions::new())?, BatchBuilder::new([ty]));
    for row in 0..array.len() {
        let text = array.is_valid(row).then(|| texts.value(row).try_to_string()).transpose()?;
        batch.convert(0, text.as_deref().map_or(Value::Null, Value::Text));
        batch.end_row(0);
    }
    batch.take()
}

/// A nested array, ready to have each row written as JSON.
struct Json {
    nulls: Option<NullBuffer>,
    node: Node,
}

enum Node {
    Plain(Batch),
    List(Vec<usize>, Box<Json>),
    Object(Vec<(String, Json)>),
    /// Where each row's entries start, their keys and their values.
    Map(Vec<usize>, Box<[Json; 2]>),
}

impl Json {
    fn of(array: &ArrayRef) -> Result<Self> {
        let node = match array.data_type() {
            DataType::Dictionary(_, values) => return Self::of(&cast(array, values)?),
            DataType::List(item)
            | DataType::LargeList(item)
            | DataType::FixedSizeList(item, _)
            | DataType::ListView(item)
            | DataType::LargeListView(item) => {
                let lists = cast(array, &DataType::LargeList(item.clone()))?;
                let lists = lists.as_list::<i64>();
                let (starts, used) = rebased(lists.offsets().iter().map(|&start| start as usize), lists.values());
                Node::List(starts, Box::new(Self::of(&used)?))
            }
            DataType::Struct(fields) => {
                let members = fields.iter().zip(array.as_struct().columns());
                Node::Object(
                    members
                        .map(|(field, array)| Ok((quoted(field.name()), Self::of(array)?)))
                        .collect::<Result<_>>()?,
                )
            }
            DataType::Map(..) => {
                let maps = array.as_map();
                let [(starts, keys), (_, values)] = [maps.keys(), maps.values()]
                    .map(|entries| rebased(maps.offsets().iter().map(|&start| start as usize), entries));
                Node::Map(starts, Box::new([Self::of(&keys)?, Self::of(&values)?]))
            }
            DataType::Union(..) => Node::Plain(from_text(array, Type::TEXT)?),
            other => Node::Plain(import(array, type_of(other))?),
        };
        match &node {
            Node::Plain(batch) if !batch.faults.is_empty() => {
                Err(crate::Error::failed("a date inside a list or a struct is out of range"))
            }
            _ => Ok(Self { nulls: array.logical_nulls(), node }),
        }
    }

    fn write(&self, row: usize, out: &mut String) {
        let mut enclose =
            |[open, close]: [char; 2], items: std::ops::Range<usize>, item: &dyn Fn(usize, &mut String)| {
                out.push(open);
                for n in items.clone() {
                    out.extend((n > items.start).then_some(','));
                    item(n, out);
                }
                out.push(close);
            };
        match &self.node {
            _ if self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) => out.push_str("null"),
            Node::List(starts, items) => {
                enclose(['[', ']'], starts[row]..starts[row + 1], &|n, out| items.write(n, out))
            }
            Node::Object(members) => enclose(['{', '}'], 0..members.len(), &|n, out| {
                out.extend([&members[n].0, ":"]);
                members[n].1.write(row, out);
            }),
            Node::Map(starts, entries) => enclose(['{', '}'], starts[row]..starts[row + 1], &|n, out| {
                let mut key = String::new();
                entries[0].write(n, &mut key);
                out.extend([&if key.starts_with('"') { key } else { quoted(&key) }, ":"]);
                entries[1].write(n, out);
            }),
            Node::Plain(batch) => {
                let _ = match Values::new(&batch.arrays[0], batch.types[0]).get(row) {
                    value @ (Value::Decimal(..) | Value::Numeric(_)) if value.is_finite() => write!(out, "{value}"),
                    value => write!(out, "{}", value.to_json()),
                };
            }
        }
    }
}

/// The part of `items` that offsets reach, and the offsets within it. A slice of a list keeps all its items.
fn rebased(offsets: impl Iterator<Item = usize>, items: &ArrayRef) -> (Vec<usize>, ArrayRef) {
    let offsets: Vec<usize> = offsets.collect();
    let (first, end) = (offsets[0], offsets[offsets.len() - 1]);
    (offsets.iter().map(|offset| offset - first).collect(), items.slice(first, end - first))
}

fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

#[cfg(test)]
mod tests {
    use arrow::array::{
        Date64Array, Decimal128Array, Decimal256Array, DictionaryArray, DurationSecondArray, Int64Builder,
        LargeStringArray, ListArray, MapBuilder, NullArray, StringBuilder, StringViewArray, StructArray,
        TimestampNanosecondArray, TimestampSecondArray, UInt64Array,
    };
    use arrow::datatypes::{Int8Type, i256};

    use super::*;

    #[track_caller]
    fn check(array: impl Array + 'static, expected: &[&str]) {
        let (ty, array) = (type_of(array.data_type()), Arc::new(array) as ArrayRef);
        let batch = import(&array, ty).unwrap();
        assert_eq!(batch.arrays[0].data_type(), &ty.arrow());
        let text = |row| match batch.faults.iter().find(|fault| fault.row == row) {
            Some(_) => "fault".to_owned(),
            None => batch.column(0).get(row).to_string(),
        };
        assert_eq!((0..batch.len).map(text).collect::<Vec<_>>(), expected);
    }

    #[test]
    fn plain_values_stay_exact() {
        check(UInt64Array::from(vec![Some(u64::MAX), None]), &["18446744073709551615", "NULL"]);
        check(DictionaryArray::<Int8Type>::from_iter([Some("a"), None, Some("")]), &["a", "NULL", ""]);
        check(StringViewArray::from(vec!["longer than twelve bytes"]), &["longer than twelve bytes"]);
        check(LargeStringArray::from(vec!["東京"]), &["東京"]);
        check(NullArray::new(1), &["NULL"]);
        check(Decimal128Array::from(vec![12, 0]).with_precision_and_scale(5, -2).unwrap(), &["1200", "0"]);
        let wide = Decimal256Array::from(vec![i256::from_i128(i128::MAX)]).with_precision_and_scale(50, 2).unwrap();
        check(wide, &["1701411834604692317316873037158841057.27"]);
        check(DurationSecondArray::from(vec![90]), &["PT90S"]);
    }

    #[test]
    fn times_keep_their_instant_and_every_digit() {
        let zoned = TimestampNanosecondArray::from(vec![-1]).with_timezone("America/Tegucigalpa");
        check(zoned, &["1969-12-31 23:59:59.999999999+00:00"]);
        check(TimestampSecondArray::from(vec![86_400, i64::MAX / 2]), &["1970-01-02 00:00:00", "fault"]);
        check(Date64Array::from(vec![86_400_000, 1]), &["1970-01-02", "fault"]);
    }

    #[test]
    fn nested_values_are_json() {
        let lists = [Some(vec![Some(7)]), Some(vec![Some(i64::MAX), None]), None];
        let lists = ListArray::from_iter_primitive::<Int64Type, _, _>(lists);
        check(lists.slice(1, 2), &["[9223372036854775807,null]", "NULL"]);
        let mut maps = MapBuilder::new(None, Int64Builder::new(), StringBuilder::new());
        maps.keys().append_value(1);
        maps.values().append_value("a\"b");
        maps.append(true).unwrap();
        let members: Vec<(&str, ArrayRef)> = vec![("m", Arc::new(maps.finish())), ("l", Arc::new(lists.slice(0, 1)))];
        check(StructArray::try_from(members).unwrap(), &[r#"{"m":{"1":"a\"b"},"l":[7]}"#]);
    }
}
