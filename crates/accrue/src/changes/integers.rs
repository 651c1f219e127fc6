//! Compares keys that are one integer, in the order of their indexes and with no saved state.
//!
//! Where both databases can compute the same digest, they first compare ranges of keys among
//! themselves, and only the keys of ranges that differ are read.

use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::Int64Array;

use super::{Changes, Gone, KeySet, Picks, RowHasher, Selection, Survey};
use crate::Result;
use crate::connectors::{Database, Operand};
use crate::layout::Field;
use crate::source::Source;
use crate::threads::both;
use crate::types::{Batch, Column, Type, Value};

/// How many keys are read at a time. A table with fewer is not worth a digest.
const PAGE: usize = 1 << 17;
const RANGES: i128 = 64;
/// Every so many ranges, one is compared first. If most of those differ, the rest will too.
const SAMPLED: usize = 16;

type Range = RangeInclusive<i64>;

/// One side's keys.
struct Side<'a> {
    database: &'a mut dyn Database,
    column: &'a Column,
    /// What follows `from` to give its rows, with a where clause.
    from: String,
}

impl Side<'_> {
    fn key(&self) -> Operand<'_> {
        self.database.dialect().operand("", self.column)
    }

    /// The least and greatest keys, if they are integers.
    fn span(&mut self) -> Result<Option<Range>> {
        let (key, from) = (self.key().sql, &self.from);
        let ends =
            self.database.query(&format!("select (select min({key}) from {from}), (select max({key}) from {from})"))?;
        let end = |n: usize| ends.first()?[n].as_ref()?.parse::<i64>().ok();
        Ok(end(0).zip(end(1)).map(|(least, greatest)| least..=greatest))
    }

    /// Each range's number of keys, and a digest of them.
    fn digests(&mut self, ranges: &[&Range]) -> Result<Vec<(u64, Option<String>)>> {
        let (dialect, key) = (self.database.dialect(), self.key().sql);
        let digest = dialect.integer_digest(&key).expect("the caller has checked");
        let query = |(n, range): (usize, &&Range)| {
            let (low, high) = (range.start(), range.end());
            format!(
                "select {n}, {}, {digest} from {} and {key} between {low} and {high}",
                dialect.count("*"),
                self.from
            )
        };
        let mut rows =
            self.database.query(&ranges.iter().enumerate().map(query).collect::<Vec<_>>().join(" union all "))?;
        let number = |text: &Option<String>| text.as_ref().and_then(|text| text.parse::<u64>().ok()).unwrap_or(0);
        rows.sort_by_key(|row| number(&row[0]));
        Ok(rows.into_iter().map(|mut row| (number(&row[1]), row.pop().flatten())).collect())
    }

    /// The first keys of a range, in order, unless one of them is not an integer.
    fn page(&mut self, range: &Range) -> Result<Option<Vec<i64>>> {
        let (dialect, key) = (self.database.dialect(), self.key().sql);
        let from = format!("{} and {key} between {} and {} order by {key}", self.from, range.start(), range.end());
        let (mut keys, mut is_readable) = (Vec::new(), true);
        if let Some(sql) = dialect.packed_integers("k") {
            let (page, bytes) =
                (dialect.limit(&format!("select {key} as k from {from}"), PAGE), dialect.column("", Type::Bytes));
            self.database.select(
                &[Operand { sql, column: &bytes }],
                &format!("({page}) as page"),
                None,
                &mut |batch| {
                    if let Value::Bytes(packed) = batch.column(0).get(0) {
                        keys.extend(packed.as_chunks().0.iter().copied().map(i64::from_be_bytes));
                    }
                    Ok(())
                },
            )?;
            keys.sort_unstable();
        } else {
            self.database.select(&[dialect.operand("", self.column)], &from, Some(PAGE), &mut |batch| {
                is_readable &= batch.faults.is_empty();
                keys.extend_from_slice(batch.integers(0));
                Ok(())
            })?;
        }
        Ok(is_readable.then_some(keys))
    }
}

/// What the keys that were read showed.
#[derive(Default)]
struct Difference {
    rows: u64,
    missing: Picks,
    hashes: KeySet,
    gone: Picks,
}

/// Whether keys alone matter, and can be compared here.
pub(super) fn applies(survey: &mut Survey<'_>) -> bool {
    !survey.compares() && are_ordered(survey)
}

/// Whether the key is one integer that has an index on both sides.
pub(super) fn are_ordered(survey: &mut Survey<'_>) -> bool {
    let layout = survey.layout;
    let [field] = layout.key[..] else { return false };
    let Field { given, column, .. } = &layout.fields[field];
    let are_integers =
        [given.ty, column.ty].iter().all(|ty| matches!(ty, Type::Int { .. })) && column.ty.holds(given.ty);
    let may_be_null = layout.table.columns.iter().any(|own| own.name == column.name && own.nullable);
    let hides_nulls = given.nullable || may_be_null && survey.wants_gone();
    let is_indexed = layout.is_key_unique && (layout.is_key_indexed() || !layout.exists);
    are_integers && is_indexed && !hides_nulls && survey.source.sql().is_some()
}

/// Finds the rows that the target lacks, and those that the source does. Returns false, having
/// changed nothing, if a side has no keys or one that is not an integer after all.
pub(super) fn find(survey: &mut Survey<'_>, changes: &mut Changes) -> Result<bool> {
    let (layout, progress, wants_gone) = (survey.layout, survey.progress, survey.wants_gone());
    let field = &layout.fields[layout.key[0]];
    let (Some(column), Some(source)) = (field.expression.as_column(), survey.source.sql()) else { return Ok(false) };
    let (column, from) = (source.operand(column).column.clone(), source.from(Some("1 = 1")));
    let estimate = layout.table.estimate.or(source.shape().estimate);
    let has_digests = estimate.is_some_and(|rows| rows > PAGE as u64)
        && source.dialect().engine() == layout.dialect.engine()
        && layout.dialect.integer_digest("").is_some();
    let mut ours = Side { database: &mut *source.database, column: &column, from };
    let mut theirs = Side {
        database: survey.target,
        column: &field.column,
        from: format!("{} as t where {}", survey.relation, layout.is_live()),
    };

    // SQLite sorts what is not a number after every number, so a stray value shows at the end.
    let (Some(own), Some(span)) = both(|| ours.span(), || theirs.span())? else { return Ok(false) };
    let mut difference = Difference::default();
    let mut unsettled = vec![span.clone()];
    if has_digests {
        (difference.rows, unsettled) = compare_ranges(&mut ours, &mut theirs, &span)?;
    }
    let key = ours.key().sql;
    let outside = format!("({key} < {} or {key} > {})", span.start(), span.end());
    changes.selection = if unsettled.is_empty() {
        let rows = ours.database.count(&format!("{} and {outside}", ours.from))?;
        difference.rows += rows;
        if rows > 0 { Selection::Where(Some(outside)) } else { Selection::Nothing }
    } else {
        let before = (own.start() < span.start()).then(|| *own.start()..=span.start() - 1);
        let after = (own.end() > span.end()).then(|| span.end() + 1..=*own.end());
        for mut range in before.into_iter().chain(unsettled).chain(after) {
            loop {
                let (Some(a), Some(b)) = both(|| ours.page(&range), || theirs.page(&range))? else { return Ok(false) };
                let last =
                    [&a, &b].into_iter().filter_map(|page| page.get(PAGE - 1)).copied().fold(*range.end(), i64::min);
                let [a, b] = [&a, &b].map(|page| &page[..page.partition_point(|&key| key <= last)]);
                difference.add(a, b, [column.ty, field.column.ty], wants_gone)?;
                progress.advance(a.len())?;
                if last == *range.end() {
                    break;
                }
                range = last + 1..=*range.end();
            }
        }
        if difference.missing.len() > 0 {
            Selection::Picked(Box::new(difference.missing), difference.hashes)
        } else {
            Selection::Nothing
        }
    };
    if difference.gone.len() > 0 {
        changes.gone = Gone::Keys(Box::new(difference.gone));
    }
    changes.extracted = Some(difference.rows);
    Ok(true)
}

/// Cuts `span` into ranges. Returns the number of keys in those that are alike, and the others.
fn compare_ranges(ours: &mut Side<'_>, theirs: &mut Side<'_>, span: &Range) -> Result<(u64, Vec<Range>)> {
    let (start, width) = (i128::from(*span.start()), i128::from(*span.end()) - i128::from(*span.start()) + 1);
    let bound = |n: i128| start + width * n / RANGES;
    let ranges: Vec<Range> =
        (0..RANGES).filter(|&n| bound(n) < bound(n + 1)).map(|n| bound(n) as i64..=(bound(n + 1) - 1) as i64).collect();
    let mut alike = |ranges: &[&Range]| {
        let (a, b) = both(|| ours.digests(ranges), || theirs.digests(ranges))?;
        Ok::<_, crate::Error>(a.into_iter().zip(b).map(|(a, b)| (a == b).then_some(a.0)).collect::<Vec<_>>())
    };
    let sample = alike(&ranges.iter().step_by(SAMPLED).collect::<Vec<_>>())?;
    if sample.iter().filter(|keys| keys.is_none()).count() > sample.iter().filter(|keys| **keys > Some(0)).count() {
        return Ok((0, vec![span.clone()]));
    }
    let (mut rows, mut differing) = (0, Vec::<Range>::new());
    for (range, keys) in ranges.iter().zip(alike(&ranges.iter().collect::<Vec<_>>())?) {
        match (keys, differing.last_mut()) {
            (Some(keys), _) => rows += keys,
            (None, Some(last)) if last.end() + 1 == *range.start() => *last = *last.start()..=*range.end(),
            (None, _) => differing.push(range.clone()),
        }
    }
    Ok((rows, differing))
}

impl Difference {
    fn add(&mut self, ours: &[i64], theirs: &[i64], types: [Type; 2], wants_gone: bool) -> Result<()> {
        let batch = |keys: Vec<i64>, ty| Batch {
            len: keys.len(),
            types: vec![ty],
            arrays: vec![Arc::new(Int64Array::from(keys))],
            faults: Vec::new(),
        };
        let missing = batch(without(ours, theirs), types[0]);
        let mut hasher = RowHasher::new(&missing, [0]);
        (0..missing.len).filter_map(|row| hasher.key(row)).for_each(|hash| self.hashes.insert(hash as u64));
        self.rows += ours.len() as u64;
        self.missing.push_picked(missing)?;
        if wants_gone { self.gone.push_picked(batch(without(theirs, ours), types[1])) } else { Ok(()) }
    }
}

/// The keys of `all` that `others` lacks. Both are in order.
fn without(all: &[i64], others: &[i64]) -> Vec<i64> {
    let mut next = 0;
    let is_alone = |key: &i64| {
        next += others[next..].iter().take_while(|other| *other < key).count();
        others.get(next) != Some(key)
    };
    all.iter().copied().filter(is_alone).collect()
}
