//! Workbooks, JSON Lines and Parquet, and dates in a database's text.

use std::io::Write;

use crate::world::World;

cases![
    a_workbooks_cells_keep_their_meaning,
    any_sheet_is_read,
    a_workbook_that_unpacks_to_too_much_is_refused,
    json_lines_keep_every_digit,
    parquet_files_are_matched_by_name,
    dates_in_a_databases_text_are_read_as_a_files_are,
];

/// Writes a workbook. A cell is text, `=` and a number with an optional `:style`, or an error.
pub fn workbook(world: &World, is_1904: bool, sheets: &[(&str, &[&[&str]])]) {
    let mut zip = zip::ZipWriter::new(std::fs::File::create(world.path("a.xlsx")).unwrap());
    let mut add = |name: &str, xml: String| {
        let stored = zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
        zip.start_file(name, stored).unwrap();
        zip.write_all(xml.as_bytes()).unwrap();
    };
    let cell = |text: &&str| match text.strip_prefix('=').map(|rest| rest.split_once(':').unwrap_or((rest, "0"))) {
        Some((number, style)) => format!(r#"<c s="{style}"><v>{number}</v></c>"#),
        None if text.starts_with('#') => format!(r#"<c t="e"><v>{text}</v></c>"#),
        None => format!(r#"<c t="inlineStr"><is><t>{text}</t></is></c>"#),
    };
    let kinds = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let (mut listed, mut links) = (String::new(), String::new());
    for (n, (name, rows)) in sheets.iter().enumerate() {
        let rows: String =
            rows.iter().map(|row| format!("<row>{}</row>", row.iter().map(cell).collect::<String>())).collect();
        add(&format!("xl/worksheets/{n}.xml"), format!("<worksheet><sheetData>{rows}</sheetData></worksheet>"));
        listed += &format!(r#"<sheet name="{name}" sheetId="{n}" r:id="r{n}"/>"#);
        links += &format!(r#"<Relationship Id="r{n}" Type="{kinds}/worksheet" Target="worksheets/{n}.xml"/>"#);
    }
    let root = format!(r#"<Relationship Id="r" Type="{kinds}/officeDocument" Target="xl/workbook.xml"/>"#);
    add("_rels/.rels", format!("<Relationships>{root}</Relationships>"));
    add("xl/_rels/workbook.xml.rels", format!("<Relationships>{links}</Relationships>"));
    add(
        "xl/workbook.xml",
        format!(
            r#"<workbook xmlns:r="{kinds}"><workbookPr date1904="{is_1904}"/><sheets>{listed}</sheets></workbook>"#
        ),
    );
    // Plain, a date, a time, and a postcode.
    let styles = [0, 14, 21, 164].map(|id| format!(r#"<xf numFmtId="{id}"/>"#)).concat();
    add(
        "xl/styles.xml",
        format!(
            r#"<styleSheet><numFmts><numFmt numFmtId="164" formatCode="00000"/></numFmts><cellXfs>{styles}</cellXfs></styleSheet>"#
        ),
    );
    zip.finish().unwrap();
}

fn a_workbooks_cells_keep_their_meaning(world: &World) {
    let rows: &[&[&str]] = &[
        &["Stock"],
        &[],
        &["day", "at", "code", "zip", "price"],
        &["=31:1", "=0.291666666664:2", "", "=501:3", "=1.234"],
        &["=61:1", "=0.5:2", "k9", "=10001:3", "=2"],
    ];
    let columns = "day date, at time, code text, zip text, price decimal(15,3)";
    for (is_1904, [first, second]) in [(true, ["1904-02-01", "1904-03-02"]), (false, ["1900-01-31", "1900-03-01"])] {
        workbook(world, is_1904, &[("S", rows)]);
        let expected = format!("{columns}: {first}|07:00:00|~|00501|1.234; {second}|12:00:00|k9|10001|2.000");
        assert_eq!(world.shown("a.xlsx", ""), expected);
    }
    workbook(world, false, &[("S", &[&["id", "share"], &["=1", "=0.5"], &["=2", "#DIV/0!"]])]);
    world.load_file("a.xlsx", "--key id").fails(1, &["a.xlsx cell B3", "share", "#DIV/0!"]);
    world.write("a.xlsx", "id,share\n");
    world.load_file("a.xlsx", "--key id").fails(1, &["not an xlsx workbook"]);
}

fn a_workbook_that_unpacks_to_too_much_is_refused(world: &World) {
    let declare = |part: &str, size: u32| {
        workbook(world, false, &[("S", &[&["a", "b"], &["=1", "=2"]])]);
        let mut bytes = std::fs::read(world.path("a.xlsx")).unwrap();
        // In the archive's directory, at its end, a part's unpacked size stands 22 bytes before its name.
        let name = bytes.windows(part.len()).rposition(|name| name == part.as_bytes()).unwrap();
        bytes[name - 22..][..4].copy_from_slice(&size.to_le_bytes());
        world.write("a.xlsx", bytes);
        world.load_file("a.xlsx", "--mode append")
    };
    declare("xl/worksheets/0.xml", 1 << 30).fails(1, &["a.xlsx", "unpacks to more than 1024 MB", "as CSV"]);
    declare("xl/styles.xml", 10).fails(1, &["a.xlsx", "damaged"]);
}

fn any_sheet_is_read(world: &World) {
    workbook(
        world,
        false,
        &[("Blank", &[]), ("Notes", &[&["b"], &["x"], &["y"]]), ("Q1.2026", &[&["a", "b"], &["=1"]])],
    );
    let load = |flags: &str| world.accrue(&format!("load --from a.xlsx --to $TARGET --mode replace {flags}"));
    load("").gives("inserted=1 table_destination=a").fails(0, &["the sheet \"Q1.2026\" is read"]);
    load("--table Note").fails(2, &["no sheet \"Note\"", "did you mean \"Notes\""]);
    load("--table '*'").exits(0).pipeline("Q1.2026", "inserted=1").pipeline("Notes", "inserted=2");
    assert_eq!(world.accrue("tables a.xlsx").exits(0).objects.len(), 2);
    world.accrue("init --from a.xlsx --to $TARGET").exits(0);
    world.accrue("verify").exits(0).pipeline("Q1.2026", "unchanged=1");
}

fn json_lines_keep_every_digit(world: &World) {
    let text = r#"{"id": 9007199254740993, "zip": "10001", "at": "2026-04-03", "price": 1.234}

{"price": 0.12345678901234567890, "id": 2, "tags": {"n": [1e400]}, "zip": "\u00f1", "at": null}"#;
    let columns = "id integer, zip text, at date, price decimal(38,20), tags text";
    let rows =
        r#"9007199254740993|10001|2026-04-03|1.23400000000000000000|~; 2|ñ|~|0.12345678901234567890|{"n": [1e400]}"#;
    world.reads("a.jsonl", text, &format!("{columns}: {rows}"));
    world.write("a.jsonl", "{\"id\": 1}\n{\"id\": 2\n[3]\n");
    world.load_file("a.jsonl", "--key id").fails(1, &["a.jsonl line 2", "not a JSON object"]);
    world.load_file("a.jsonl", "--key id --on-bad-row reject").gives("inserted=1 rejected=2");
}

fn parquet_files_are_matched_by_name(world: &World) {
    for (n, text) in ["id,v\n1,5\n", "V,extra,ID\n2.5,x,2\n"].into_iter().enumerate() {
        world.write("a.csv", text);
        world.accrue(&format!("load --from a.csv --to part{n}.parquet --mode replace")).gives("inserted=1");
    }
    assert_eq!(world.shown("part*.parquet", ""), "id integer, v decimal(20,1), extra text: 1|5.0|~; 2|2.5|x");
    world.load_file("part*.parquet", "--mode replace --map n=1").gives("inserted=2");
    world.write("cut.parquet", &std::fs::read(world.path("part0.parquet")).unwrap()[..40]);
    world.load_file("cut.parquet", "--mode replace").fails(1, &["cannot read cut.parquet"]);
}

fn dates_in_a_databases_text_are_read_as_a_files_are(world: &World) {
    world.source.run("create table t (id integer primary key, d text); insert into t values (1, '03/04/2026')");
    let load = |flags: &str| world.load(&format!("--table t --map id --map 'y=year(d)' {flags}"));
    load("--into years").gives("inserted=1");
    load("--map 'm=month(d)'").fails(1, &["03/04/2026", "set date_format"]);
    load("--map 'm=month(d)' --into us --date-format MM/DD/YYYY").gives("inserted=1");
    world.target.holds("select m from us", "3");
    world
        .source
        .run("insert into t values (2, '25/12/2025 10:00'), (3, '9 de enero de 2024'), (4, '2023-02-01'), (5, null)");
    load("--map 'm=month(d)' --map 'n=day(d)'").gives("inserted=5");
    world.target.holds("select y, m, n from t order by id", "2026|4|3; 2025|12|25; 2024|1|9; 2023|2|1; ~|~|~");
}
