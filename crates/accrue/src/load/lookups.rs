//! Lookups as joins in the warehouse, and putting right the keys that a dimension has since outdated.

use super::memory::Memory;
use super::steps::{Effect, Step, Steps};
use crate::changes::periods::digests;
use crate::changes::{COMPARE, Changes, FIRST_LOAD, Selection};
use crate::connectors::{Database, Operand, all_of, any_of, list};
use crate::layout::{Layout, Lookup};
use crate::types::Column;
use crate::{Mode, Result};

/// Which of the target's rows to look up again.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Relinks {
    None,
    /// Those that had no match.
    Missing,
    All,
}

/// Decides what the dimensions' changes since the last run call for.
pub fn review(
    database: &mut dyn Database,
    layout: &Layout,
    relation: &str,
    memory: &mut Memory<'_>,
    changes: &mut Changes,
) -> Result<Relinks> {
    if layout.lookups.is_empty() {
        return Ok(Relinks::None);
    }
    let (dialect, mut digest) = (layout.dialect, String::new());
    for dimension in layout.lookups.iter().map(|lookup| &lookup.dimension) {
        let columns = dimension.key.iter().chain([&dimension.surrogate]).chain(dimension.versions.iter().flatten());
        let hash = dialect.row_hash(&dialect.operands("", columns));
        digest += &format!("{:?}", digests(database, &hash, &dialect.table(&dimension.table.name), None)?);
    }
    let is_same = memory.trusted().is_some_and(|state| state.dimensions.as_ref() == Some(&digest));
    memory.next.dimensions = Some(digest);
    let is_windowed = ["cursor", "periods"].contains(&changes.strategy);
    let relinks = match layout.mode {
        // A plain comparison does not see the lookups' columns.
        _ if changes.strategy == FIRST_LOAD || is_same && changes.strategy != COMPARE => return Ok(Relinks::None),
        Mode::Insert | Mode::Append | Mode::History => Relinks::Missing,
        _ if is_windowed => Relinks::Missing,
        _ => Relinks::All,
    };

    // Where the target lacks the business key, only the source can say what to look up.
    let blind: Vec<&Lookup> = layout.lookups.iter().filter(|lookup| !lookup.is_repeatable(layout)).collect();
    let steps = Steps::new(layout, relation);
    let is_unresolved = any_of(blind.iter().map(|lookup| is_missing(&steps, lookup)));
    let must_compare = relinks == Relinks::All || layout.mode == Mode::History && changes.strategy == COMPARE;
    if !blind.is_empty() && (must_compare || database.any(&format!("{relation} as t where {is_unresolved}"))?) {
        (changes.strategy, changes.selection, changes.extracted, changes.repeats) =
            (COMPARE, Selection::Where(None), None, 0);
    }
    Ok(relinks)
}

fn missing(lookup: &Lookup) -> String {
    lookup.missing.map_or("null".to_owned(), |key| key.to_string())
}

/// Holds for a target row that had no match, or was loaded before the lookup was.
fn is_missing(steps: &Steps<'_>, lookup: &Lookup) -> String {
    let name = steps.name("t", &lookup.column);
    format!("({name} is null or {name} = {})", missing(lookup))
}

/// Whether a row of the dimension, known as `member`, has the business key of the row known as `row`.
fn has_key(steps: &Steps<'_>, lookup: &Lookup, member: &str, row: &str) -> String {
    let pairs = lookup.dimension.key.iter().zip(steps.layout.columns(&lookup.by));
    let by = |key, by| steps.dialect.collated(&steps.name(row, by), key);
    all_of(pairs.map(|(key, own)| format!("{} = {}", steps.name(member, key), by(key, own))))
}

/// A dimension with one row for each key, or for each key and time, and the condition that joins `row` to it.
/// With `among`, a table of a few rows, only the members that those name are wanted.
fn join(steps: &Steps<'_>, lookup: &Lookup, member: &str, row: &str, among: Option<&str>) -> (String, String) {
    let (dialect, dimension) = (steps.dialect, &lookup.dimension);
    let (table, surrogate) = (dialect.table(&dimension.table.name), steps.name("", &dimension.surrogate));
    let (key, is_member) = (list(&dimension.key, |column| steps.name("", column)), has_key(steps, lookup, member, row));
    let members = match among {
        Some(rows) => {
            format!("{table} as m where exists (select 1 from {rows} as w where {})", has_key(steps, lookup, "m", "w"))
        }
        None => table.clone(),
    };
    let instant =
        |sql: String, column: &Column| dialect.instant(&Operand { sql, column }, steps.layout.clock.zone_name());
    let (relation, condition) = match (&dimension.versions, lookup.as_of) {
        (Some([from, to]), Some(as_of)) => {
            // The first version also stands for all the time before it.
            let [since, until] = [from, to].map(|column| instant(steps.name("", column), column));
            let is_later = format!("row_number() over (partition by {key} order by {since}, {surrogate}) > 1");
            let span = format!("case when {is_later} then {since} end as _accrue_since, {until} as _accrue_until");
            let as_of = &steps.layout.fields[as_of].column;
            let (given, at) = (steps.name(row, as_of), instant(steps.name(row, as_of), as_of));
            let has_begun =
                format!("({member}._accrue_since is null or {given} is null or {at} >= {member}._accrue_since)");
            let goes_on = format!("({member}._accrue_until is null or {at} < {member}._accrue_until)");
            (
                format!("(select {surrogate}, {key}, {span} from {members})"),
                format!("{is_member} and {has_begun} and {goes_on}"),
            )
        }
        (Some([_, to]), None) => (table, format!("{is_member} and {} is null", steps.name(member, to))),
        (None, _) if dimension.table.is_unique_on(&dimension.key) => (table, is_member),
        (None, _) => {
            (format!("(select min({surrogate}) as {surrogate}, {key} from {members} group by {key})"), is_member)
        }
    };
    (format!("{relation} as {member}"), condition)
}

/// As [`join`], for a staged row.
fn join_staged(steps: &Steps<'_>, lookup: &Lookup, member: &str, row: &str) -> (String, String) {
    let is_few = lookup.dimension.table.estimate.is_none_or(|members| steps.staged < members) && steps.staged < 100_000;
    join(steps, lookup, member, row, is_few.then(|| steps.dialect.stage()))
}

/// A query for `rows` with a column more for each lookup.
pub fn resolved(steps: &Steps<'_>, rows: &str) -> String {
    let (mut columns, mut joins) = (String::new(), String::new());
    for (n, lookup) in steps.layout.lookups.iter().enumerate() {
        let member = format!("d{n}");
        let (dimension, condition) = join_staged(steps, lookup, &member, "r");
        columns += &format!(
            ", coalesce({}, {}) as {}",
            steps.name(&member, &lookup.dimension.surrogate),
            missing(lookup),
            steps.name("", &lookup.column)
        );
        joins += &format!(" left join {dimension} on {condition}");
    }
    format!("select r.*{columns} from {rows} as r{joins}")
}

/// Holds for a staged row, known as `t`, that has no match.
pub fn is_unmatched(steps: &Steps<'_>, lookup: &Lookup) -> String {
    let (dimension, condition) = join_staged(steps, lookup, "d", "t");
    format!("not exists (select 1 from {dimension} where {condition})")
}

/// Holds where the target's key is not a version of the member that `row` names. Without `as_of`, a row
/// keeps the version that it was first given.
fn is_other_member(steps: &Steps<'_>, lookup: &Lookup, row: &str) -> String {
    let dimension = &lookup.dimension;
    if dimension.versions.is_none() || lookup.as_of.is_some() {
        return "1 = 1".to_owned();
    }
    let is_ours = format!("{} = {}", steps.name("v", &dimension.surrogate), steps.name("t", &lookup.column));
    format!(
        "not exists (select 1 from {} as v where {is_ours} and {})",
        steps.dialect.table(&dimension.table.name),
        has_key(steps, lookup, "v", row)
    )
}

/// Whether a target row's key is to give way to its staged row's.
pub fn is_stale(steps: &Steps<'_>, lookup: &Lookup) -> String {
    let differs = steps.dialect.differ(&steps.name("t", &lookup.column), &steps.name("s", &lookup.column));
    let may_change =
        if steps.layout.mode == Mode::Insert { is_missing(steps, lookup) } else { is_other_member(steps, lookup, "s") };
    format!("({differs} and {may_change})")
}

/// The key that an updated row gets.
pub fn refreshed(steps: &Steps<'_>, lookup: &Lookup) -> String {
    format!(
        "case when {} then {} else {} end",
        is_stale(steps, lookup),
        steps.name("s", &lookup.column),
        steps.name("t", &lookup.column)
    )
}

/// The steps that look up again, from their own columns, the target rows for which `condition` holds.
pub fn relink(steps: &Steps<'_>, relinks: Relinks, condition: &str) -> Vec<Step> {
    let (layout, relation, mut all) = (steps.layout, &steps.relation, Vec::new());
    for lookup in layout.lookups.iter().filter(|lookup| relinks != Relinks::None && lookup.is_repeatable(layout)) {
        let mut set = |key: String, from: Option<&str>, condition: String| {
            let condition = format!("{} and {condition}", steps.dialect.differ(&steps.name("t", &lookup.column), &key));
            let values = vec![(steps.name("", &lookup.column), key)];
            let statement = steps.dialect.update(&layout.target(), &values, from, &condition);
            let from = format!(
                "{relation} as t{} where {condition}",
                from.map(|from| format!(", {from}")).unwrap_or_default()
            );
            all.push(Step { effect: Effect::Update, from, values, statement });
        };
        let unresolved = format!("(select * from {relation} as t where {})", is_missing(steps, lookup));
        let (among, may_change) = match relinks {
            Relinks::All => (None, is_other_member(steps, lookup, "t")),
            _ => (Some(unresolved.as_str()), is_missing(steps, lookup)),
        };
        let (dimension, matches) = join(steps, lookup, "d", "t", among);
        set(
            steps.name("d", &lookup.dimension.surrogate),
            Some(&dimension),
            format!("{matches} and {may_change} and {condition}"),
        );
        if let Some(key) = lookup.missing {
            set(
                key.to_string(),
                None,
                format!("{may_change} and not exists (select 1 from {dimension} where {matches}) and {condition}"),
            );
        }
    }
    all
}
