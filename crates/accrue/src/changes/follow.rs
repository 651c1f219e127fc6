//! `follows`: recomputes only the periods that the pipeline upstream has rewritten.

use jiff::ToSpan;

use super::periods::{Periods, digests};
use super::{Changes, Note, Survey};
use crate::Result;
use crate::connectors::{Database, Listed, find_table};
use crate::layout::find_target;
use crate::names::TableName;
use crate::project::graph;
use crate::state::{Followed, Store, Witness};
use crate::types::{Value, find_column};

/// The periods to recompute, with the query restricted to them. `None` means all.
pub(super) fn periods(survey: &mut Survey<'_>, upstream: &str, changes: &mut Changes) -> Result<Option<Periods>> {
    let (layout, state, has_rejects) = (survey.layout, survey.state, survey.has_rejects());
    let upstream = graph::find(survey.project, upstream).map(|found| &survey.project[found]);
    let (Some(upstream), Some(source), Some((_, every))) = (upstream, survey.source.sql(), layout.partition) else {
        return Ok(None);
    };
    let (database, zone) = (&mut *source.database, &layout.clock.zone);
    let (dialect, found) = (database.dialect(), find_target(database, &upstream.target())?);
    let rewrites = Store::new(dialect, upstream, &found).load(database)?.and_then(|state| state.rewrites);
    let table = database.table(&found.name)?;
    let partition = upstream.settings.partition.as_ref();
    let column = partition.and_then(|partition| find_column(&table.columns, &partition.column));
    let (Some(rewrites), Some(partition), Some(column)) = (rewrites, partition, column) else { return Ok(None) };
    let column = dialect.operand("", &table.columns[column]);

    let oldest = database.extreme(column.clone(), false, &format!("{} where 1 = 1", dialect.table(&table.name)))?;
    changes.oldest =
        oldest.and_then(|oldest| every.period_of_value(Value::Text(&oldest), zone)).map(|day| day.to_string());
    let others: Vec<TableName> = survey.pipeline.reads().into_iter().filter(|read| !found.is_named(read)).collect();
    let tables = database.tables()?;
    let others = digest_of(database, &tables, &others)?;
    changes.followed = rewrites.runs.last().cloned().zip(others).map(|(run, others)| Followed { run, others });
    let own = match state {
        Some(_) if !survey.target_is_empty => {
            Some(digests(survey.target, &layout.row_hash(), &format!("{} as t", survey.relation), None)?)
        }
        _ => None,
    };
    let is_untouched = matches!(state.and_then(|state| state.target.as_ref()), Some(Witness::Digests(saved)) if Some(saved) == own.as_ref());
    changes.target = Note::Digests { by_period: false, before: own };

    let seen = state.and_then(|state| state.followed.as_ref());
    let seen = seen.filter(|seen| {
        is_untouched && !has_rejects && changes.followed.as_ref().is_some_and(|now| now.others == seen.others)
    });
    let Some(since) = seen.and_then(|seen| rewrites.runs.iter().rev().position(|run| *run == seen.run)) else {
        return Ok(None);
    };
    let mut periods = Periods::of(every, []);
    for (period, _) in rewrites.periods.iter().filter(|(_, revision)| **revision > rewrites.revision - since as u64) {
        match period.parse::<jiff::civil::Date>() {
            Ok(first) => periods.add_days(first, first + partition.every.length() - 1.day()),
            Err(_) => periods.add(None),
        }
    }
    source.restrict(|read| found.is_named(read), &periods.condition(dialect, &column, zone));
    changes.strategy = "follows";
    Ok(Some(periods))
}

/// Text that changes when the contents of any of the tables do, unless one of them cannot be found.
fn digest_of(database: &mut dyn Database, listing: &[Listed], tables: &[TableName]) -> Result<Option<String>> {
    let (dialect, mut digest) = (database.dialect(), String::new());
    for name in tables {
        let Some(listed) = find_table(listing, &name.typed()) else { return Ok(None) };
        let table = database.table(&listed.name)?;
        let hash = dialect.row_hash(&dialect.operands("", &table.columns));
        digest += &format!("{:?}", digests(database, &hash, &dialect.table(&table.name), None)?);
    }
    Ok(Some(digest))
}
