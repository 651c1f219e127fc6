//! Whether a run may confine itself to a window of the source, and to which.
//!
//! A window hides the rest of the target, so it is used only while the target looks as it was left.

use jiff::civil::Date;

use super::cursor::{Cursor, Range};
use super::periods::Periods;
use super::{Changes, Survey, canary, follow, keyless};
use crate::connectors::Database;
use crate::layout::Layout;
use crate::state::State;
use crate::threads::both;
use crate::types::{Value, time};
use crate::{Action, Error, Result};

/// What a look at the target found.
#[derive(Default)]
struct Check {
    /// Whether it shows no sign of having been emptied or restored.
    is_intact: bool,
    /// Without a key it has no canaries, so its rows are counted.
    rows: Option<u64>,
    /// A condition that leads to the rows that were sought.
    place: Option<String>,
}

/// If the rows are counted, the same scan may find those for which `sought` holds.
fn check_target(
    database: &mut dyn Database,
    layout: &Layout,
    state: Option<&State>,
    is_empty: bool,
    sought: Option<&str>,
) -> Result<Check> {
    if is_empty {
        return Ok(Check { rows: layout.key.is_empty().then_some(0), ..Check::default() });
    } else if !layout.key.is_empty() {
        let is_intact = state.map_or(Ok(false), |state| canary::are_alive(database, layout, &state.canaries))?;
        return Ok(Check { is_intact, ..Check::default() });
    }
    let (rows, place) = sought.map_or(Ok(None), |sought| database.locate(&layout.table, sought))?.unzip();
    let rows = rows.map_or_else(|| database.count(&layout.target()), Ok)?;
    let is_intact = state.and_then(|state| state.target_rows).is_some_and(|saved| rows >= saved);
    Ok(Check { is_intact, rows: Some(rows), place })
}

/// Does what a cursor needs done before the snapshot is taken, and returns its range if it can be used.
pub(super) fn look_ahead(survey: &mut Survey<'_>) -> Result<(Changes, Option<Range>)> {
    let (layout, state, options) = (survey.layout, survey.state, survey.options);
    let mut changes = Changes::default();
    // Without a key, rows that were set aside can be found again only by looking everywhere.
    let is_blind = layout.key.is_empty() && survey.has_rejects();
    let Some(cursor) = Cursor::of(survey.source, &layout.clock) else { return Ok((changes, None)) };
    if options.is_backfill() {
        return Ok((changes, (!is_blind).then_some(cursor.backfill(options)?)));
    }
    if options.action == Action::Verify {
        return Ok((changes, None));
    }
    let (saved, succeeded_at) = state.map_or((None, None), |state| (state.position.as_ref(), state.succeeded_at));
    let start = saved.and_then(|position| position.settled.clone());
    let range = start.map(|start| cursor.range(start, survey.pipeline.lookback(), succeeded_at));
    let sought = range.as_ref().and_then(|range| keyless::in_range(survey, range));
    let sought = sought.filter(|(.., column)| !layout.table.is_indexed(column)).map(|(_, theirs, _)| theirs);
    let (advanced, check) = both(
        || Cursor::of(survey.source, &layout.clock).expect("there is a cursor").advance(saved),
        || check_target(survey.target, layout, state, survey.target_is_empty, sought.as_deref()),
    )?;
    changes.target_rows = check.rows;
    changes.position = advanced.unwrap_or_else(|reason| {
        survey.progress.notice(&format!("comparing rows instead of using the cursor: {reason}"));
        None
    });
    let range = range.filter(|_| changes.position.is_some() && check.is_intact && !is_blind);
    changes.scope = check.place.filter(|_| range.is_some());
    Ok((changes, range))
}

/// The periods to which a partitioned pipeline confines itself, if it does.
pub(super) fn periods(survey: &mut Survey<'_>, changes: &mut Changes) -> Result<Option<Periods>> {
    let (layout, options, settings) = (survey.layout, survey.options, &survey.pipeline.settings);
    let Some((field, every)) = layout.partition else { return Ok(None) };
    let has_window = options.is_backfill() || settings.follows.is_some() || settings.lookback.is_some();
    if !has_window || survey.source.sql().is_none() {
        return Ok(None);
    }
    let is_copied = |&field: &usize| layout.fields[field].expression.as_column().is_some();
    if survey.pushed_down(field).is_none() || !layout.key.iter().all(is_copied) {
        survey.progress.notice("examining every period: a window needs the key and the partition column to be source columns, not expressions");
        return Ok(None);
    }

    let (zone, mut periods) = (&layout.clock.zone, Periods::of(every, []));
    changes.strategy = "periods";
    if options.is_backfill() {
        let day = |text: &Option<String>, end: Date| match text {
            Some(text) => time::clock_of(Value::Text(text), zone)
                .map(|clock| clock.date())
                .ok_or_else(|| Error::invalid(format!("\"{text}\" is not a date"))),
            None => Ok(end),
        };
        periods.add_days(day(&options.since, Date::MIN)?, day(&options.until, Date::MAX)?);
    } else if let Some(upstream) = &settings.follows {
        return follow::periods(survey, upstream, changes);
    } else {
        let check = check_target(survey.target, layout, survey.state, survey.target_is_empty, None)?;
        changes.target_rows = check.rows;
        let succeeded_at = survey.state.and_then(|state| state.succeeded_at).filter(|_| check.is_intact);
        let Some((succeeded_at, lookback)) = succeeded_at.zip(survey.pipeline.lookback()) else { return Ok(None) };
        periods
            .add_days(zone.to_datetime(succeeded_at.min(layout.clock.now)).saturating_sub(lookback).date(), Date::MAX);
        periods.add(None);
    }
    Ok((!survey.has_rejects()).then_some(periods))
}
