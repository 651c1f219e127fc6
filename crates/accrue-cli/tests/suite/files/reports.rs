//! Files that were made to be read by people, with rows that are not data.

use super::formats::workbook;
use crate::world::{Outcome, World};

cases![
    totals_that_add_up_are_left_out,
    more_of_the_header_is_left_out,
    data_that_looks_like_neither_is_kept,
    a_row_that_may_be_data_stops_the_run,
    a_filter_that_names_the_row_decides,
    a_growing_report_loses_no_row,
    a_large_reports_total_is_found_too,
];

fn csv(rows: &str) -> String {
    rows.replace("; ", "\n") + "\n"
}

fn load(world: &World, flags: &str) -> Outcome {
    world.accrue(&format!("load --from a.csv --to $TARGET {flags}"))
}

fn totals_that_add_up_are_left_out(world: &World) {
    let data = "region text, item text, v integer: N|a|1; N|b|2; S|a|4; W|a|8; W|b|16";
    for rows in [
        "N,a,1; N,b,2; S,a,4; W,a,8; W,b,16; Total,,31",
        "N,a,1; N,b,2; Subtotal,,3; S,a,4; Subtotal,,4; W,a,8; W,b,16; Subtotal,,24",
        "N,a,1; N,b,2; N Total,,3; S,a,4; S Total,,4; W,a,8; W,b,16; W Total,,24; Grand Total,,31",
        "N,a,1; N,b,2; ,Total N,3; S,a,4; ,Total S,4; Suma,,7; W,a,8; W,b,16; ,Total W,24; Suma,,24; TOTAL:,,31",
    ] {
        world.reads("a.csv", csv(&format!("region,item,v; {rows}")), data);
    }
    world.reads(
        "a.csv",
        "a;b;v\nx;y;1.000,50\nx;z;2,25\n\n;Total general:;1.002,76\n",
        "a text, b text, v decimal(15,2): x|y|1000.50; x|z|2.25",
    );
    world.reads("a.csv", csv("a,v,mean; x,$2,1; y,$3,3; Total,$5,2"), "a text, v text, mean integer: x|$2|1; y|$3|3");
    world.reads("a.csv", csv("id,v; 1,2; 2,3; Total,5"), "id integer, v integer: 1|2; 2|3");
    world.load_file("a.csv", "--mode replace").gives("inserted=2").fails(0, &["row 4 is left out"]);
    load(world, "--mode replace --into u --where 'v > 0'").gives("inserted=2");

    let rows: &[&[&str]] = &[&["a", "v"], &["x", "=1"], &["y", "=2"], &["Total", "=3"], &["z", "=4"], &["Total", "=4"]];
    workbook(world, false, &[("s", rows)]);
    world.accrue("load --from a.xlsx --to $TARGET --mode replace").gives("inserted=3").fails(0, &["2 rows are left"]);
}

fn more_of_the_header_is_left_out(world: &World) {
    for (rows, names) in [
        ("Who,,Values; id,name,v; 1,a,2; 2,b,3", ["id", "name", "v"]),
        ("id,Details,; ,name,v; 1,a,2; 2,b,3", ["id", "name", "v"]),
        ("Q1,,Q2; n,name,n; 1,a,2; 2,b,3", ["Q1 n", "name", "Q2 n"]),
        ("id,name,v; 1,a,2; id,name,v; 2,b,3", ["id", "name", "v"]),
        ("id,name,v; 1,a,2; \u{feff}id,name,v; 2,b,3", ["id", "name", "v"]),
    ] {
        let [id, name, v] = names;
        world.reads("a.csv", csv(rows), &format!("{id} integer, {name} text, {v} integer: 1|a|2; 2|b|3"));
    }
    world.reads("a.csv", csv("a,b; x,y; a,b; z,w"), "a text, b text: x|y; z|w");
}

fn data_that_looks_like_neither_is_kept(world: &World) {
    for rows in [
        "BP,2; Shell,3; Total,6",
        "BP,2; Total,2; YPF,4",
        "BP,2; Shell,3; Totalgaz,5",
        "BP,2; Total,2",
        "BP,2; YPF,3; Total,5; BP,1; Total,7; BP,1; Total,9",
        "BP,n/a; Shell,3; YPF,4",
        "BP,2; Shell,soon; YPF,4",
    ] {
        world.write("a.csv", csv(&format!("a,v; {rows}")));
        world.load_file("a.csv", "--mode replace --map a --map 'v=cast(v as text)'").exits(0);
        world.target.holds("select a, v from t", &rows.replace(',', "|"));
    }
}

fn a_row_that_may_be_data_stops_the_run(world: &World) {
    for (n, (rows, blamed)) in [
        (",,kg; N,a,1; N,b,2; S,a,4", "row 2 of a.csv has 'kg'"),
        ("Región,Artículo,Peso; N,a,1; N,b,2; S,a,4", "row 2 of a.csv has 'Peso'"),
        ("N,a,1; N,b,2; S,a,4; ,,* provisional", "row 5 of a.csv has '* provisional'"),
        ("N,a,1; N,b,2; N,Total,3; S,a,4; S,Total,4", "row 4 of a.csv has 'Total'"),
        ("N,a,1; N,b,2; Total,,3; S,a,4", "row 4 of a.csv has 'Total'"),
        ("N,a,1; N,b,2; Subtotal,,3; S,a,4; Subtotal,,5; Total,,7", "row 6 of a.csv has 'Subtotal'"),
    ]
    .into_iter()
    .enumerate()
    {
        world.write("a.csv", csv(&format!("region,item,v; {rows}")));
        let load = |flags: &str| load(world, &format!("--mode replace {flags}"));
        load(&format!("--into t{n}")).fails(2, &[blamed, "set extra_rows"]);
        assert!(!world.target.has_table(&format!("t{n}")));
        load(&format!("--into t{n} --extra-rows skip")).gives("inserted=3");
        world.target.holds(&format!("select region, item, v + 0 from t{n}"), "N|a|1; N|b|2; S|a|4");
        load(&format!("--into k{n} --extra-rows keep")).gives(&format!("inserted={}", rows.split("; ").count()));
    }
    // Among numbers, a label that adds up nothing may be a code.
    world.write("a.csv", csv("id,v; 1,2; 2,3; SUM-01,9"));
    world.load_file("a.csv", "--mode replace").fails(2, &["row 4 of a.csv has 'SUM-01'"]);
    world.load_file("a.csv", "--mode replace --extra-rows drop").fails(2, &["extra_rows must be"]);
}

fn a_filter_that_names_the_row_decides(world: &World) {
    for (rows, filter) in [("1,2; 2,3; Total,5", "id not like '%Total'"), ("#,kg; 1,2; 2,3", "id <> '#'")] {
        world.write("a.csv", csv(&format!("id,v; {rows}")));
        world.load_file("a.csv", &format!("--mode replace --where \"{filter}\"")).exits(0);
        world.target.holds("select id from t", "1; 2");
    }
}

fn a_growing_report_loses_no_row(world: &World) {
    for (table, flags) in [("t", "--mode append"), ("u", "--mode upsert --key a")] {
        let mut rows = "a,v".to_owned();
        // In the end, Total turns out to be a company.
        for (more, inserted) in [("x,1; y,2; Total,3", 2), ("z,4; Total z,4", 1), ("Total a,70; Total b,90; w,1", 5)] {
            rows = format!("{rows}; {more}");
            world.write("a.csv", csv(&rows));
            load(world, &format!("{flags} --into {table}")).gives(&format!("inserted={inserted}"));
        }
        world.target.holds(&format!("select count(*), sum(v) from {table}"), "8|175");
    }
}

fn a_large_reports_total_is_found_too(world: &World) {
    world.target.run("create table t (a text, v integer)");
    world.write("a.csv", format!("a,v\n{}Total,4000\n", format!("{},2\n", "x".repeat(600)).repeat(2000)));
    world.load_file("a.csv", "--mode replace").gives("inserted=2000");
}
