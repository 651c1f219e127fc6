//! Saved state only saves time, so a run must be right whatever has become of it.

use fastrand::Rng;
use rusqlite::Connection;
use serde_json::Value;

use super::{cases, mutated, noise, pick};
use crate::{Control, Options, Project, Status};

const PIPELINES: [&str; 6] = [
    "table = 't'\nmode = 'upsert'\ndeletes = 'delete'",
    "table = 't'\nmode = 'upsert'\ndeletes = 'delete'\ncursor = 'day'\nlookback = '2 days'",
    "table = 't'\nmode = 'partition'\npartition = { column = 'day', every = 'month' }",
    "query = 'select * from t'\nmode = 'partition'\npartition = { column = 'day', every = 'month' }",
    "query = 'select * from t'\nmode = 'replace'",
    "from = 't.csv'\nmode = 'replace'",
];

/// Changes one value somewhere in `state`, or takes it out.
fn damage(state: &mut Value, random: &mut Rng) {
    match state {
        Value::Object(fields) if !fields.is_empty() && random.u8(..8) > 0 => {
            let name = pick(random, &fields.keys().cloned().collect::<Vec<_>>());
            match random.u8(..8) {
                0 => drop(fields.remove(&name)),
                1 => drop(fields.remove(&name).map(|value| fields.insert(mutated(random, &[&name]), value))),
                _ => damage(&mut fields[&name], random),
            }
        }
        Value::Array(items) if !items.is_empty() => match (random.usize(..items.len()), random.u8(..4)) {
            (at, 0) => drop(items.remove(at)),
            (at, 1) => items.push(items[at].clone()),
            (at, _) => damage(&mut items[at], random),
        },
        Value::String(text) => *text = if random.bool() { mutated(random, &[text]) } else { noise(random, 2) },
        Value::Number(_) => *state = pick(random, &[0, 1, 1 << 40, u64::MAX]).into(),
        _ => *state = Value::Null,
    }
}

#[test]
fn a_run_is_right_after_its_state_is_damaged() {
    cases(
        100,
        |random| (pick(random, &PIPELINES), random.u64(..)),
        |(pipeline, seed)| {
            let (folder, mut random) = (tempfile::tempdir().unwrap(), Rng::with_seed(*seed));
            let [source, target] = ["s.db", "w.db"].map(|name| Connection::open(folder.path().join(name)).unwrap());
            let text = format!("[defaults]\nfrom = 's.db'\nto = 'w.db'\n[pipelines.t]\n{pipeline}");
            let project = Project::parse(&text, &folder.path().join("accrue.toml")).unwrap();
            let value = |database: &Connection, query: &str| {
                database.query_row(query, [], |row| row.get::<_, String>(0)).unwrap()
            };
            let rows = |database| value(database, "select group_concat(id || ',' || day, char(10) order by id) from t");
            let run = |change: &str, state: &str| {
                source.execute_batch(&format!("pragma synchronous = off; {change}")).unwrap();
                std::fs::write(folder.path().join("t.csv"), format!("id,day\n{}\n", rows(&source))).unwrap();
                let report = project.run(&[], &Options::default(), &Control::default()).unwrap().remove(0);
                assert_eq!((report.error, report.status), (None, Status::Success), "{state}");
                assert_eq!(rows(&target), rows(&source), "{state}");
            };
            run(
                "create table t (id int primary key, day date); insert into t values (1, '2020-01-01'), (2, '2020-02-01'), (3, '2020-03-01')",
                "",
            );

            let mut state: Value = serde_json::from_str(&value(&target, "select state from _accrue_state")).unwrap();
            (0..3).for_each(|_| damage(&mut state, &mut random));
            target.execute("update _accrue_state set state = ?", [state.to_string()]).unwrap();
            let cut = "update _accrue_hashes set entries = substr(entries, ?)";
            target.execute(cut, [pick(&mut random, &[1, 1, 2, 17, 99])]).unwrap();
            // No position passes the present, so a damaged one still finds a row of today.
            let day = if pipeline.contains("cursor") { "date('now')" } else { "'2020-02-02'" };
            run(&format!("delete from t where id = 2; insert into t values (4, {day})"), &state.to_string());
        },
    );
}
