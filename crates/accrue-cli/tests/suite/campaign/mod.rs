//! A campaign of faults: runs in every mode, each of which something goes wrong in. After each, the target must hold
//! exactly what it did, or exactly what the model makes of one moment of the source.
//!
//! The everyday tests run a slice of it. `scripts/campaign` runs it at length, on servers and a disk of its own.

mod faults;
pub mod findings;
mod machine;
mod proxy;
mod shop;
mod track;

use std::collections::BTreeMap;

use fastrand::Rng;

use self::faults::{Fault, Run};
use self::machine::Machine;
use self::proxy::Proxy;
use self::shop::Shop;
use self::track::{FAILING, Track};
use crate::conformance::model::{Rule, seed};
use crate::engines::Can;
use crate::world::World;

cases![tables];

/// `ACCRUE_TEST_RUNS` counts the runs for a target, which has two routes unless it is a lake.
fn runs(w: &World) -> usize {
    let routes = if w.target.can(Can::BeALake) { 1 } else { 2 };
    std::env::var("ACCRUE_TEST_RUNS").map_or(24, |runs| runs.parse().unwrap()) / routes
}

struct Campaign<'a> {
    w: &'a World,
    shop: Shop,
    proxy: Proxy,
    machine: Option<Machine>,
    random: Rng,
    /// For each fault: its runs, those that it met, and those that left the old contents.
    tally: BTreeMap<Fault, [usize; 3]>,
}

impl<'a> Campaign<'a> {
    fn new(w: &'a World) -> Self {
        let route = [w.source.engine.name, w.target.engine.name].concat();
        let mut random = Rng::with_seed(route.bytes().fold(seed(), |seed, byte| seed.rotate_left(7) ^ u64::from(byte)));
        let shop = Shop::open(w, random.fork());
        Self { w, shop, proxy: Proxy::default(), machine: Machine::own(), random, tally: BTreeMap::new() }
    }

    fn play(mut self, mut tracks: Vec<Track>) {
        self.random.shuffle(&mut tracks);
        tracks.truncate(runs(self.w).div_ceil(6));
        tracks.iter_mut().for_each(|track| self.run(track, Fault::Nothing));
        for round in 0..runs(self.w) {
            let chosen = self.random.usize(..tracks.len());
            let track = &mut tracks[chosen];
            self.shop.trade(|sql| self.w.source.run(sql));
            if self.random.u8(..8) == 0 {
                track.start_again(self.w);
            }
            let faults = self.faults(track);
            self.run(track, faults[round % faults.len()]);
            // Mostly, what a fault has left meets the next fault.
            if self.random.u8(..6) == 0 {
                self.run(track, Fault::Nothing);
            }
        }
        for track in &mut tracks {
            self.run(track, Fault::Nothing);
            track.lane.check(self.w, "at the end");
        }
        for (fault, [runs, struck, undone]) in
            self.tally.iter().filter(|_| std::env::var_os("ACCRUE_TEST_RUNS").is_some())
        {
            print!("\n    {:12}{runs:4} runs, {struck:4} struck, {undone:4} left the old rows", format!("{fault:?}"));
        }
    }

    fn run(&mut self, track: &mut Track, fault: Fault) {
        let Run { outcome, was_struck, sources } = self.strike(track, fault);
        let context = format!("{fault:?} in {}: {:?}\n{}", track.lane.flags, outcome.code, outcome.stderr);
        // A file has no snapshot, so a run stops if one is replaced while it is being read.
        let may_fail = !fault.is_survived() || fault == Fault::BusyWriter && track.lane.flags.contains("from t.csv");
        match outcome.code {
            Some(0) => _ = outcome.has(""),
            Some(1) | None if may_fail => {}
            _ => panic!("{context}"),
        }
        // A lake's rejects are written after its rows.
        let with_rejects = !self.w.target.can(Can::BeALake) || fault == Fault::Nothing;
        let recognise = |allowed: Vec<Track>| track.recognise(self.w, allowed, with_rejects);
        let is_old = outcome.code != Some(0) && recognise(vec![track.clone()]).is_ok();
        if !is_old {
            let new = sources.iter().map(|source| track.after(source)).collect();
            *track = recognise(new).unwrap_or_else(|difference| panic!("{context}{difference}"));
            assert!(!outcome.stderr.contains("nothing was written"), "rows were written by {context}");
        }
        let counts = self.tally.entry(fault).or_default();
        *counts = [counts[0] + 1, counts[1] + usize::from(was_struck), counts[2] + usize::from(is_old)];
    }
}

fn tables(w: &World) {
    let history = "--key id --mode history --surrogate-key sk --deletes flag";
    let pipelines = [
        (Rule::Insert, "--table t"),
        (Rule::Insert, "--table v --key id --cursor v"),
        (Rule::Upsert, "--table t --mode upsert"),
        (Rule::Upsert, "--table t --mode upsert --cursor v"),
        (Rule::Upsert, &format!("--table t --mode upsert {FAILING}")),
        (Rule::Upsert, "--from t.csv --key id --mode upsert"),
        (Rule::Mirror, "--table t --mode upsert --deletes flag"),
        (Rule::Mirror, "--table v --key id --mode upsert --deletes delete"),
        (Rule::Mirror, "--table t --mode replace"),
        (Rule::Mirror, "--table v --mode replace"),
        (Rule::Mirror, "--from t.csv --mode replace"),
        (Rule::Mirror, "--table t --mode partition --partition day:week"),
        (Rule::Mirror, "--table v --mode partition --partition day:month"),
        (Rule::Append, "--table t --mode append"),
        (Rule::Append, "--table v --mode append --cursor v"),
        (Rule::History, &format!("--table t {history}")),
        (Rule::History, &format!("--table v --cursor v {history}")),
    ];
    let campaign = Campaign::new(w);
    let [from, to] = campaign.proxy.before([&w.source.url, &w.target.url]);
    let track = |(n, (rule, flags)): (usize, (Rule, &str))| {
        let from = if flags.starts_with("--from") { String::new() } else { format!("--from '{from}' ") };
        Track::new(rule, format!("{from}{flags} --to '{to}' --into lane{n}"), format!("lane{n}"))
    };
    campaign.play(pipelines.into_iter().enumerate().map(track).collect());
}

/// Files as targets. The world's target is DuckDB, only to read them.
pub mod exports {
    use super::{Campaign, Rule, Track, World};

    cases![files];

    fn files(w: &World) {
        let campaign = Campaign::new(w);
        let [from] = campaign.proxy.before([&w.source.url]);
        let track = |name: &str| {
            let file = format!("'{}'", w.path(name).display());
            Track::new(Rule::Mirror, format!("--from '{from}' --table t --mode replace --to {file}"), file)
        };
        campaign.play(["out.csv", "out.csv.gz", "out.parquet"].map(track).into());
    }
}
