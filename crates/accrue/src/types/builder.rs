//! Gathers values of one type into an Arrow array.

use std::sync::Arc;

use arrow::array::{
    ArrayData, ArrayRef, BinaryArray, BooleanBufferBuilder, NullBufferBuilder, StringArray, make_array,
};
use arrow::buffer::{Buffer, OffsetBuffer};
use arrow::datatypes::DataType;

use super::{Type, Value, decimal};
use crate::Result;

/// Gathers values of one [`Type`] into an array.
pub struct Builder {
    ty: Type,
    nulls: NullBufferBuilder,
    store: Store,
}

enum Store {
    Bits(BooleanBufferBuilder),
    Four(Vec<i32>),
    Eight(Vec<i64>),
    Sixteen(Vec<i128>),
    Varying { ends: Vec<i32>, bytes: Vec<u8> },
}

impl Builder {
    pub fn new(ty: Type, rows: usize) -> Self {
        let arrow = ty.arrow();
        let store = match arrow.primitive_width() {
            Some(4) => Store::Four(Vec::with_capacity(rows)),
            Some(8) => Store::Eight(Vec::with_capacity(rows)),
            Some(_) => Store::Sixteen(Vec::with_capacity(rows)),
            None if arrow == DataType::Boolean => Store::Bits(BooleanBufferBuilder::new(rows)),
            None => {
                let mut ends = Vec::with_capacity(rows + 1);
                ends.push(0);
                Store::Varying { ends, bytes: Vec::with_capacity(rows * 8) }
            }
        };
        Self { ty, nulls: NullBufferBuilder::new(rows), store }
    }

    pub fn ty(&self) -> Type {
        self.ty
    }

    /// Adds a value that is of the builder's type already, as [`convert`](super::convert) returns it.
    /// Text may be given as bytes, which `finish` checks all at once.
    #[inline(always)]
    pub fn push(&mut self, value: Value<'_>) {
        self.nulls.append(!value.is_null());
        match (&mut self.store, value) {
            (Store::Eight(values), Value::Int(x) | Value::Time(x)) => values.push(x),
            (Store::Eight(values), Value::Float64(x)) => values.push(x.to_bits() as i64),
            (Store::Eight(values), Value::Timestamp(moment) | Value::Instant(moment)) => values.push(moment.micros),
            (Store::Four(values), Value::Date(days)) => values.push(days),
            (Store::Four(values), Value::Float32(x)) => values.push(x.to_bits() as i32),
            (Store::Sixteen(values), Value::Decimal(x, _)) => values.push(x),
            (Store::Sixteen(values), Value::Numeric("NaN")) => values.push(decimal::NAN),
            (Store::Sixteen(values), Value::Timestamp(at) | Value::Instant(at)) => values.push(at.total_nanos()),
            (Store::Bits(values), Value::Bool(x)) => values.append(x),
            (Store::Varying { ends, bytes }, Value::Text(text) | Value::Numeric(text)) => {
                bytes.extend_from_slice(text.as_bytes());
                ends.push(bytes.len() as i32);
            }
            (Store::Varying { ends, bytes }, Value::Bytes(more)) => {
                bytes.extend_from_slice(more);
                ends.push(bytes.len() as i32);
            }
            (Store::Bits(values), Value::Null) => values.append(false),
            (Store::Four(values), Value::Null) => values.push(0),
            (Store::Eight(values), Value::Null) => values.push(0),
            (Store::Sixteen(values), Value::Null) => values.push(0),
            (Store::Varying { ends, bytes }, Value::Null) => ends.push(bytes.len() as i32),
            _ => unreachable!("a value was not converted to {:?}", self.ty),
        }
    }

    pub fn finish(mut self) -> Result<ArrayRef> {
        let buffers = match self.store {
            Store::Bits(mut values) => vec![values.finish().into_inner()],
            Store::Four(values) => vec![Buffer::from_vec(values)],
            Store::Eight(values) => vec![Buffer::from_vec(values)],
            Store::Sixteen(values) => vec![Buffer::from_vec(values)],
            Store::Varying { ends, bytes } => {
                // The typed constructors check offsets and UTF-8 much faster than the general one.
                let (ends, bytes) = (OffsetBuffer::new(ends.into()), Buffer::from_vec(bytes));
                return Ok(match self.ty {
                    Type::Bytes => Arc::new(BinaryArray::try_new(ends, bytes, self.nulls.finish())?),
                    _ => Arc::new(StringArray::try_new(ends, bytes, self.nulls.finish())?),
                });
            }
        };
        let data = ArrayData::builder(self.ty.arrow()).len(self.nulls.len()).nulls(self.nulls.finish());
        Ok(make_array(data.buffers(buffers).build()?))
    }
}
