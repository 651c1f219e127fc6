//! What goes wrong in a run, and what the run may then leave.

use std::process::Child;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use super::Campaign;
use super::proxy::Trap;
use super::shop::Rows;
use super::track::Track;
use crate::engines::{Can, DUCKDB, Database, trino};
use crate::world::{Outcome, signal, wait_until};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Nothing,
    Kill,
    Interrupt,
    Cut,
    LostReply,
    Restart,
    FullDisk,
    /// Three runs at once, one of which is killed.
    Overlap,
    BusyWriter,
}

/// How a run went.
pub struct Run {
    pub outcome: Outcome,
    /// Whether the fault came in time to meet it.
    pub was_struck: bool,
    /// Each thing that the source held meanwhile.
    pub sources: Vec<Rows>,
}

impl Fault {
    /// Whether a run must get past the fault by itself.
    pub fn is_survived(self) -> bool {
        matches!(self, Self::Nothing | Self::Cut | Self::LostReply | Self::Overlap | Self::BusyWriter)
    }
}

fn is_running(run: &mut Child) -> bool {
    run.try_wait().unwrap().is_none()
}

fn finish(mut run: Child) -> Outcome {
    wait_until("the run ends", || !is_running(&mut run));
    run.wait_with_output().unwrap().into()
}

impl Campaign<'_> {
    /// The faults that can be brought about for a pipeline.
    pub fn faults(&self, track: &Track) -> Vec<Fault> {
        let (w, flags) = (self.w, &track.lane.flags);
        let (writes_to_server, is_lake) = (w.target.url.contains("://"), w.target.can(Can::BeALake));
        let can = [
            (Fault::Kill, true),
            (Fault::Interrupt, cfg!(unix)),
            (Fault::Cut, flags.contains("://")),
            // A cluster has no request that commits, and any cut may lose the reply to a statement.
            (Fault::LostReply, writes_to_server && !is_lake),
            (Fault::Restart, is_lake || !self.servers().is_empty() && flags.contains("://")),
            (Fault::FullDisk, self.machine.as_ref().is_some_and(|own| !writes_to_server || own.has_server(&w.target))),
            (Fault::Overlap, true),
            // No other process can write a DuckDB file that is being read, and a cluster does not read one moment.
            (Fault::BusyWriter, w.source.engine.name != DUCKDB.name && !is_lake),
        ];
        let mut faults: Vec<_> = can.into_iter().filter_map(|(fault, can)| can.then_some(fault)).collect();
        // A worker takes as long to come back as ten runs take.
        if is_lake {
            faults.extend(faults.clone().into_iter().filter(|fault| *fault != Fault::Restart).cycle().take(20));
        }
        faults
    }

    fn servers(&self) -> Vec<&Database> {
        let is_own = |database: &&Database| self.machine.as_ref().is_some_and(|own| own.has_server(database));
        [&self.w.source, &self.w.target].into_iter().filter(is_own).collect()
    }

    fn restart(&self, server: &Database, signal: &str) {
        self.machine.as_ref().unwrap().restart(server, signal);
        self.w.source.hang_up();
        self.w.target.hang_up();
    }

    /// Runs a pipeline, and brings about `fault` at some point of the run.
    pub fn strike(&mut self, track: &mut Track, fault: Fault) -> Run {
        let (w, point, size) = (self.w, self.random.f64(), self.random.f64());
        let start = || w.command(&format!("load --json {}", track.lane.flags)).spawn().unwrap();
        let start_and_wait = || {
            let run = start();
            // Later instants are likelier, because a run writes last.
            sleep(track.time.mul_f64(point.sqrt()));
            run
        };
        let mut sources = vec![self.shop.rows.clone()];
        self.proxy.wire().pieces = 0;
        let began = Instant::now();
        let (outcome, was_struck) = match fault {
            Fault::Nothing => (finish(start()), false),
            Fault::Kill => {
                let mut run = start_and_wait();
                run.kill().unwrap();
                let outcome = finish(run);
                let was_struck = outcome.code.is_none();
                (outcome, was_struck)
            }
            Fault::Interrupt => {
                let mut run = start_and_wait();
                let was_struck = is_running(&mut run) && signal("TERM", run.id());
                (finish(run), was_struck)
            }
            Fault::Cut | Fault::LostReply => {
                // The first retry comes after 200 ms, so a commit may arrive before it or during it.
                self.proxy.wire().trap = Some(match fault {
                    Fault::Cut => Trap::Cut((track.pieces as f64 * point) as usize),
                    _ => Trap::LoseReply(Duration::from_millis(400).mul_f64(point)),
                });
                (finish(start()), self.proxy.wire().trap.take().is_none())
            }
            Fault::Restart => {
                let (servers, run) = (self.servers(), start_and_wait());
                match servers.get((servers.len() as f64 * size) as usize) {
                    Some(server) => self.restart(server, "KILL"),
                    None => trino::kill_worker(),
                }
                let outcome = finish(run);
                let was_struck = outcome.stderr.contains("trying again") || outcome.code != Some(0);
                (outcome, was_struck)
            }
            Fault::FullDisk => {
                let machine = self.machine.as_ref().unwrap();
                machine.fill_disk(2f64.powf(10.0 + 8.0 * size) as u64);
                let (mut run, began) = (start(), Instant::now());
                // MariaDB waits for room, where the others fail.
                wait_until("a while has passed", || !is_running(&mut run) || began.elapsed() > 3 * track.time);
                machine.clear_disk();
                let outcome = finish(run);
                let was_struck = outcome.stderr.contains("trying again") || outcome.code != Some(0);
                // A server that could not write its log has stopped. MariaDB may fail to recover from a log that
                // tells of a file which it could not make, so it gets to shut down.
                self.servers().into_iter().filter(|_| was_struck).for_each(|server| self.restart(server, "TERM"));
                machine.remove_strays();
                (outcome, was_struck)
            }
            Fault::Overlap => {
                let [mut victim, second, third] = [start(), start(), start_and_wait()];
                victim.kill().unwrap();
                let [_, second, third] = [victim, second, third].map(finish);
                (if second.code == Some(0) { third } else { second }, true)
            }
            Fault::BusyWriter => {
                let (shop, is_over) = (&mut self.shop, AtomicBool::new(false));
                let (connect, url) = (w.source.engine.connect, &w.source.url);
                let outcome = thread::scope(|scope| {
                    scope.spawn(|| {
                        let mut writer = connect(url);
                        while !is_over.load(Ordering::SeqCst) && sources.len() < 100 {
                            shop.trade(|sql| drop(writer.run(sql).unwrap()));
                            sources.push(shop.rows.clone());
                            sleep(track.time / 20);
                        }
                    });
                    let outcome = finish(start());
                    is_over.store(true, Ordering::SeqCst);
                    outcome
                });
                (outcome, sources.len() > 1)
            }
        };
        self.proxy.drain();
        if w.target.can(Can::BeALake) && fault != Fault::Nothing {
            trino::wait_for_worker();
            trino::wait_for_queries();
        }
        if fault == Fault::Nothing {
            (track.time, track.pieces) = (began.elapsed(), self.proxy.wire().pieces);
        }
        Run { outcome, was_struck, sources }
    }
}
