//! Keeps a source that was emptied or purged from taking the target's rows with it.

use super::Load;
use crate::changes::{self, Changes, Gone, Selection};
use crate::connectors::{Database, Operand};
use crate::layout::{Layout, Mapper};
use crate::source::{Read, Source, SqlSource};
use crate::types::{Value, time};
use crate::{Deletes, Error, Mode, Result};

/// A source with no rows is more often a mistake than the truth.
pub fn guard_against_empty_source(
    source: &mut dyn Source,
    load: &Load<'_>,
    layout: &Layout,
    changes: &Changes,
) -> Result<()> {
    if load.pipeline.settings.allow_empty
        || matches!(changes.gone, Gone::Nothing)
        || changes.extracted > Some(0)
        || changes.oldest.is_some()
    {
        return Ok(());
    }
    let has_rows = match source.sql() {
        Some(sql) => {
            let from = sql.from(None);
            sql.database.any(&from)?
        }
        None => {
            let mut rows = 0;
            source.read(Read { columns: &[0], ..Read::default() }, &mut |batch| {
                rows += batch.len;
                Ok(())
            })?;
            rows > 0
        }
    };
    if has_rows {
        return Ok(());
    }
    Err(would_be_emptied(&layout.table.name.name))
}

pub fn would_be_emptied(target: &str) -> Error {
    let error =
        Error::failed(format!("the source has no rows, and \"{target}\" would be emptied; nothing was written"));
    error.help("if that is right, set allow_empty = true")
}

/// The source's oldest date, before which a partitioned target keeps its rows because sources get purged.
pub fn oldest_kept(
    source: &mut dyn Source,
    target: &mut dyn Database,
    load: &Load<'_>,
    layout: &Layout,
    changes: &Changes,
) -> Result<Option<String>> {
    let deletes = load.pipeline.settings.deletes;
    let keeps = layout.mode == Mode::Partition
        && !(deletes == Deletes::Delete || deletes == Deletes::OnFull && load.options.full);
    let Some((field, _)) = layout.partition.filter(|_| keeps && !matches!(changes.gone, Gone::Nothing)) else {
        return Ok(None);
    };
    let own = &layout.fields[field];
    let is_orderly = |sql: &&mut SqlSource| own.given.ty.is_dated() || sql.dialect().keeps_dates_as_text();
    let oldest = match (own.expression.as_column(), source.sql().filter(is_orderly)) {
        _ if changes.oldest.is_some() => changes.oldest.clone(),
        _ if matches!(changes.selection, Selection::Where(None)) => target.extreme(
            layout.dialect.operand("", &own.column),
            false,
            &format!("{} where 1 = 1", layout.dialect.stage()),
        )?,
        (Some(column), Some(sql)) => sql.extreme(column, false, None)?,
        (None, Some(sql)) if let Some(inside) = layout.inside.as_ref().filter(|_| layout.is_cluster) => {
            let dates = Operand { sql: inside.value(field).to_owned(), column: &own.column };
            target.extreme(dates, false, &sql.from(Some("1 = 1")))?
        }
        _ => {
            let (mapper, mut oldest) = (Mapper::new(layout, &[field]), None);
            source.read(Read { columns: &mapper.reads, ..Read::default() }, &mut |rows| {
                let dates = mapper.map(&rows)?;
                let dated = |value: Value<'_>| Some((time::instant_of(value, &layout.clock.zone)?, value.to_string()));
                oldest = (0..dates.len).filter_map(|row| dated(dates.column(0).get(row))).chain(oldest.take()).min();
                Ok(())
            })?;
            oldest.map(|(_, text)| text)
        }
    };
    // A source with no dated row has been purged of them all.
    Ok(oldest.or_else(|| (!load.pipeline.settings.allow_empty).then(|| changes::periods::CALENDAR.end.to_string())))
}
