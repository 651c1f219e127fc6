//! Delimited text, as people and programs write it.

use crate::world::World;

cases![
    a_large_files_last_rows_count_as_much_as_its_first,
    every_way_of_saving_gives_the_same_rows,
    quotes_keep_what_is_in_them,
    types_lose_nothing,
    types_come_from_the_whole_file,
    a_header_is_not_taken_for_a_title,
    what_the_values_do_not_settle_is_asked,
    other_encodings_are_named,
    a_line_that_does_not_match_the_header_is_a_bad_row,
    the_targets_types_decide,
    limits_are_refused,
    files_are_listed_and_drafted,
];

fn every_way_of_saving_gives_the_same_rows(world: &World) {
    let clean = "id,name,price,sold\n1,Peña,1234.50,2026-04-03\n2,,0.25,2026-12-25\n";
    let utf16: Vec<u8> =
        format!("\u{feff}{}", clean.replace(',', "\t")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        clean.to_owned(),
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        clean.replace('\n', "\r").trim_end().to_owned(),
        clean.replace(',', "|"),
        clean.replace(',', ", "),
        clean.replace('\n', ",\n"),
        clean.replace('\n', "\n\n,,,\n"),
        format!("sep=,\n{clean}"),
        format!("Sales report\nExported,2026-12-31\n\n{clean}"),
        format!("Sales report,,,\n{clean}"),
        " id ;name ;price; sold\n1;Peña;1.234,50;03/04/2026\n2;;0,25;25/12/2026\n".to_owned(),
        "id,name,price,sold\n1,Peña,\"1,234.50\",4/3/2026\n2,,.25,12/25/2026\n".to_owned(),
        "id;name;price;sold\n1;Peña;1 234,5;3 de abril de 2026\n2;;0,25;25-dic-2026\n".to_owned(),
        "\"id\",\"name\",\"price\",\"sold\"\n\"1\",\"Peña\",\"1234.50\",\"Apr 3, 2026\"\n\"2\",\"\",\"0.25\",\"Dec 25, 2026\"".to_owned(),
    ];
    for contents in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        let expected =
            "id integer, name text, price decimal(15,2), sold date: 1|Peña|1234.50|2026-04-03; 2|~|0.25|2026-12-25";
        world.reads("a.csv", contents, expected);
    }
    world.write("b.csv", "ID,NAME\n1,a\n");
    world.target.run("create table t (id integer primary key, name text)");
    world.load_file("b.csv", "--key id").gives("inserted=1");
}

fn quotes_keep_what_is_in_them(world: &World) {
    let text = "a,b\n1,\"x, \"\"y\"\"\r\nz\"\n2,\"\"\n3,\n4,NULL\n5,\\N\n6, 5\" disk \n";
    world.reads("a.csv", text, "a integer, b text: 1|x, \"y\"\r\nz; 2|; 3|~; 4|NULL; 5|\\N; 6| 5\" disk ");
    world.reads("a.csv", "a,b,c\n1,\"\",\n2,3,4", "a integer, b text, c integer: 1||~; 2|3|4");
    world.reads("a.csv", "a, b, c\n1,\"x, y\", z\n2, \"v, w\", u", "a integer, b text, c text: 1|x, y|z; 2|v, w|u");
    world.reads("a.tsv", "a\tb\n1\t\"Big\" Bob\n", "a integer, b text: 1|\"Big\" Bob");

    // Fields of every length end at every place in the pieces that a file is read in.
    let mut random = fastrand::Rng::with_seed(1);
    let values: Vec<String> = (0..6000)
        .map(|_| (0..random.usize(1..200)).map(|_| random.choice(['ñ', '"', ',', '\r', '\n', 'x']).unwrap()).collect())
        .collect();
    let lines = values.iter().enumerate().map(|(n, value)| format!("{n},\"{}\"\r\n", value.replace('"', "\"\"")));
    world.write("long.csv", format!("id,v\r\n{}", lines.collect::<String>()));
    world.load_file("long.csv", "--key id").gives("inserted=6000");
    world.target.holds("select v from t order by id", &values.join("; "));

    world.write("open.csv", "id,v\n1,a\n2,\"b\n3,c\n");
    world.load_file("open.csv", "--key id").fails(1, &["open.csv", "line 3 is never closed"]);
}

fn types_lose_nothing(world: &World) {
    for (values, expected) in [
        ("00501 10001", "text: 00501; 10001"),
        ("+50422 7", "text: +50422; 7"),
        ("(504) 7", "text: (504); 7"),
        ("(5.50) 7.25-", "decimal(15,2): -5.50; -7.25"),
        ("12E3 7", "text: 12E3; 7"),
        ("9007199254740993 -1", "integer: 9007199254740993; -1"),
        ("18446744073709551615 1", "decimal(38,0): 18446744073709551615; 1"),
        ("1e-12 1.0e40", "decimal: 0.000000000001; 10000000000000000000000000000000000000000"),
        ("1.234 5.678", "decimal(15,3): 1.234; 5.678"),
        ("TRUE false", "boolean: true; false"),
        ("7:05 23:00:01", "time: 07:05:00; 23:00:01"),
        ("2026-01-01 2026-01-01T10:00:00.5", "timestamp: 2026-01-01 00:00:00; 2026-01-01 10:00:00.500000"),
        (
            "2026-01-01T10:00Z 2026-01-01T10:00-06:00",
            "timestamptz: 2026-01-01 10:00:00+00:00; 2026-01-01 16:00:00+00:00",
        ),
        ("2026-01-01T10:00Z 2026-01-01T10:00", "text: 2026-01-01T10:00Z; 2026-01-01T10:00"),
        ("13/01/2026 01/13/2026", "text: 13/01/2026; 01/13/2026"),
    ] {
        world.reads("a.csv", format!("v\n{}\n", values.replace(' ', "\n")), &format!("v {expected}"));
    }
}

fn types_come_from_the_whole_file(world: &World) {
    world.write("a.csv", format!("v\n{}2.6\n", "3\n".repeat(30_000)));
    world.load_file("a.csv", "--mode replace").gives("inserted=30001");
    world.target.holds("select min(v), count(*) from t", "2.6|30001");
    // Two threads share the rows of a large file.
    world.write(
        "large.csv",
        format!("a,b,c\n{}00501,1,x\n1,2.5,x\n", format!("1,1,{}\n", "x".repeat(2000)).repeat(1000)),
    );
    assert!(world.shown("large.csv", "").starts_with("a text, b decimal(15,1), c text"));
    world.write("b.csv", "id,v\n1,2\n2,3\nA3,9\n");
    world.accrue("load --from b.csv --to $TARGET --key id").fails(0, &["\"id\" is read as text, because it has 'A3'"]);
}

fn a_header_is_not_taken_for_a_title(world: &World) {
    world.reads("a.csv", "name\nAna María\nSmith; John\nBob\n", "name text: Ana María; Smith; John; Bob");
    world.reads("a.csv", ",a,a\n0,x,y\n1,z,w\n", "column_1 integer, a text, a_2 text: 0|x|y; 1|z|w");
    world.reads("a.csv", "Report\nregion,2025,2026\nN,1,2\n", "region text, 2025 integer, 2026 integer: N|1|2");
    world.write("a.csv", "from,to\nx,y\nid,v\n1,2\n");
    assert_eq!(world.shown("a.csv", r#""skip_rows": 2"#), "id integer, v integer: 1|2");
    world.write("a.csv", "id v\n1 2\n");
    assert_eq!(world.shown("a.csv", r#""delimiter": " ""#), "id integer, v integer: 1|2");
}

fn what_the_values_do_not_settle_is_asked(world: &World) {
    world.write("a.csv", "id;sold;price\n1;03/04/2026;1.234\n");
    world
        .load_file("a.csv", "--key id")
        .fails(2, &["\"sold\" has 03/04/2026", "date_format", "\"price\" has 1.234", "set decimal"]);
    assert!(!world.target.has_table("t"));
    assert_eq!(world.shown("a.csv", ""), "id integer, sold text, price text: 1|03/04/2026|1.234");
    world.load_file("a.csv", "--key id --map id --plan").gives("inserted=1");
    world.load_file("a.csv", "--key id --date-format %m/%d/%Y --decimal ,").gives("inserted=1");
    world.target.holds("select sold, price from t", "2026-03-04|1234");
    world.load_file("a.csv", "--key id --date-format soon --decimal x").fails(2, &["date_format must", "decimal must"]);

    let text = "a;b;c;d\n03/04/2026;25/04/2026;1.234;0,5\n";
    world.reads("b.csv", text, "a date, b date, c integer, d decimal(15,1): 2026-04-03|2026-04-25|1234|0.5");
}

fn other_encodings_are_named(world: &World) {
    world.write("a.csv", b"id,name\r\n1,Ana\r\n2,Pe\xf1a \x80\r\n");
    world.load_file("a.csv", "--key id").fails(2, &["a.csv line 3 is not UTF-8", "set encoding"]);
    world.load_file("a.csv", "--key id --encoding windows-1252").gives("inserted=2");
    world.target.holds("select name from t where id = 2", "Peña €");
    world.write("b.csv", b"i\0d\0\n\x001\0");
    world.load_file("b.csv", "--key id").fails(2, &["utf-16le"]);
}

fn a_line_that_does_not_match_the_header_is_a_bad_row(world: &World) {
    world.write("a.csv", "id,name\n1,a\n2,\"b\nb\"\n3,c\n4,d\n");
    let flags = "--key id --mode upsert --deletes delete";
    world.load_file("a.csv", flags).gives("inserted=4");
    world.write("a.csv", "id,name\n1,a\n2,\"b\nb\"\n3,Smith, John\n4\n5,e\n");
    world
        .load_file("a.csv", flags)
        .fails(1, &["id = 3, at a.csv line 5", "the header has 2 fields, and the line has 3"]);
    world.load_file("a.csv", &format!("{flags} --on-bad-row reject")).gives("inserted=1 rejected=2 deleted=0");
    world.target.holds("select name from t where id > 2 order by id", "c; d; e");
    world
        .target
        .holds("select row_key from _accrue_rejects order by 1", "id = 3, at a.csv line 5; id = 4, at a.csv line 6");

    world.write("b.csv", "id,name\nx,y,z\n");
    world.accrue("load --from b.csv --to $TARGET --mode replace").fails(1, &["b.csv line 2", "the line has 3"]);
}

fn the_targets_types_decide(world: &World) {
    world.target.run("create table t (id integer primary key, code text, sold date, price decimal(6,2), paid boolean)");
    world.write(
        "a.csv",
        "id;code;sold;price;paid\n007;1,50;13/04/2026;(1,5);sí\n8;03/04/2026;soon;2;no\n9;;01/04/2026;0,125;0\n",
    );
    world.load_file("a.csv", "--key id").fails(1, &["a.csv line 3", "sold", "'soon'"]);
    world.load_file("a.csv", "--key id --on-bad-row reject").gives("inserted=1 rejected=2");
    world.target.holds("select * from t", "7|1,50|2026-04-13|-1.5|1");
}

fn limits_are_refused(world: &World) {
    world.write("wide.csv", "a,".repeat(5000));
    world.load_file("wide.csv", "--mode replace").fails(1, &["more than 4096 columns"]);
    world.write("long.csv", format!("a,b\n1,\"{}\"\n", "x".repeat(17 << 20)));
    world.load_file("long.csv", "--mode replace").fails(1, &["line 2 is longer than 16 MB"]);
    world.write("empty.csv", "");
    world.load_file("empty.csv", "--mode replace").fails(1, &["empty.csv is empty"]);
    world.load_file("none.csv", "--mode replace").fails(2, &["no such file"]);
    world.load_file("none*.csv", "--mode replace").fails(2, &["no file matches"]);
    world.write("a.csv", "a\n1\n");
    world.load_file("a.csv", "--mode replace --query 'select 1'").fails(2, &["query needs a database"]);
}

fn files_are_listed_and_drafted(world: &World) {
    world.write("daily sales.csv", "id,total\n1,2.50\n");
    let listed = world.accrue("tables 'daily sales.csv'");
    assert_eq!(listed.exits(0).objects[0]["table"], "daily sales");
    assert_eq!(listed.objects[0]["columns"][1]["type"], "decimal(15,2)");
    assert!(world.accrue("preview 'daily sales.csv' --where 'total > 2'").exits(0).stdout.contains("2.50"));
    world.accrue("init --from 'daily sales.csv' --to $TARGET").exits(0);
    world.accrue("check").exits(0);
    world.accrue("run").gives("inserted=1 table_destination=daily_sales");
}

fn a_large_files_last_rows_count_as_much_as_its_first(world: &World) {
    let load = |last: &str| {
        let rows: String = (1..=2000).map(|n| format!("{n};7;2026-01-02;{}\n", "x".repeat(600))).collect();
        world.write("a.csv", format!("id;n;day;note\n{rows}0;{last};\n"));
        world.target.run("drop table if exists t; drop table if exists _accrue_state");
        world.target.run("create table t (id int primary key, n numeric(9,3), day date, note text)");
        world.load_file("a.csv", "--key id --mode upsert")
    };
    for last in ["0.5;2026-12-25", "0,5;25/12/2026", "0.5;12/25/2026"] {
        load(last).gives("inserted=2001");
        world.target.holds("select id from t where n = 0.5 and day = '2026-12-25'", "0");
        let file = std::fs::File::options().append(true).open(world.path("a.csv"));
        std::io::Write::write_all(&mut file.unwrap(), b"-1;1;2026-01-01;more\n").unwrap();
        world.load_file("a.csv", "--key id --mode upsert").gives("extracted=2002 inserted=1 transferred=1");
    }
    load("1.500;2026-12-25").fails(2, &["1.500", "set decimal"]);
    load("1;03/04/2026").fails(2, &["03/04/2026", "set date_format"]);
    load("1;soon").fails(1, &["a.csv line 2002", "'soon'"]);
}
