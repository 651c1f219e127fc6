//! A cursor's position, and the range of rows that it leaves to examine.
//!
//! The greatest value seen is not a safe position: a transaction that is still open may commit a
//! smaller one. So the value is read first, then the open transactions, and the snapshot last. Anyone
//! who holds a smaller value has by then either committed, or is on the list; and the position
//! settles only once everyone on its list has finished.

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};

use crate::connectors::{Dialect, Operand, all_of};
use crate::expr::Clock;
use crate::source::{Source, SqlSource};
use crate::state::Position;
use crate::types::time::{self, Moment};
use crate::types::{Type, Value, convert};
use crate::{Error, Options, Result};

/// While one transaction stays open, so many later positions are kept waiting.
const MOST_PENDING: usize = 8;

/// Values of a cursor, as text.
pub struct Range {
    ty: Type,
    from: Option<String>,
    /// The first value past the range.
    before: Option<String>,
    /// The last value in the range, for a number.
    through: Option<String>,
    /// Whether rows with no cursor are taken in, as they are in all but a backfill.
    pub takes_nulls: bool,
}

impl Range {
    fn starting(ty: Type, from: Option<String>) -> Self {
        Self { ty, from, before: None, through: None, takes_nulls: false }
    }

    pub fn condition(&self, dialect: &dyn Dialect, cursor: &Operand<'_>) -> String {
        let mut scratch = String::new();
        let mut bound = |text: &Option<String>, test: &dyn Fn(Value<'_>) -> String| {
            value(text.as_ref()?, self.ty, &mut scratch).map(test)
        };
        let inside = all_of(
            [
                bound(&self.from, &|value| dialect.at_least(cursor, value)),
                bound(&self.before, &|value| dialect.below(cursor, value)),
                bound(&self.through, &|value| {
                    format!("{} <= {}", dialect.ordered(cursor), dialect.literal(value, cursor.column))
                }),
            ]
            .into_iter()
            .flatten(),
        );
        if self.takes_nulls { format!("({inside} or {} is null)", dialect.ordered(cursor)) } else { inside }
    }
}

/// A cursor's value from its text, if it is one that can be a position.
fn value<'a>(text: &'a str, ty: Type, scratch: &'a mut String) -> Option<Value<'a>> {
    let value = if ty.is_number() { convert(Value::Text(text), ty, false, scratch).ok() } else { time::parse(text) };
    value.filter(Value::is_finite)
}

/// One run's use of a cursor.
pub struct Cursor<'a> {
    source: &'a mut SqlSource,
    column: usize,
    clock: &'a Clock,
}

impl<'a> Cursor<'a> {
    pub fn of(source: &'a mut dyn Source, clock: &'a Clock) -> Option<Self> {
        Some(Self { column: source.cursor()?, source: source.sql()?, clock })
    }

    fn ty(&self) -> Type {
        self.source.operand(self.column).column.ty
    }

    fn is_time(&self) -> bool {
        self.ty().is_dated() || self.ty().is_text() && self.source.dialect().keeps_dates_as_text()
    }

    fn is_zoned(&self) -> bool {
        matches!(self.ty(), Type::Timestamp { zoned: true, .. })
    }

    /// What the cursor reads at `instant`. A column with no zone may keep any clock near at hand,
    /// and the slowest is the safe one.
    fn reading(&self, instant: Timestamp) -> DateTime {
        let zones = if self.is_zoned() { vec![] } else { vec![self.clock.zone.clone(), TimeZone::system()] };
        zones.iter().map(|zone| zone.to_datetime(instant)).fold(TimeZone::UTC.to_datetime(instant), DateTime::min)
    }

    fn text(&self, reading: DateTime) -> String {
        time::value_at(reading, self.ty(), &TimeZone::UTC).to_string()
    }

    /// The range that `--since` and `--until` give, both included.
    pub fn backfill(&self, options: &Options) -> Result<Range> {
        let invalid = |text: &str| {
            Error::invalid(format!("\"{text}\" is not a value of the cursor, which is {}", self.ty().noun()))
        };
        let mut range = Range::starting(self.ty(), None);
        for (text, is_end) in [(&options.since, false), (&options.until, true)] {
            let Some(text) = text else { continue };
            let mut scratch = String::new();
            let bound = value(text, self.ty(), &mut scratch)
                .filter(|_| self.is_time() || self.ty().is_number())
                .ok_or_else(|| invalid(text))?;
            if !self.is_time() {
                *(if is_end { &mut range.through } else { &mut range.from }) = Some(text.clone());
                continue;
            }
            let step = if matches!(bound, Value::Date(_)) || self.ty() == Type::Date {
                Span::new().days(1)
            } else {
                Span::new().microseconds(1)
            };
            let clock = time::clock_of(bound, &self.clock.zone).ok_or_else(|| invalid(text))?;
            let bound =
                time::value_at(if is_end { clock.saturating_add(step) } else { clock }, self.ty(), &self.clock.zone);
            *(if is_end { &mut range.before } else { &mut range.from }) = Some(bound.to_string());
        }
        Ok(range)
    }

    /// Reads the position for the next run. If there is one, this run may start from what `saved` has settled.
    /// The inner error says why the cursor cannot be used.
    pub fn advance(&mut self, saved: Option<&Position>) -> Result<Result<Option<Position>, String>> {
        if !self.is_time() && !self.ty().is_number() {
            return Ok(Err(format!(
                "the cursor is {}, which has no safe order; cast it to a number or a time",
                self.ty().noun()
            )));
        }
        let mut position = saved.cloned().unwrap_or_default();
        let mut present = Range::starting(self.ty(), position.settled.clone());
        if self.is_time() {
            let step = if self.ty() == Type::Date { Span::new().days(1) } else { Span::new().microseconds(1) };
            present.before = Some(self.text(self.reading(self.clock.now).saturating_add(step)));
        }
        let condition = present.condition(self.source.dialect(), &self.source.operand(self.column));
        let greatest = self.source.extreme(self.column, true, Some(&condition))?;
        let open = match self.source.database.open_transactions()? {
            Ok(open) => open,
            Err(reason) => return Ok(Err(reason)),
        };
        // With nothing at or past the position, the source has been emptied, restored or renumbered.
        let Some(greatest) = greatest.filter(|text| value(text, self.ty(), &mut String::new()).is_some()) else {
            return Ok(Ok(None));
        };
        if position.pending.len() >= MOST_PENDING {
            position.pending.pop();
        }
        position.pending.push((greatest, open.clone()));
        if let Some(last) =
            position.pending.iter().rposition(|(_, waits_for)| !waits_for.iter().any(|id| open.contains(id)))
        {
            position.settled = position.pending.drain(..=last).next_back().map(|(value, _)| value);
        }
        Ok(Ok(Some(position)))
    }

    /// The rows to examine from `start`, and for `lookback` before it or before the last success.
    pub fn range(&self, start: String, lookback: Option<Span>, succeeded_at: Option<Timestamp>) -> Range {
        let earlier = || {
            let position = time::clock_of(Value::Text(&start), &TimeZone::UTC)?;
            let latest = succeeded_at.map_or(position, |instant| position.min(self.reading(instant)));
            let first = Moment::from_days(time::days_of(super::periods::CALENDAR.start))?;
            Some(
                latest
                    .checked_sub(lookback?)
                    .map_or_else(|_| Value::Timestamp(first).to_string(), |reading| self.text(reading)),
            )
        };
        let from = if self.is_time() { earlier().unwrap_or(start) } else { start };
        Range { takes_nulls: true, ..Range::starting(self.ty(), Some(from)) }
    }
}
