//! The fields as SQL over the source, for a target that can read the source itself.

use super::{Field, Layout, Role};
use crate::connectors::{Dialect, Fitted, Function, Operand, any_of, fill};
use crate::expr::Expression;
use crate::source::SqlSource;
use crate::types::{Column, Type, Value};

/// For each field: its value, and when SQL cannot vouch for that. Most such rows are bad rows, which
/// only [`Mapper`](super::Mapper) can confirm and explain.
pub struct Inside(Vec<Fitted>);

impl Inside {
    /// Fails with the fields that the database cannot compute.
    pub fn bind<'a>(source: &SqlSource, layout: &'a Layout) -> Result<Self, Vec<&'a Field>> {
        let (mut translated, mut others) = (Vec::new(), Vec::new());
        for field in &layout.fields {
            match translate(source, layout, field) {
                Some(fitted) => translated.push(fitted),
                None => others.push(field),
            }
        }
        if others.is_empty() { Ok(Self(translated)) } else { Err(others) }
    }

    pub fn value(&self, field: usize) -> &str {
        &self.0[field].value
    }

    /// Holds for the source rows in which any of `fields` is in doubt, if one can be.
    pub fn doubt(&self, fields: &[usize]) -> Option<String> {
        any_doubt(fields.iter().filter_map(|&field| self.0[field].misfit.clone()))
    }

    /// Holds for the source rows that may not fit, for a doubt or for a NULL.
    pub fn misfit(&self, layout: &Layout) -> Option<String> {
        let is_required = |field: &Field| {
            let is_given = field.expression.as_column().is_some() && !field.given.nullable;
            !(field.column.nullable || is_given || field.fallback.is_some())
        };
        let required = layout.fields.iter().zip(&self.0).filter(|(field, _)| is_required(field));
        let nulls = required.map(|(_, fitted)| format!("{} is null", fitted.value));
        any_doubt(nulls.chain(self.doubt(&layout.fields_where(|_| true))))
    }
}

fn any_doubt(doubts: impl Iterator<Item = String>) -> Option<String> {
    let mut doubts = doubts.peekable();
    doubts.peek().is_some().then(|| any_of(doubts))
}

fn translate(source: &SqlSource, layout: &Layout, field: &Field) -> Option<Fitted> {
    let (dialect, column) = (layout.dialect, &field.column);
    let fallback = field.fallback.map(|value| dialect.literal(value, column));
    if matches!(field.expression, Expression::Null) {
        return Some(Fitted { value: fallback.unwrap_or_else(|| dialect.literal(Value::Null, column)), misfit: None });
    }
    let given = match field.expression.as_column() {
        Some(_) => field.given.clone(),
        None => dialect.column_for(&field.given, false, false),
    };
    let computed = field.expression.to_sql(source, &layout.clock).filter(|_| !field.needs_vetting)?;
    let mut operand = Operand { sql: computed.value, column: &given };
    if layout.rounding && field.role != Role::Key || fallback.is_some() {
        operand.sql = rounded(dialect, &operand, column).unwrap_or(operand.sql);
    }
    let fitted = dialect.fitted(&operand, column)?;
    let mut guarded =
        Fitted { value: fitted.value, misfit: any_doubt(computed.misfit.into_iter().chain(fitted.misfit)) };
    if guarded.misfit.is_some() || field.expression.as_column().is_none() {
        guarded = dialect.guarded(guarded);
    }
    let value =
        fallback.map_or_else(|| guarded.value.clone(), |fallback| format!("coalesce({}, {fallback})", guarded.value));
    Some(Fitted { value, ..guarded })
}

/// A value with no more digits than `to` keeps, where the engine rounds as accrue does.
fn rounded(dialect: &dyn Dialect, from: &Operand<'_>, to: &Column) -> Option<String> {
    let (function, precision) = match (from.column.ty, to.ty) {
        _ if to.ty.holds(from.column.ty) || from.column.respelled => return None,
        (Type::Decimal { .. } | Type::Numeric, Type::Decimal { scale, .. }) => (Function::Round, scale.to_string()),
        (Type::Decimal { .. } | Type::Numeric, Type::Int { .. }) => (Function::Round, "0".to_owned()),
        (Type::Time { .. }, Type::Time { .. }) | (Type::Timestamp { .. }, Type::Timestamp { .. }) => {
            (Function::RoundTime, to.native.clone())
        }
        _ => return None,
    };
    Some(fill(dialect.spelling(function)?.value, &[&from.sql, &precision]))
}
