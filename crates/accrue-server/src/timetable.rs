//! Which pipelines are due, and which of them may start. Time is passed in, and nothing here waits.

use std::collections::{BTreeSet, HashSet};

use accrue::{Schedule, Status};
use jiff::Timestamp;

use crate::workspace::Edition;

/// A run that is owed. Full ones sort first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Due {
    pub is_ordinary: bool,
    pub pipeline: String,
}

/// Each schedule of a project, with the run that it calls for.
pub fn schedules(edition: &Edition) -> impl Iterator<Item = (Due, Schedule)> {
    edition.project.pipelines().iter().zip(&edition.schedules).flat_map(|(pipeline, both)| {
        let due = |is_ordinary| Due { is_ordinary, pipeline: pipeline.name.clone() };
        [false, true].into_iter().zip(both).filter_map(move |(is_ordinary, own)| Some((due(is_ordinary), own.clone()?)))
    })
}

/// The time since which a schedule has not been served: the last success of its kind, else `written_at`. A full one
/// may have left the history, so it falls back on the oldest run first.
/// `past` has when each run started, how it ended and whether it was full, newest first.
pub fn served_until(due: &Due, past: &[(Timestamp, Status, bool)], written_at: Timestamp) -> Timestamp {
    let served = past.iter().find(|(_, status, full)| *status == Status::Success && (*full || due.is_ordinary));
    let oldest = past.last().filter(|_| !due.is_ordinary);
    served.or(oldest).map_or(written_at, |(started_at, ..)| *started_at)
}

pub struct Timetable {
    next: Vec<(Due, Schedule, Option<Timestamp>)>,
    /// The latest time seen, so that a clock which is set back repeats nothing.
    reached: Timestamp,
    /// A set, so that however often a run falls due before it can start, it is owed once.
    owed: BTreeSet<Due>,
}

impl Timetable {
    pub fn new(edition: &Edition, now: Timestamp) -> Self {
        let mut timetable = Self { next: Vec::new(), reached: now, owed: BTreeSet::new() };
        timetable.follow(edition);
        timetable
    }

    /// Takes up the schedules of another edition, from where the last one left off.
    pub fn follow(&mut self, edition: &Edition) {
        let upcoming = |(due, schedule): (Due, Schedule)| (due, schedule.clone(), schedule.next_after(self.reached));
        self.next = schedules(edition).map(upcoming).collect();
        self.owed.retain(|owed| self.next.iter().any(|(due, ..)| due == owed));
    }

    pub fn advance(&mut self, now: Timestamp) {
        self.reached = self.reached.max(now);
        for (due, schedule, next) in self.next.iter_mut().filter(|(.., next)| next.is_some_and(|next| next <= now)) {
            self.owed.insert(due.clone());
            *next = schedule.next_after(now);
        }
    }

    pub fn owe(&mut self, due: Due) {
        self.owed.insert(due);
    }

    /// Takes the pipelines that can start now as one run, dependants included, and says whether the run is full.
    pub fn take(&mut self, edition: &Edition, busy: &HashSet<String>) -> Option<(Vec<String>, bool)> {
        let (mut names, mut is_ordinary) = (BTreeSet::new(), None);
        for due in &self.owed {
            let all = edition.with_dependants(&due.pipeline);
            if !all.iter().any(|name| busy.contains(*name))
                && *is_ordinary.get_or_insert(due.is_ordinary) == due.is_ordinary
            {
                names.extend(all.into_iter().cloned());
            }
        }
        let full = !is_ordinary?;
        self.owed.retain(|due| !(names.contains(&due.pipeline) && (full || due.is_ordinary)));
        (!names.is_empty()).then(|| (names.into_iter().collect(), full))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LAYERS: &str = r#"
        timezone = "Europe/Madrid"
        defaults = { from = "shop.db", to = "dw.db" }
        pipelines.detail = { table = "detail", schedule = "0 2 * * *", full_schedule = "0 2 2 * *" }
        pipelines.mart = { from = "dw.db", table = "detail", into = "mart" }
        pipelines.stock = { table = "stock", schedule = "0 5 * * *" }
    "#;

    fn edition(text: &str) -> Edition {
        Edition::parse(text, "nowhere/accrue.toml".as_ref()).unwrap()
    }

    fn at(time: &str) -> Timestamp {
        format!("2026-{time}:00Z").parse().unwrap()
    }

    fn started(timetable: &mut Timetable, edition: &Edition, now: Timestamp, busy: &[&str]) -> Vec<String> {
        timetable.advance(now);
        let mut busy: HashSet<String> = busy.iter().map(|name| (*name).to_owned()).collect();
        let next = || {
            let (names, full) = timetable.take(edition, &busy)?;
            busy.extend(names.clone());
            Some(names.join(" ") + if full { " (full)" } else { "" })
        };
        std::iter::from_fn(next).collect()
    }

    #[test]
    fn a_year_has_one_run_a_night_and_twelve_of_them_full() {
        let (edition, start) = (edition(LAYERS), at("01-01T00:00"));
        let mut timetable = Timetable::new(&edition, start);
        let ticks = (1..365 * 24 * 6).map(|tick| start + jiff::SignedDuration::from_mins(10 * tick));
        let runs: Vec<String> = ticks.flat_map(|now| started(&mut timetable, &edition, now, &[])).collect();
        let count = |wanted: &str| runs.iter().filter(|run| *run == wanted).count();
        assert_eq!([count("detail mart"), count("detail mart (full)"), count("stock")], [353, 12, 365]);
    }

    #[test]
    fn a_dependant_is_next_due_with_what_it_reads() {
        let next = |own| edition(LAYERS).next_run(own, at("01-10T03:00"));
        assert_eq!([next(1), next(2)], [Some(at("01-11T01:00")), Some(at("01-10T04:00"))]);
    }

    #[test]
    fn what_falls_due_during_a_run_waits_and_is_owed_once() {
        let edition = edition(LAYERS);
        let mut timetable = Timetable::new(&edition, at("01-10T00:00"));
        assert_eq!(started(&mut timetable, &edition, at("01-10T04:00"), &["detail"]), ["stock"]);
        assert!(started(&mut timetable, &edition, at("01-11T01:00"), &["mart"]).is_empty());
        assert_eq!(started(&mut timetable, &edition, at("01-11T01:30"), &[]), ["detail mart"]);
        assert!(started(&mut timetable, &edition, at("01-11T01:31"), &[]).is_empty());
    }

    #[test]
    fn a_clock_that_is_set_back_repeats_nothing_and_a_new_edition_loses_nothing() {
        let edition = edition(LAYERS);
        let mut timetable = Timetable::new(&edition, at("01-10T00:00"));
        assert_eq!(started(&mut timetable, &edition, at("01-10T01:00"), &[]), ["detail mart"]);
        timetable.advance(at("01-10T00:30"));
        timetable.follow(&edition);
        assert_eq!(started(&mut timetable, &edition, at("01-10T04:00"), &[]), ["stock"]);
    }

    #[test]
    fn a_schedule_is_served_by_a_success_of_its_kind() {
        let due = |is_ordinary| Due { is_ordinary, pipeline: String::new() };
        let past = [
            (at("03-04T01:00"), Status::Failed, true),
            (at("03-03T01:00"), Status::Success, false),
            (at("03-02T01:00"), Status::Success, true),
        ];
        let written_at = at("01-01T00:00");
        assert_eq!(served_until(&due(true), &past, written_at), at("03-03T01:00"));
        assert_eq!(served_until(&due(false), &past, written_at), at("03-02T01:00"));
        assert_eq!(served_until(&due(false), &past[..2], written_at), at("03-03T01:00"));
        assert_eq!(served_until(&due(true), &past[..1], written_at), written_at);
        assert_eq!(served_until(&due(true), &[], written_at), written_at);
    }
}
