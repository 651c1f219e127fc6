//! One pipeline of a campaign, and the oracle for its table. It reads the target without accrue.

use std::time::Duration;

use super::shop::{Rows, details};
use crate::conformance::model::{Lane, Rule};
use crate::world::World;

/// The mapping of a pipeline that sets rows aside. It fails for every tenth version.
pub const FAILING: &str = "--all-columns --map 'q=10 / (v % 10)' --on-bad-row reject";

#[derive(Clone)]
pub struct Track {
    pub lane: Lane,
    rejects: usize,
    /// What a run takes when nothing goes wrong, so that a fault can strike anywhere in one.
    pub time: Duration,
    pub pieces: usize,
}

/// All that a run commits together.
#[derive(Default, PartialEq)]
struct Contents {
    rows: Vec<String>,
    ended_versions: usize,
    rejects: usize,
}

impl Track {
    /// `table` is what the oracle selects from.
    pub fn new(rule: Rule, flags: String, table: String) -> Self {
        let lane = Lane { flags, table, rule, rows: Vec::new(), ended: 0 };
        Self { lane, rejects: 0, time: Duration::ZERO, pieces: 0 }
    }

    fn sets_aside(&self) -> bool {
        self.lane.flags.contains(FAILING)
    }

    /// The track once a run that saw `source` has committed.
    pub fn after(&self, source: &Rows) -> Self {
        let (mut next, mut good) = (self.clone(), source.clone());
        good.retain(|_, version| !(self.sets_aside() && *version % 10 == 0));
        next.lane.follow(&good);
        next.rejects = source.len() - good.len();
        next
    }

    /// Drops the table, so that the next run is a first load.
    pub fn start_again(&mut self, w: &World) {
        match self.lane.table.split('\'').nth(1) {
            Some(file) => drop(std::fs::remove_file(file)),
            None => w.target.run(&format!("drop table if exists {}", self.lane.table)),
        }
        (self.lane.rows, self.lane.ended) = (Vec::new(), 0);
    }

    fn expected(&self) -> Contents {
        let row = |&(id, version): &(u32, u32)| {
            let (day, note) = details(version);
            format!("{id}|{version}|{day}|{note}")
        };
        let rows = self.lane.rows.iter().map(row).collect();
        Contents { rows, ended_versions: self.lane.ended, rejects: self.rejects }
    }

    /// A table that cannot be read counts as empty, which is right only before its first load.
    fn found(&self, w: &World) -> Contents {
        let Lane { table, rule, flags, .. } = &self.lane;
        let rows = |query: String| w.target.attempt(&query).unwrap_or_default();
        let end = match rule {
            Rule::History => "valid_to",
            _ if flags.contains("flag") => "deleted_at",
            _ => "null",
        };
        let mut found = Contents::default();
        for mut row in rows(format!("select id, v, day, note, {end} as ended from {table} order by 1, 2")) {
            match row.pop().flatten() {
                Some(_) => found.ended_versions += usize::from(*rule == Rule::History),
                None => found.rows.push(row.into_iter().map(Option::unwrap_or_default).collect::<Vec<_>>().join("|")),
            }
        }
        if self.sets_aside() {
            found.rejects = rows(format!("select reason from _accrue_rejects where target = '{table}'")).len();
        }
        found
    }

    /// The one of `allowed` that the target holds. The error says how it differs from the last.
    pub fn recognise(&self, w: &World, allowed: Vec<Self>, with_rejects: bool) -> Result<Self, String> {
        let (found, mut wanted) = (self.found(w), Contents::default());
        for track in allowed {
            wanted = track.expected();
            if !with_rejects {
                wanted.rejects = found.rejects;
            }
            if wanted == found {
                return Ok(track);
            }
        }
        let only = |these: &Contents, others: &Contents| {
            let rows: Vec<_> = these.rows.iter().filter(|row| !others.rows.contains(row)).take(5).collect();
            let Contents { rows: all, ended_versions, rejects } = these;
            format!("{} rows, {ended_versions} ended versions and {rejects} rejects, with {rows:?}", all.len())
        };
        Err(format!("the target has {}\nand should have {}", only(&found, &wanted), only(&wanted, &found)))
    }
}
