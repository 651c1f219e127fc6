//! Finds how a text column writes its dates, for the expressions that take it as one.

use super::{Read, Source};
use crate::expr::Expression;
use crate::types::Value;
use crate::types::spelling::Evidence;
use crate::types::spelling::dates::DateFormat;
use crate::{Result, Settings};

/// Unless `date_format` says, this reads each such column's values that are not ISO dates.
pub fn settle_dates<'a>(
    source: &mut dyn Source,
    expressions: impl Iterator<Item = &'a Expression>,
    settings: &Settings,
) -> Result<()> {
    let given = settings.date_format.as_deref().and_then(DateFormat::parse);
    let mut found: Vec<(usize, DateFormat)> = Vec::new();
    for (column, slot) in expressions.flat_map(Expression::dates_in_text) {
        let known = found.iter().find(|(known, _)| *known == column).map(|(_, format)| format.clone());
        let format = given.clone().or(known).map_or_else(|| survey(source, column), Ok)?;
        found.push((column, slot.get_or_init(|| format).clone()));
    }
    Ok(())
}

fn survey(source: &mut dyn Source, column: usize) -> Result<DateFormat> {
    let filter = source.sql().map(|sql| format!("{} not like '____-__-__%'", sql.operand(column).sql));
    let (mut format, mut evidence) = (DateFormat::default(), Evidence::default());
    source.read(Read { columns: &[column], filter: filter.as_deref(), ..Read::default() }, &mut |rows| {
        let values = rows.column(0);
        for row in 0..rows.len {
            if let Value::Text(text) = values.get(row) {
                evidence.add(text, &format.readings(text.trim()));
            }
        }
        Ok(())
    })?;
    format.way = evidence.settled();
    Ok(format)
}
