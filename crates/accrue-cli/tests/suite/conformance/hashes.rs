//! Where a database cannot say what was written, hashes of its rows miss no change and invent none.

use crate::engines::Can;
use crate::world::World;

cases![a_change_in_any_column_of_either_side_is_found];

fn a_change_in_any_column_of_either_side_is_found(w: &World) {
    if w.target.can(Can::BeALake) {
        return w.skip("a cluster compares values, and keeps no hashes");
    }
    w.source.run(
        "create table t (id int primary key, b bigint, n numeric(12,2), s varchar(9), long_ {text}, d date, at {timestamp})",
    );
    let long = "é".repeat(600);
    w.source.run(&format!(
        "insert into t values (1, 1, 12.5, 'a', '{long}', '2024-02-29', '2024-01-01 10:00:00.5'),
            (2, 2, -0.05, '', 'ñ', '0999-01-01', '1969-12-31 23:59:59.000001'), (3, null, null, null, null, null, null),
            (4, 0, 7, 'x', '', '1970-01-01', '2024-01-01 00:00:00')"
    ));
    // A query has no mark in any database.
    let load = || w.load("--query 'select * from t' --into u --key id --mode upsert");
    load().gives("inserted=4");
    load().gives("unchanged=4 transferred=0");
    for (change, rows) in [
        ("b = 3 - b where id < 3", 2),
        ("b = 4294967296 where id = 2", 1),
        ("n = -n where id = 1", 1),
        ("b = 0 where id = 3", 1),
        ("s = '' where id = 3", 1),
        ("s = 'A' where id = 1", 1),
        ("s = '', long_ = 'x' where id = 4", 1),
        ("d = '1970-01-02' where id = 4", 1),
        ("at = '2024-01-01 00:00:00.000001' where id = 4", 1),
    ] {
        let found = format!("updated={rows} transferred={rows}");
        w.target.run(&format!("update u set {change}"));
        load().gives(&found);
        w.source.run(&format!("update t set {change}"));
        load().gives(&found);
    }
    load().gives("unchanged=4 transferred=0");
    w.target.run("delete from u where id = 3");
    w.source.run("insert into t (id) values (5)");
    load().gives("inserted=2 transferred=2");
}
