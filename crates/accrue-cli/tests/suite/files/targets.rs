//! CSV and Parquet as targets.

use crate::world::World;

cases![
    values_survive_each_format,
    text_does_not_become_a_formula,
    a_file_is_replaced_whole_or_not_at_all,
    a_file_can_feed_a_pipeline
];

fn export(world: &World, to: &str, flags: &str) -> crate::world::Outcome {
    world.accrue(&format!("load --from $SOURCE --table t --to {to} {flags}"))
}

fn values_survive_each_format(world: &World) {
    world.source.run(
        "create table t (id integer, v text, price decimal(6,2), at timestamp);
         insert into t values (1, 'a,\"b\"\nñ', -1.5, '9999-12-31 10:00:00.000001'), (2, '', null, null), (3, null, 2, null)",
    );
    let rows = "1|a,\"b\"\nñ|-1.50|9999-12-31 10:00:00.000001; 2||~|~; 3|~|2.00|~";
    for to in ["out/a.csv", "a.tsv", "a.csv.gz", "a.parquet"] {
        export(world, to, "--mode replace").gives("inserted=3");
        assert_eq!(world.shown(to, "").split_once(": ").unwrap().1, rows, "{to}");
        export(world, to, "--mode replace").gives("loaded=0 unchanged=3");
    }
    export(world, "b.csv", "--mode replace --map id --map price --delimiter ';' --decimal , --encoding utf-8-sig")
        .exits(0);
    assert_eq!(std::fs::read_to_string(world.path("b.csv")).unwrap(), "\u{feff}id;price\n1;-1,50\n2;\n3;2,00\n");
}

fn text_does_not_become_a_formula(world: &World) {
    world.source.run("create table t (\"=v\" text); insert into t values ('=1+1'), ('@x'), ('-5'), (' +a'), ('a;=b')");
    export(world, "a.csv", "--mode replace").fails(0, &["before 4 of the values"]);
    assert_eq!(std::fs::read_to_string(world.path("a.csv")).unwrap(), "'=v\n'=1+1\n'@x\n-5\n' +a\n\"a;=b\"\n");
    export(world, "a.csv", "--mode replace --allow-formulas").gives("inserted=5 deleted=5");
    assert!(std::fs::read_to_string(world.path("a.csv")).unwrap().starts_with("=v\n=1+1\n"));
}

fn a_file_is_replaced_whole_or_not_at_all(world: &World) {
    world.source.run("create table t (id integer, n real); insert into t values (1, 1.5)");
    export(world, "a.csv", "").fails(2, &["mode \"insert\" cannot write a file", "\"replace\"", "warehouse.db"]);
    export(world, "a.xlsx", "--mode replace").fails(2, &["CSV, TSV or Parquet"]);
    export(world, "a.csv", "--mode replace --plan").gives("inserted=1");
    assert!(!world.path("a.csv").exists());
    export(world, "a.csv", "--mode replace").gives("inserted=1");
    export(world, "a.csv", "--mode replace --verify").exits(0);
    world.accrue("load --from 'a*.csv' --to a.csv --mode replace").fails(2, &["are one file"]);

    world.source.run("insert into t values (2, 2)");
    export(world, "a.csv", "--mode replace --verify").exits(3);
    export(world, "a.csv", "--mode replace --where 'id > 5'").fails(1, &["would be emptied"]);
    export(world, "a.csv", "--mode replace --map 'x=1 / (id - 2)'").fails(1, &["number 2", "nothing was written"]);
    assert_eq!(std::fs::read_to_string(world.path("a.csv")).unwrap(), "id,n\n1,1.5\n");
    let names = std::fs::read_dir(world.path("")).unwrap().map(|entry| entry.unwrap().file_name());
    assert_eq!(names.filter(|name| !name.to_string_lossy().contains(".db")).collect::<Vec<_>>(), ["a.csv"]);
}

fn a_file_can_feed_a_pipeline(world: &World) {
    world.source.run("create table t (id integer); insert into t values (1)");
    world.project(
        r#"[pipelines.second]
           from = "*.parquet"
           key = "id"
           [pipelines.first]
           query = "select id from t"
           to = "a.parquet"
           mode = "replace""#,
    );
    world.accrue("check").exits(0);
    world.accrue("run").exits(0).pipeline("first", "table_destination=a.parquet").pipeline("second", "inserted=1");
    assert_eq!(world.accrue("history").exits(0).objects.len(), 1);
}
