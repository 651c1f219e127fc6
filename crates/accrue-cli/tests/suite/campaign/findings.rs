//! Faults that are too particular for the campaign to meet by chance.

use std::io::{BufRead, BufReader, Read};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::proxy::{Proxy, Trap};
use crate::world::{World, signal};

cases![
    a_row_that_changes_back_is_put_right_without_a_snapshot,
    a_run_that_is_stopped_in_doubt_says_so,
    the_draft_of_a_killed_export_is_swept_up,
];

fn a_row_that_changes_back_is_put_right_without_a_snapshot(w: &World) {
    w.source.run("create table t (id int primary key, v int) engine = MyISAM; create view v as select * from t");
    w.source.fill("t", 1..=200, "{n}, 0");
    let (connect, url) = (w.source.engine.connect, &w.source.url);
    for (table, flags) in [("t", "--table t --mode replace"), ("v", "--table v --mode replace")] {
        for round in 0..7 {
            let is_over = AtomicBool::new(false);
            std::thread::scope(|scope| {
                scope.spawn(|| {
                    let mut writer = connect(url);
                    while !is_over.load(Ordering::SeqCst) {
                        writer.run("update t set v = 1 - v").unwrap();
                    }
                });
                let outcome = w.load(flags);
                is_over.store(true, Ordering::SeqCst);
                outcome.exits(0);
            });
            // Whichever value the run hashed and did not fetch, half of the rows go back to it.
            let settled = format!("(id >> {round}) % 2");
            w.source.run(&format!("update t set v = {settled}"));
            w.load(flags).exits(0);
            w.target.holds(&format!("select count(*) from {table} where v = {settled}"), "200");
        }
    }
}

fn a_run_that_is_stopped_in_doubt_says_so(w: &World) {
    w.source.run("create table t (id int primary key); insert into t values (1)");
    w.load("--table t").gives("inserted=1");
    w.source.run("insert into t values (2)");
    let proxy = Proxy::default();
    proxy.wire().trap = Some(Trap::LoseReply(Duration::from_secs(1)));
    let mut run =
        w.command(&format!("load --from $SOURCE --to {} --table t", proxy.before([&w.target.url])[0])).spawn().unwrap();
    let (mut errors, mut text) = (BufReader::new(run.stderr.take().unwrap()), String::new());
    errors.read_line(&mut text).unwrap();
    signal("TERM", run.id());
    errors.read_to_string(&mut text).unwrap();
    assert!(run.wait().unwrap().success() || text.contains("the rows may be there"), "{text}");
    assert!(!text.contains("nothing was written"), "{text}");
    proxy.drain();
    w.target.holds("select count(*) from t", "2");
}

fn the_draft_of_a_killed_export_is_swept_up(w: &World) {
    w.source.run("create table t (id int); insert into t values (1)");
    let drafts = [".accrue-draft-killed", ".accrue-draft-active"];
    drafts.iter().for_each(|name| w.write(name, "id\n"));
    let active = std::fs::File::open(w.path(drafts[1])).unwrap();
    active.lock().unwrap();
    w.accrue("load --from $SOURCE --table t --to t.csv --mode replace").gives("inserted=1");
    assert_eq!(drafts.map(|name| w.path(name).exists()), [false, true]);
}
