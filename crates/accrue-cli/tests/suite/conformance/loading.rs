//! The main job: add the rows whose key is not there yet.

use crate::engines::Can;
use crate::world::World;

cases![
    only_new_rows_are_loaded,
    a_query_is_loaded,
    a_job_maps_columns,
    every_table_is_loaded,
    a_users_table_keeps_its_definition,
    a_mapped_identity_column_need_not_be_the_key,
    rows_deleted_from_the_target_come_back,
    a_filter_limits_the_rows,
    many_batches_are_loaded,
];

fn only_new_rows_are_loaded(w: &World) {
    w.source.run("create table t (id int primary key, v varchar(20))");
    w.source.fill("t", 1..=847, "{n}, 'row {n}'");
    let first = w.load("--table t");
    first.gives("extracted=847 loaded=847 table_destination=t status=success").has(&w.transferred(847));
    assert_eq!(first.objects[0]["sample_data"].as_array().unwrap().len(), 5);
    w.load("--table t").gives("extracted=847 loaded=0 transferred=0");
    w.source.fill("t", 848..=862, "{n}, 'row {n}'");
    w.source.run("update t set v = 'changed' where id <= 100");
    w.load("--table t").gives("extracted=862 loaded=15").has(&w.transferred(15));
    w.target.holds("select count(*), count(distinct id), max(id) from t where v <> 'changed'", "862|862|862");
    let is_unique = w.target.attempt("insert into t values (1, 'again')").is_err();
    assert_eq!(is_unique, !w.target.can(Can::BeALake), "the table has a unique key");
}

fn a_query_is_loaded(w: &World) {
    w.source.run("create table t (id int, kind varchar(5)); insert into t values (1, 'a'), (2, 'a'), (3, 'b')");
    let flags = "--query 'select kind, count(*) as n from t group by kind; -- all' --into kinds --key kind";
    w.load(flags).gives("extracted=2 inserted=2");
    w.source.run("insert into t values (4, 'c'), (5, 'a')");
    w.load(flags).gives("extracted=3 inserted=1").has(&w.transferred(1));
    w.target.holds("select * from kinds order by 1", "a|2; b|1; c|1");
}

fn a_job_maps_columns(w: &World) {
    w.source.run(
        r#"create table "Customers" ("Id" varchar(5), "Name" {text}, "City" {text}, "Country" {text}, "Since" date);
        insert into "Customers" values ('A', 'Straße ñ', 'León', 'México', '2024-02-29'), ('B', null, null, 'Perú', null),
            ('C', 'x', null, null, '1999-12-31')"#,
    );
    let mapping = |column, transform, target| {
        format!(r#"{{"source_column": "{column}", "transform_type": "{transform}", "target_column": "{target}"}}"#)
    };
    let mappings = [
        ("id", "none", "Id"),
        ("Name", "upper", "up"),
        ("City", "lower", "low"),
        ("Since", "year", "y"),
        ("Since", "month", "m"),
        ("Since", "day", "d"),
    ];
    let mappings = mappings.map(|(column, transform, target)| mapping(column, transform, target)).join(", ");
    let concat = r#"{"type": "concat", "column1": "City", "column2": "Country", "target_column": "place"}"#;
    w.write("job.json", format!(r#"{{"source_table": "customers", "sql_query": null, "target_table": "dim", "business_key": "Id", "column_mappings": [{mappings}, {concat}]}}"#));
    w.write(".env", format!("OLTP_URL={}\nOLAP_URL={}", w.source.url, w.target.url));
    w.accrue("load --job job.json").gives("extracted=3 loaded=3");
    w.accrue("load --job job.json").gives("extracted=3 loaded=0");
    w.target.holds(
        "select * from dim order by 1",
        "A|STRASSE Ñ|león|2024|2|29|León México; B|~|~|~|~|~|Perú; C|X|~|1999|12|31|~",
    );
}

fn every_table_is_loaded(w: &World) {
    let tables = "create table z_parent (id int primary key);
        create table a_child (id int primary key, parent int, foreign key (parent) references z_parent (id))";
    w.source.run(&format!("{tables}; insert into z_parent values (1); insert into a_child values (1, 1), (2, 1)"));
    w.source.run("create view a_view as select id from z_parent");
    w.target.run(tables);
    let outcome = w.load("--table '*'");
    outcome.exits(0).pipeline("z_parent", "loaded=1").pipeline("a_child", "loaded=2");
    assert_eq!(outcome.objects.len(), 2);
    w.load("--table 'a_*' --into 'raw_{table}'").gives("loaded=2 table_destination=raw_a_child");
}

fn a_users_table_keeps_its_definition(w: &World) {
    if w.target.can(Can::BeALake) {
        return w.skip("the target has no defaults or identity columns");
    }
    w.source.run("create table t (id int primary key, v varchar(5)); insert into t values (10, 'a'), (20, 'b')");
    w.target.run("create table t (sk {identity}, v varchar(9), note varchar(9) default 'none' not null, id bigint)");
    w.load("--table t").gives("inserted=2");
    w.source.run("insert into t values (30, 'c'); update t set v = 'z' where id = 10");
    w.load("--table t").gives("inserted=1");
    w.load("--table t --mode upsert").gives("inserted=0 updated=1");
    // An engine may skip numbers between one statement and the next.
    w.target.holds("select * from t where sk < 3 order by id", "1|z|none|10; 2|b|none|20");
    w.target.holds("select v, note, id from t where sk >= 3", "c|none|30");
}

fn a_mapped_identity_column_need_not_be_the_key(w: &World) {
    if w.target.can(Can::BeALake) {
        return w.skip("the target has no defaults or identity columns");
    }
    w.source.run("create table t (id int, code int, v varchar(9)); insert into t values (7, 1, 'old')");
    w.target.run("create table t (id {identity}, code int, v varchar(9))");
    w.load("--table t --key code --mode upsert").gives("inserted=1");
    w.source.run("update t set v = 'new'");
    w.load("--table t --key code --mode upsert").gives("updated=1");
    w.target.holds("select * from t", "7|1|new");
}

fn rows_deleted_from_the_target_come_back(w: &World) {
    w.source.run("create table t (id int primary key)");
    w.source.fill("t", 1..=50, "{n}");
    w.load("--table t").gives("inserted=50");
    w.target.run("delete from t where id in (7, 8); insert into t values (100), (101)");
    w.load("--table t").gives("inserted=2").has(&w.transferred(2));
    w.target.run("delete from t");
    w.load("--table t").gives("inserted=50");
    w.target.run("drop table t");
    w.load("--table t").gives("inserted=50");
}

fn a_filter_limits_the_rows(w: &World) {
    w.source
        .run("create table t (id int primary key, v int); create table wanted (id int); insert into wanted values (1)");
    w.source.run("insert into t values (1, 1), (2, 2)");
    let flags = "--table t --mode upsert --where 'id in (select id from wanted) -- note'";
    w.load(flags).gives("extracted=1 inserted=1");
    w.source.run("update wanted set id = 2; update t set v = 9 where id = 1");
    w.load(flags).gives("extracted=1 inserted=1");
    w.source.run("update wanted set id = 1");
    w.load(flags).gives("extracted=1 updated=1");
}

fn many_batches_are_loaded(w: &World) {
    w.source.run("create table t (a int, b varchar(9), v int, primary key (a, b))");
    w.source.fill("t", 1..=20_000, "{n} % 100, 'k{n}', {n}");
    w.load("--table t --mode upsert").gives("inserted=20000");
    w.source.run("update t set v = -v where a = 7");
    w.load("--table t --mode upsert").gives("extracted=20000 updated=200").has(&w.transferred(200));
    w.target.holds("select count(*) from t where v < 0", "200");
}
