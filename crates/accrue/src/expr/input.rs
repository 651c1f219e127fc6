//! Presents a source column to DataFusion, which has no unbounded decimal, NaN decimal or infinite date.

use std::sync::{Arc, OnceLock};

use arrow::array::{ArrayRef, AsArray, StringArray};
use arrow::datatypes::{DataType, Decimal128Type, TimeUnit, TimestampMicrosecondType};

use super::cast;
use crate::Result;
use crate::types::spelling::dates::DateFormat;
use crate::types::{Batch, Column, Fault, Misfit, Type, Value, fit};

/// Unbounded decimals are computed with this many digits, which leaves room for two multiplications.
const UNBOUNDED: Type = Type::Decimal { precision: 58, scale: 20 };

/// What an expression wants of a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum View {
    /// The value itself.
    Exact,
    /// Its text, which every value has.
    Text,
    /// Its day or hour, for which digits past the microsecond do not matter.
    Calendar,
}

/// One column of the batch on which a formula is evaluated.
#[derive(Clone, Debug, PartialEq)]
pub struct Input {
    pub column: usize,
    pub arrow: DataType,
    ty: Type,
    view: View,
    /// Under `try_cast`, a value that cannot be read is NULL.
    lenient: bool,
    /// For text that is taken as dates, how its column writes them, once that is known.
    pub dates: Option<OnceLock<DateFormat>>,
}

impl Input {
    pub fn new(column: usize, ty: Type, view: View, lenient: bool, zone: &str) -> Self {
        let ty = match ty {
            Type::Bytes => ty,
            _ if view == View::Text => Type::TEXT,
            Type::Float32 => Type::Float64,
            Type::Decimal { precision: ..=76, scale: 0..=38 } => ty,
            Type::Decimal { .. } | Type::Numeric => UNBOUNDED,
            Type::Timestamp { zoned, .. } => Type::Timestamp { digits: 6, zoned },
            _ => ty,
        };
        let arrow = match ty {
            Type::Decimal { precision, scale } if !ty.is_narrow_decimal() => {
                DataType::Decimal256(precision.max(scale as u16) as u8, scale as i8)
            }
            Type::Timestamp { zoned: true, .. } => DataType::Timestamp(TimeUnit::Microsecond, Some(zone.into())),
            _ => ty.arrow(),
        };
        Self { column, arrow, ty, view, lenient, dates: (view == View::Calendar && ty.is_text()).then(OnceLock::new) }
    }

    /// Column `position` of `rows` as DataFusion takes it. Values that it cannot take go to `faults`.
    pub fn read(&self, rows: &Batch, position: usize, faults: &mut Vec<Fault>) -> Result<ArrayRef> {
        let mut from = rows.project(&[position]);
        if let (View::Calendar, Type::Timestamp { digits: 7.., .. }) = (self.view, from.types[0]) {
            let nanos = from.arrays[0].as_primitive::<Decimal128Type>();
            let micros = nanos.unary::<_, TimestampMicrosecondType>(|nanos| nanos.div_euclid(1000) as i64);
            (from.types[0], from.arrays[0]) = (self.ty, Arc::new(micros.with_data_type(self.ty.arrow())));
        }
        let mut column = Column::of("", if self.dates.is_some() { Type::TEXT } else { self.ty });
        if let Some(format) = self.dates.as_ref().and_then(OnceLock::get) {
            let texts = from.arrays[0].as_string::<i32>().iter();
            from.arrays[0] = Arc::new(texts.map(|text| text.map(|text| format.to_iso(text))).collect::<StringArray>());
            from.types[0] = Type::TEXT;
        }
        if self.ty.is_dated() || matches!(self.ty, Type::Decimal { .. }) {
            column.check = Some(is_finite);
        }
        let mut fitted = Batch::empty(rows.len);
        fit(&from, 0, &column, false, &mut fitted)?;
        if !self.lenient {
            faults.extend(fitted.faults.into_iter().map(explain));
        }
        Ok(cast(&fitted.arrays[0], &self.arrow)?)
    }
}

fn is_finite(_: &Column, value: Value<'_>) -> Result<(), Misfit> {
    if value.is_finite() { Ok(()) } else { Err(Misfit::Unsupported("NaN or infinity")) }
}

fn explain(fault: Fault) -> Fault {
    let reason = match fault.misfit {
        Misfit::Failed(reason) => reason,
        Misfit::IsNot(noun) => format!("the source's value is not {noun}"),
        Misfit::Unsupported(what) => format!("an expression cannot compute with {what}"),
        _ => "the value has more digits than an expression can compute with".to_owned(),
    };
    Fault { misfit: Misfit::Failed(reason), ..fault }
}
