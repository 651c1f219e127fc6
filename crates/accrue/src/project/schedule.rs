//! Cron expressions, read as cron itself reads them.

use croner::parser::{CronParser, FixedTimeRule};
use jiff::Timestamp;
use jiff::tz::TimeZone;

/// The times that `schedule` or `full_schedule` stands for.
///
/// A fixed time, such as `30 2 * * *`, comes once on a day when the clocks change: as soon as they have skipped it,
/// or the first time that they pass it. An interval, such as `*/15 * * * *`, keeps its pace in real time.
#[derive(Clone, Debug)]
pub struct Schedule {
    cron: croner::Cron,
    zone: TimeZone,
}

impl Schedule {
    pub(super) fn parse(text: &str, zone: &TimeZone) -> Result<Self, croner::errors::CronError> {
        let parser = CronParser::builder().fixed_time_rule(FixedTimeRule::NoWildcard).build();
        Ok(Self { cron: parser.parse(text)?, zone: zone.clone() })
    }

    /// The first of its times that is later than `time`.
    pub fn next_after(&self, time: Timestamp) -> Option<Timestamp> {
        let second = Timestamp::from_second(time.as_second()).ok()?.to_zoned_datetime(self.zone.clone());
        Some(self.cron.find_next_occurrence(&second, false).ok()?.timestamp())
    }
}

impl crate::Pipeline {
    /// When it is to run: in full, or else in the ordinary way.
    pub fn schedule(&self, full: bool) -> Option<Schedule> {
        let text = if full { &self.settings.full_schedule } else { &self.settings.schedule };
        Schedule::parse(text.as_deref()?, &self.zone).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn times(cron: &str, zone: &str, start: &str, count: usize) -> Vec<String> {
        let schedule = Schedule::parse(cron, &TimeZone::get(zone).unwrap()).unwrap();
        let times = std::iter::successors(start.parse().ok(), |&time| schedule.next_after(time));
        times.skip(1).take(count).map(|time| time.strftime("%d %H:%M").to_string()).collect()
    }

    #[test]
    fn a_time_that_the_clocks_skip_comes_as_soon_as_they_have() {
        let start = "2026-03-07T00:00:00.5Z";
        assert_eq!(times("30 2 * * *", "America/New_York", start, 3), ["07 07:30", "08 07:00", "09 06:30"]);
        assert_eq!(times("30 2,14 * * *", "America/New_York", start, 4)[2..], ["08 07:00", "08 18:30"]);
        assert_eq!(times("0 0 * * *", "America/Santiago", "2026-09-05T12:00:00Z", 2), ["06 04:00", "07 03:00"]);
    }

    #[test]
    fn a_time_that_the_clocks_repeat_comes_once() {
        assert_eq!(times("30 1 * * *", "America/New_York", "2026-11-01T00:00:00Z", 2), ["01 05:30", "02 06:30"]);
        assert_eq!(times("30 1 * * *", "America/New_York", "2026-11-01T06:10:00Z", 1), ["02 06:30"]);
    }

    #[test]
    fn an_interval_keeps_its_pace() {
        let hourly = |start| times("0 * * * *", "America/New_York", start, 3);
        assert_eq!(hourly("2026-11-01T04:30:00Z"), ["01 05:00", "01 06:00", "01 07:00"]);
        assert_eq!(hourly("2026-03-08T05:30:00Z"), ["08 06:00", "08 07:00", "08 08:00"]);
    }
}
