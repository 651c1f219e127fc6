//! Random changes, open transactions, edits to the target and crashes, in every mode and strategy.
//! After each successful run the target must equal a model that knows nothing of shortcuts.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::failures::FAILPOINTS;
use crate::engines::{Can, Session};
use crate::world::{Outcome, World};

cases![insert, upsert, replace, append, history];

/// `ACCRUE_TEST_SEED` tries other histories.
pub fn seed() -> u64 {
    std::env::var("ACCRUE_TEST_SEED").map_or(1, |seed| seed.parse().unwrap())
}

const ROUNDS: usize = 9;

pub type Row = (u32, u32);

#[derive(Clone, Copy, PartialEq)]
pub enum Rule {
    Insert,
    Upsert,
    Mirror,
    Append,
    History,
}

/// One pipeline, and what its table should hold.
#[derive(Clone)]
pub struct Lane {
    pub flags: String,
    pub table: String,
    pub rule: Rule,
    pub rows: Vec<Row>,
    /// In `history`, the versions that have ended.
    pub ended: usize,
}

impl Lane {
    pub fn follow(&mut self, source: &BTreeMap<u32, u32>) {
        let source: Vec<Row> = source.clone().into_iter().collect();
        let has_key = |rows: &[Row], row: &Row| rows.iter().any(|other| other.0 == row.0);
        let before = self.rows.len();
        match self.rule {
            Rule::Insert | Rule::Append => {}
            Rule::Upsert => self.rows.retain(|row| !has_key(&source, row)),
            Rule::Mirror | Rule::History => self.rows.retain(|row| source.contains(row)),
        }
        self.ended += if self.rule == Rule::History { before - self.rows.len() } else { 0 };
        let is_new =
            |row: &&Row| if self.rule == Rule::Append { !self.rows.contains(row) } else { !has_key(&self.rows, row) };
        let new: Vec<Row> = source.iter().filter(is_new).copied().collect();
        self.rows.extend(new);
        self.rows.sort_unstable();
    }

    pub fn check(&self, w: &World, context: &str) {
        let live = match self.rule {
            Rule::History => "valid_to is null",
            _ if self.flags.contains("flag") => "deleted_at is null",
            _ => "1 = 1",
        };
        let expected = self.rows.iter().map(|(id, v)| format!("{id}|{v}")).collect::<Vec<_>>().join("; ");
        let table = &self.table;
        assert_eq!(
            w.target.rows(&format!("select id, v from {table} where {live} order by 1, 2")),
            expected,
            "{} {context}",
            self.flags
        );
        if self.rule == Rule::History {
            w.target.holds(&format!("select count(valid_to) from {table}"), &self.ended.to_string());
            let overlap = "a.id = b.id and a.sk < b.sk and (a.valid_to is null or a.valid_to > b.valid_from)";
            w.target.holds(&format!("select count(*) from {table} a join {table} b on {overlap}"), "0");
        }
    }

    /// Changes the target behind accrue's back, in a way that this pipeline promises to notice.
    fn meddle(&mut self, w: &World, random: &mut Rng) {
        let Some((id, _)) = random.choice(self.rows.clone()).filter(|_| self.rule != Rule::History) else { return };
        let table = &self.table;
        match if self.flags.contains("cursor") { 0 } else { random.u8(..5) } {
            0 => {
                w.target.run(&format!("delete from {table}"));
                self.rows.clear();
            }
            1 | 2 => {
                w.target.run(&format!("delete from {table} where id = {id}"));
                self.rows.retain(|row| row.0 != id);
            }
            _ => {
                w.target.run(&format!("update {table} set v = 0 where id = {id}"));
                self.rows.iter_mut().filter(|row| row.0 == id).for_each(|row| row.1 = 0);
            }
        }
    }
}

/// A change to a source row: its new value, which also serves as the cursor, or `None` to delete it.
fn change(random: &mut Rng, ids: std::ops::Range<u32>, clock: &mut u32) -> (u32, Option<u32>, String) {
    *clock += 1;
    let (id, value) = (random.u32(ids), (random.u8(..4) > 0).then_some(*clock));
    let insert = value.map(|value| format!("; insert into t values ({id}, {value})")).unwrap_or_default();
    (id, value, format!("delete from t where id = {id}{insert}"))
}

fn play(w: &World, pipelines: &[(Rule, &str)]) {
    let (mut random, mut clock) = (Rng::with_seed(seed()), 1);
    w.source.run(
        "create table t (id int primary key, v int); create view v as select * from t; insert into t values (0, 1)",
    );
    let mut source = BTreeMap::from([(0, 1)]);
    let lane = |(n, (rule, flags)): (usize, &(Rule, &str))| Lane {
        flags: format!("{flags} --into lane{n}"),
        table: format!("lane{n}"),
        rule: *rule,
        rows: Vec::new(),
        ended: 0,
    };
    let mut lanes: Vec<Lane> = pipelines.iter().enumerate().map(lane).collect();
    let mut open: Option<(Box<dyn Session>, u32, Option<u32>)> = None;
    let apply = |source: &mut BTreeMap<u32, u32>, id, value: Option<u32>| match value {
        Some(value) => source.insert(id, value),
        None => source.remove(&id),
    };

    for round in 0..ROUNDS {
        // The slow writer has rows of its own, so that nobody waits for it.
        if let Some((mut slow, id, value)) = open.take_if(|_| random.bool()) {
            slow.run("commit").unwrap();
            apply(&mut source, id, value);
        } else if open.is_none() && random.bool() && w.source.can(Can::OverlapWriters) {
            let ((id, value, sql), mut slow) = (change(&mut random, 20..23, &mut clock), w.source.session());
            slow.run(&format!("begin transaction; {sql}")).unwrap();
            open = Some((slow, id, value));
        }
        for _ in 0..random.u8(..6) {
            let (id, value, sql) = change(&mut random, 1..12, &mut clock);
            w.source.run(&sql);
            apply(&mut source, id, value);
        }
        for lane in &mut lanes {
            if round > 0 && random.u8(..3) == 0 {
                lane.meddle(w, &mut random);
            }
            let failpoint = if round > 0 && random.u8(..4) == 0 { random.choice(FAILPOINTS).unwrap() } else { "none" };
            let outcome = Outcome::of(w.load_command(&lane.flags).env("ACCRUE_FAILPOINT", failpoint));
            if outcome.code != Some(137) {
                outcome.gives("");
            }
            if outcome.code == Some(0) || w.has_written_by(failpoint) {
                lane.follow(&source);
            }
            lane.check(w, &format!("in round {round} with failpoint {failpoint}"));
        }
    }
}

fn insert(w: &World) {
    play(
        w,
        &[(Rule::Insert, "--table t"), (Rule::Insert, "--table v --key id"), (Rule::Insert, "--table t --cursor v")],
    );
}

fn upsert(w: &World) {
    let pipelines = [
        (Rule::Upsert, "--table t --mode upsert"),
        (Rule::Upsert, "--table v --key id --mode upsert --cursor v"),
        (Rule::Mirror, "--table t --mode upsert --deletes flag"),
        (Rule::Mirror, "--table v --key id --mode upsert --deletes delete"),
        (Rule::Mirror, "--table t --mode upsert --deletes delete --cursor v"),
    ];
    play(w, &pipelines);
}

fn replace(w: &World) {
    play(
        w,
        &[
            (Rule::Mirror, "--table t --mode replace"),
            (Rule::Mirror, "--table t --mode replace --full"),
            (Rule::Mirror, "--table v --mode replace"),
        ],
    );
}

fn append(w: &World) {
    play(w, &[(Rule::Append, "--table t --mode append"), (Rule::Append, "--table v --mode append --cursor v")]);
}

fn history(w: &World) {
    let flags = "--key id --mode history --surrogate-key sk --deletes flag";
    let reads = ["--table t", "--table v", "--table t --cursor v"].map(|read| format!("{read} {flags}"));
    play(w, &reads.each_ref().map(|flags| (Rule::History, flags.as_str())));
}
