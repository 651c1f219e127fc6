//! Fits a whole array to a column, and names the rows that do not fit.

use arrow::array::{Array, ArrayRef, AsArray};

use super::{Batch, Builder, Column, Fault, Misfit, Value, convert};
use crate::Result;

/// Adds column `position` of `from` to `into`, as values of `column`.
///
/// A value that the source could not read as its own type gets a second chance from its text,
/// because the target's type may be the wider one.
pub fn fit(from: &Batch, position: usize, column: &Column, rounding: bool, into: &mut Batch) -> Result<()> {
    let (array, ty, values) = (&from.arrays[position], from.types[position], from.column(position));
    let mut unread = from.faults.iter().filter(|fault| fault.column == position).peekable();
    let check = |value: Value<'_>| match value {
        Value::Null if column.nullable => Ok(()),
        Value::Null => Err(Misfit::Null),
        Value::Text(text) if column.refuses_nul && text.contains('\0') => Err(Misfit::Unsupported("a NUL character")),
        _ => column.check.map_or(Ok(()), |check| check(column, value)),
    };

    let is_padded = matches!(column.ty, super::Type::Text { padded: true, .. });
    let same_values = ty == column.ty || column.ty.holds(ty) && !is_padded;
    let is_ready = same_values
        && array.data_type() == &column.ty.arrow()
        && unread.peek().is_none()
        && (column.nullable || array.null_count() == 0)
        && !(column.refuses_nul && holds_nul(array))
        && (column.check.is_none() || (0..from.len).all(|row| check(values.get(row)).is_ok()));
    if is_ready {
        into.push(column.ty, array.clone());
        return Ok(());
    }

    let mut builder = Builder::new(column.ty, from.len);
    let mut scratch = String::new();
    for row in 0..from.len {
        let value = match unread.next_if(|fault| fault.row == row) {
            Some(Fault { value: Some(text), misfit, .. }) if !matches!(misfit, Misfit::Failed(_)) => Value::Text(text),
            Some(fault) => {
                builder.push(Value::Null);
                into.faults.push(Fault { column: into.arrays.len(), ..fault.clone() });
                continue;
            }
            None => values.get(row),
        };
        let converted = convert(value, column.ty, rounding, &mut scratch);
        let converted = converted.map(|value| column.round.filter(|_| rounding).map_or(value, |round| round(value)));
        match converted.and_then(|fitted| check(fitted).map(|()| fitted)) {
            Ok(fitted) => builder.push(fitted),
            Err(misfit) => {
                builder.push(Value::Null);
                let value = (!value.is_null()).then(|| value.to_string());
                into.faults.push(Fault { row, column: into.arrays.len(), value, misfit });
            }
        }
    }
    into.push(column.ty, builder.finish()?);
    Ok(())
}

fn holds_nul(array: &ArrayRef) -> bool {
    array.as_string_opt::<i32>().is_some_and(|text| memchr::memchr(0, text.value_data()).is_some())
}
