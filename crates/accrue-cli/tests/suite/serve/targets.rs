//! What the server reads back from each kind of target.

use super::Served;
use crate::world::World;

cases![missed_runs_are_made_up_once];

fn missed_runs_are_made_up_once(w: &World) {
    w.source.run("create table t (id integer primary key); insert into t values (1)");
    w.project(
        "[pipelines.plain]\ntable = 't'\ninto = 'plain'\nschedule = '0 0 1 1 *'
        [pipelines.whole]\ntable = 't'\ninto = 'whole'\nschedule = '0 0 1 1 *'\nfull_schedule = '0 0 1 7 *'",
    );
    w.accrue("run --now 2020-06-01T00:00:00Z").exits(0);
    w.source.run("insert into t values (2)");

    let mut served = Served::start(w);
    let (plain, whole) = (served.report("plain", 1), served.report("whole", 1));
    assert!(plain["rows_inserted"] == 1 && plain["full"].is_null() && whole["full"] == true, "{plain} {whole}");
    served.terminate();

    let project = std::fs::read_to_string(w.path("accrue.toml")).unwrap();
    w.write("accrue.toml", project + "\n[pipelines.clock]\ntable = 't'\nschedule = '* * * * * *'");
    let mut served = Served::start(w);
    served.report("clock", 2);
    served.terminate();
    assert_eq!(["plain", "whole"].map(|name| w.accrue(&format!("history {name}")).objects.len()), [2, 2]);
}
