//! Sets of days, weeks, months or years, and the SQL that selects their rows.

use std::collections::BTreeSet;
use std::ops::Range;

use jiff::civil::{Date, date};
use jiff::tz::TimeZone;
use jiff::{Span, ToSpan};

use crate::connectors::{Database, Dialect, Operand, any_of};
use crate::state::Digests;
use crate::types::{Value, time};
use crate::{Every, Result};

/// The days that fall in a period. Rows on any other, infinity included, count as having no date.
/// Both ends are the first of a year and a Monday.
pub const CALENDAR: Range<Date> = date(1, 1, 1)..date(9996, 1, 1);

/// A period by its first day, or `None` for the rows that have no date.
pub type Period = Option<Date>;

impl Every {
    pub(crate) fn period_of(self, day: Date) -> Period {
        CALENDAR.contains(&day).then(|| match self {
            Self::Day => day,
            Self::Week => day - day.weekday().to_monday_zero_offset().days(),
            Self::Month => day.first_of_month(),
            Self::Year => day.first_of_year(),
        })
    }

    /// The period of a day that [`Dialect::day`] gave.
    pub(crate) fn period_of_text(self, day: Option<&str>) -> Period {
        self.period_of(day?.parse().ok()?)
    }

    pub(crate) fn period_of_value(self, value: Value<'_>, zone: &TimeZone) -> Period {
        self.period_of(time::clock_of(value, zone)?.date())
    }

    pub(crate) fn length(self) -> Span {
        match self {
            Self::Day => 1.day(),
            Self::Week => 1.week(),
            Self::Month => 1.month(),
            Self::Year => 1.year(),
        }
    }
}

/// How a period is named in saved state.
pub fn name(period: Period) -> String {
    period.map(|day| day.to_string()).unwrap_or_default()
}

/// Some periods of one length.
#[derive(Clone, Debug, PartialEq)]
pub struct Periods {
    pub every: Every,
    /// In order, and apart from each other.
    ranges: Vec<Range<Date>>,
    undated: bool,
}

impl Periods {
    pub fn of(every: Every, periods: impl IntoIterator<Item = Period>) -> Self {
        let mut set = Self { every, ranges: Vec::new(), undated: false };
        periods.into_iter().for_each(|period| set.add(period));
        set
    }

    pub fn is_empty(&self) -> bool {
        self.ranges.is_empty() && !self.undated
    }

    pub fn add(&mut self, period: Period) {
        match period {
            Some(day) => self.add_days(day, day),
            None => self.undated = true,
        }
    }

    /// Adds every period that has a day from `first` to `last`.
    pub fn add_days(&mut self, first: Date, last: Date) {
        let clamp = |day: Date| {
            self.every.period_of(day.clamp(CALENDAR.start, CALENDAR.end - 1.day())).expect("it is in the calendar")
        };
        let mut new = clamp(first)..clamp(last) + self.every.length();
        let from = self.ranges.partition_point(|range| range.end < new.start);
        let to = self.ranges.partition_point(|range| range.start <= new.end).max(from);
        for merged in self.ranges.drain(from..to) {
            new = new.start.min(merged.start)..new.end.max(merged.end);
        }
        self.ranges.insert(from, new);
    }

    /// Holds for rows whose `column` falls in one of the periods.
    pub fn condition(&self, dialect: &dyn Dialect, column: &Operand<'_>, zone: &TimeZone) -> String {
        let compare = |operator, day| dialect.compare_day(column, operator, day, zone);
        let dated =
            self.ranges.iter().map(|range| format!("{} and {}", compare(">=", range.start), compare("<", range.end)));
        let undated = [format!("{} is null", column.sql), compare("<", CALENDAR.start), compare(">=", CALENDAR.end)];
        any_of(dated.chain(undated.into_iter().filter(|_| self.undated)))
    }
}

/// A column that is cut into periods.
pub struct Cut<'a> {
    pub column: Operand<'a>,
    pub every: Every,
    pub zone: &'a str,
}

impl Cut<'_> {
    /// The periods in which the rows of `from` fall.
    pub fn periods(&self, database: &mut dyn Database, from: &str) -> Result<BTreeSet<Period>> {
        let days = database
            .query(&format!("select distinct {} from {from}", database.dialect().day(&self.column, self.zone)))?;
        Ok(days.iter().flatten().map(|day| self.every.period_of_text(day.as_deref())).collect())
    }
}

/// Counts the rows of `from` and sums their `hash`, for each period of `cut` or else for all.
pub fn digests(database: &mut dyn Database, hash: &str, from: &str, cut: Option<&Cut<'_>>) -> Result<Digests> {
    let dialect = database.dialect();
    let totals = format!("{}, {}", dialect.count("*"), dialect.sum_of_hashes(hash));
    let query = match cut.map(|cut| dialect.day(&cut.column, cut.zone)) {
        Some(day) => format!("select {totals}, {day} from {from} group by {day}"),
        None => format!("select {totals}, null from {from}"),
    };
    let mut digests = Digests::new();
    for row in database.query(&query)? {
        let [rows, sum] =
            [0, 1].map(|n| row[n].as_ref().and_then(|number| number.parse::<i128>().ok()).unwrap_or(0) as u64);
        if rows > 0 {
            let digest =
                digests.entry(name(cut.and_then(|cut| cut.every.period_of_text(row[2].as_deref())))).or_default();
            *digest = (digest.0 + rows, digest.1.wrapping_add(sum));
        }
    }
    Ok(digests)
}

/// The periods whose digests are not alike.
pub fn differing<'a>(a: &'a Digests, b: &'a Digests) -> impl Iterator<Item = Period> + 'a {
    a.keys().chain(b.keys()).filter(|period| a.get(*period) != b.get(*period)).map(|period| period.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neighbouring_periods_merge() {
        let days = [date(2024, 3, 31), date(2024, 1, 9), date(2024, 6, 1), date(2024, 2, 29)];
        let months = Periods::of(Every::Month, days.map(Some));
        assert_eq!(months.ranges, [date(2024, 1, 1)..date(2024, 4, 1), date(2024, 6, 1)..date(2024, 7, 1)]);
    }

    #[test]
    fn the_calendar_is_made_of_whole_periods() {
        for every in [Every::Day, Every::Week, Every::Month, Every::Year] {
            let mut all = Periods::of(every, []);
            all.add_days(Date::MIN, Date::MAX);
            assert_eq!(all.ranges, [CALENDAR]);
        }
    }
}
