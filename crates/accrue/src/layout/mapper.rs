//! Turns source rows into target rows: evaluates each field, and fits it to its column.

use arrow::array::Scalar;
use arrow::compute::is_null;
use arrow::compute::kernels::zip::zip;

use super::{Field, Layout, Role};
use crate::Result;
use crate::expr::Expression;
use crate::types::{Batch, Column, fit};

/// Maps some of a layout's fields.
pub struct Mapper<'a> {
    fields: Vec<&'a Field>,
    rounding: bool,
    /// The source columns that the fields need, in the order in which `map` takes them.
    pub reads: Vec<usize>,
}

impl<'a> Mapper<'a> {
    pub fn new(layout: &'a Layout, fields: &[usize]) -> Self {
        Self::of(fields.iter().map(|&field| &layout.fields[field]).collect(), layout.rounding)
    }

    pub fn of(fields: Vec<&'a Field>, rounding: bool) -> Self {
        let reads = Expression::reads(fields.iter().map(|field| &field.expression));
        Self { fields, rounding, reads }
    }

    pub fn of_all(layout: &'a Layout) -> Self {
        Self::new(layout, &layout.fields_where(|_| true))
    }

    pub fn map(&self, rows: &Batch) -> Result<Batch> {
        let mut mapped = Batch::empty(rows.len);
        for field in &self.fields {
            let values = field.expression.evaluate(rows, &self.reads)?;
            let Some(fallback) = field.fallback else {
                fit(&values, 0, &field.column, self.rounding && field.role != Role::Key, &mut mapped)?;
                continue;
            };
            fit(&values, 0, &Column { nullable: true, ..field.column.clone() }, true, &mut mapped)?;
            let one = Batch::of_row([&field.column], &[fallback])?.arrays.remove(0);
            let array = mapped.arrays.last_mut().expect("it was just added");
            *array = zip(&is_null(array)?, &Scalar::new(one), array)?;
        }
        Ok(mapped)
    }
}
