//! The tables in docs/types.md are what the connectors do.

use crate::engines::{DUCKDB, Database, Engine, MYSQL, POSTGRES, SQLITE};
use crate::world::World;

cases![the_documented_types_are_made];

const PAGE: &str = include_str!("../../../../docs/types.md");
/// In the order of the page's columns.
const ENGINES: [(&str, &Engine); 4] =
    [("PostgreSQL", &POSTGRES), ("SQLite", &SQLITE), ("MySQL", &MYSQL), ("DuckDB", &DUCKDB)];

/// The rows of the table under a heading, each as the types in each of its cells.
fn table(heading: &str) -> Vec<Vec<Vec<&'static str>>> {
    let section = PAGE.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
    let rows = section.lines().filter(|line| line.starts_with("| `"));
    rows.map(|row| row.split('|').skip(1).map(|cell| cell.split('`').skip(1).step_by(2).collect()).collect()).collect()
}

fn the_documented_types_are_made(w: &World) {
    let (source, _) = ENGINES.iter().find(|(_, engine)| engine.name == w.source.engine.name).unwrap();
    let rows = table(&format!("From {source}"));
    let types: Vec<_> = rows.iter().flat_map(|row| row[0].iter().map(move |ty| (*ty, row))).collect();
    assert!(types.len() > 10);
    let columns: Vec<String> = types.iter().enumerate().map(|(n, (ty, _))| format!("c{n} {ty}")).collect();
    w.source.run(&format!("create table t ({})", columns.join(", ")));
    let mut wrong = Vec::new();
    for (position, (name, engine)) in ENGINES.iter().enumerate().filter(|(_, (_, engine))| engine.is_available()) {
        let target = Database::new(engine, w.folder.path());
        w.accrue(&format!("load --from $SOURCE --to {} --table t --mode replace", target.url)).exits(0);
        let listed = w.accrue(&format!("tables {}", target.url)).objects.remove(0);
        let own = w.accrue("tables $SOURCE").objects.remove(0);
        for (n, (ty, row)) in types.iter().enumerate() {
            // A cell with no type says "the same".
            let expected = row[position + 1].first().copied().or(own["columns"][n]["type"].as_str()).unwrap();
            let made = listed["columns"][n]["type"].as_str().unwrap();
            wrong.extend((spelling(made) != spelling(expected)).then(|| format!("{ty} is {made} in {name}")));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

/// MariaDB adds to an integer the width in which it is shown, and leaves out a precision of 0.
fn spelling(ty: &str) -> String {
    let ty = ty.to_lowercase().replace("(0)", "");
    match ty.split_once("int(").zip(ty.split_once(')')) {
        Some(((size, _), (_, rest))) if ty != "tinyint(1)" => format!("{size}int{rest}"),
        _ => ty,
    }
}
