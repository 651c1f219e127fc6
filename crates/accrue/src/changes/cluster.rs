//! Finds changes on a cluster that reads the source itself. Every comparison is a join there, since
//! not even the keys of such a table can pass through one machine.

use super::cursor::Range;
use super::periods::{Cut, Periods, differing, digests};
use super::{COMPARE, Changes, FIRST_LOAD, Gone, Selection, Survey, Window, cut, keyless};
use crate::connectors::{Operand, all_of, any_of, list};
use crate::layout::{Inside, Layout};
use crate::source::{Source, SqlSource};
use crate::types::Type;
use crate::{Action, Mode, Result};

pub(super) fn find(survey: &mut Survey<'_>, window: Option<Window>, changes: &mut Changes) -> Result<()> {
    if survey.layout.key.is_empty() {
        return if window.is_some() {
            keyless::find(survey, window, [None, None], changes)
        } else {
            by_digests(survey, changes)
        };
    }
    // A row that was set aside may be anywhere.
    let (filter, scope) = match window.filter(|_| !survey.has_rejects()) {
        Some(Window::Cursor(range)) => return in_range(survey, &range, changes),
        Some(Window::Periods(periods)) => Some(with_moves(survey, periods)?).unzip(),
        None => {
            changes.strategy = if survey.target_is_empty { FIRST_LOAD } else { COMPARE };
            (None, None)
        }
    };
    if survey.target_is_empty {
        changes.selection = Selection::Where(filter);
        return Ok(());
    }
    let (layout, scope) = (survey.layout, scope.unwrap_or("1 = 1".to_owned()));
    changes.target_repeats = target_repeats(survey)?;
    // A query is run only once. And only accrue can tell whose rival a key in doubt is.
    let narrows = source(survey).is_table()
        && changes.target_repeats == 0
        && (layout.is_key_unique || inside(layout).doubt(&layout.key).is_none());
    let renews = matches!(layout.mode, Mode::Replace | Mode::Partition) && survey.options.action != Action::Verify;
    changes.gone = match () {
        () if !survey.wants_gone() => Gone::Nothing,
        () if narrows => gone(survey, filter.as_deref(), &scope)?,
        () if renews && changes.target_repeats > 0 => Gone::Repeated(scope.clone()),
        () => Gone::Where(scope.clone()),
    };
    if narrows {
        let source = source(survey);
        changes.extracted = Some(source.database.count(&source.from(filter.as_deref()))?);
        changes.scope = Some(scope);
    }
    changes.selection = if narrows { Selection::Differing(filter) } else { Selection::Where(filter) };
    Ok(())
}

fn source<'a>(survey: &'a mut Survey<'_>) -> &'a mut SqlSource {
    survey.source.sql().expect("a cluster reads only SQL")
}

fn inside(layout: &Layout) -> &Inside {
    layout.inside.as_ref().expect("the cluster reads the source")
}

/// The source's values for `fields`, once they are mapped.
fn mapped<'a>(layout: &'a Layout, fields: &[usize]) -> Vec<Operand<'a>> {
    let operand =
        |&field: &usize| Operand { sql: inside(layout).value(field).to_owned(), column: &layout.fields[field].column };
    fields.iter().map(operand).collect()
}

/// The key of a target row, known as `t`, or else of a source row, as one value for `in`.
fn key(layout: &Layout, of_target: bool) -> String {
    let operands = if of_target { layout.operands("t", &layout.key) } else { mapped(layout, &layout.key) };
    format!("({})", list(operands, |operand| layout.dialect.comparable(&operand)))
}

fn in_range(survey: &mut Survey<'_>, range: &Range, changes: &mut Changes) -> Result<()> {
    let (layout, wants_gone) = (survey.layout, survey.wants_gone() && !survey.target_is_empty);
    let source = source(survey);
    let cursor = source.operand(source.cursor().expect("a range is a cursor's"));
    let mut condition = range.condition(source.dialect(), &cursor);
    // A row with no cursor is always in range, and must not win over a later row with its key that is not.
    let undated = source.from(Some(&format!("{} is null", cursor.sql)));
    if !layout.is_key_unique && (!range.takes_nulls || source.database.any(&undated)?) {
        let (own, from) = (key(layout, false), source.from(Some(&condition)));
        condition = format!("{condition} or {own} in (select {own} from {from})");
    }
    if wants_gone {
        changes.gone = gone(survey, None, "1 = 1")?;
        // A key in doubt seems gone unless it is staged.
        condition = any_of([condition].into_iter().chain(inside(layout).doubt(&layout.key)));
    }
    (changes.strategy, changes.selection) = ("cursor", Selection::Where(Some(condition)));
    Ok(())
}

/// Conditions on the source and the target for some periods, and any that a key has moved to or from.
fn with_moves(survey: &mut Survey<'_>, mut periods: Periods) -> Result<(String, String)> {
    let (layout, relation) = (survey.layout, survey.relation);
    let (ours, theirs) = (key(layout, false), key(layout, true));
    let (field, _) = layout.partition.expect("the table is partitioned");
    let in_target = cut(layout, "t").expect("the table is partitioned");
    let in_source = Cut { column: mapped(layout, &[field]).remove(0), ..in_target };
    loop {
        let (filter, scope) = survey.conditions(&periods).expect("a window can be pushed down");
        // What a pipeline follows has rewritten both periods of a row that moved.
        if survey.pipeline.settings.follows.is_some() {
            return Ok((filter, scope));
        }
        let examined = source(survey).from(Some(&filter));
        let came = format!("{relation} as t where {theirs} in (select {ours} from {examined})");
        let left = format!("select {theirs} from {relation} as t where {scope} except select {ours} from {examined}");
        let mut moved = in_target.periods(survey.target, &came)?;
        // Only a key that has left the window is worth a search of the whole source.
        if survey.target.any(&format!("({left})"))? {
            let went = source(survey).from(Some(&format!("{ours} in ({left})")));
            moved.extend(in_source.periods(survey.target, &went)?);
        }
        let before = periods.clone();
        moved.into_iter().for_each(|period| periods.add(period));
        if periods == before {
            return Ok((filter, scope));
        }
    }
}

/// How many live rows of the target repeat a key. One that is as accrue left it needs no counting.
fn target_repeats(survey: &mut Survey<'_>) -> Result<u64> {
    let layout = survey.layout;
    if survey.state.is_some() || !survey.compares() {
        return Ok(0);
    }
    let has_key = all_of(layout.operands("t", &layout.key).iter().map(|key| format!("{} is not null", key.sql)));
    let from = format!("{} as t where {has_key} and {}", survey.relation, layout.is_live());
    let query = format!("select count(*) - count(distinct {}) from {from}", key(layout, true));
    survey.target.counts(&query).map(|[repeats]| repeats)
}

/// The target's rows within `scope` whose keys the source lacks. They are kept in a table, since the source moves on.
fn gone(survey: &mut Survey<'_>, filter: Option<&str>, scope: &str) -> Result<Gone> {
    let (layout, progress, from) = (survey.layout, survey.progress, source(survey).from(filter));
    let (dialect, keys) = (layout.dialect, layout.operands("t", &layout.key));
    let named = |operands: &[Operand<'_>]| {
        list(operands.iter().enumerate(), |(n, key)| format!("{} as k{n}", dialect.comparable(key)))
    };
    let has_key = |rows: &str| {
        let same = keys.iter().enumerate().map(|(n, key)| format!("g.k{n} = {}", dialect.comparable(key)));
        format!("exists (select 1 from {rows} as g where {})", all_of(same))
    };
    let query = format!(
        "select {} from {} as t where {scope} and {} and not {}",
        named(&keys),
        survey.relation,
        layout.is_live(),
        has_key(&format!("(select {} from {from})", named(&mapped(layout, &layout.key))))
    );
    let cluster = survey.target.cluster().expect("the target is a cluster");
    let (table, rows) = cluster.keep(&query, &|rows| progress.advance(rows))?;
    let has_none = keys.iter().map(|key| format!("{} is null and {scope}", key.sql));
    Ok(if rows == 0 { Gone::Nothing } else { Gone::Where(any_of(has_none.chain([has_key(&table)]))) })
}

/// For rows with no key: selects the periods in which the mapped source and the target have different digests.
fn by_digests(survey: &mut Survey<'_>, changes: &mut Changes) -> Result<()> {
    let (layout, dialect) = (survey.layout, survey.layout.dialect);
    changes.strategy = if survey.target_is_empty { FIRST_LOAD } else { COMPARE };
    changes.selection = Selection::Where(None);
    changes.gone = if survey.wants_gone() { Gone::Unstaged } else { Gone::Nothing };
    let is_windowed = survey.pipeline.settings.follows.is_some() || survey.has_rejects();
    if survey.target_is_empty || is_windowed || survey.options.action == Action::Verify || !source(survey).is_table() {
        return Ok(());
    }
    let (integer, fields) = (dialect.column("", Type::INT32), layout.compared());
    // A row in doubt differs from every row of the target.
    let hash = |operands: Vec<Operand<'_>>, doubt: Option<String>| {
        let flag = Operand { sql: dialect.flag(&any_of(doubt)), column: &integer };
        dialect.row_hash(&[operands, vec![flag]].concat())
    };
    let dated = layout.partition.and_then(|(field, _)| survey.pushed_down(field));
    let in_target = cut(layout, "t").filter(|_| dated.is_some());
    let held = format!("{} as t", survey.relation);
    let held = digests(survey.target, &hash(layout.operands("t", &fields), None), &held, in_target.as_ref())?;
    let source = source(survey);
    let (column, from) = (dated.map(|column| source.shape().columns[column].clone()), source.from(None));
    let in_source =
        column.as_ref().zip(in_target).map(|(column, cut)| Cut { column: dialect.operand("", column), ..cut });
    let given = hash(mapped(layout, &fields), inside(layout).misfit(layout));
    let given = digests(&mut *source.database, &given, &from, in_source.as_ref())?;

    (changes.strategy, changes.extracted) = ("digest", Some(given.values().map(|(rows, _)| rows).sum()));
    if given == held {
        (changes.selection, changes.gone) = (Selection::Nothing, Gone::Nothing);
    } else if let Some(cut) = in_source {
        let periods = Periods::of(cut.every, differing(&given, &held));
        let (filter, scope) = survey.conditions(&periods).expect("the column is pushed down");
        (changes.selection, changes.scope) = (Selection::Where(Some(filter)), Some(scope));
    }
    Ok(())
}
