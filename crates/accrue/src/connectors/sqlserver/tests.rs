//! What can be checked with no server: the T-SQL, the codecs and the documented types.

use std::fmt::Write;

use mssql_tds::connection::client_context::TdsAuthenticationMethod;
use mssql_tds::core::EncryptionSetting;
use mssql_tds::datatypes::column_values::{ColumnValues, SqlDateTime};
use mssql_tds::datatypes::row_writer::{RowWriter, write_column_value};

use super::decode::Decoder;
use super::dialect::MICROSOFT;
use super::encode::encode;
use super::{clock, config, limits, nesting, types};
use crate::connectors::{Dialect, NewTable, Url, keywords, postgres};
use crate::names::TableName;
use crate::types::{Batch, Column, Fill, Misfit, Type, Value, fit};

/// A type as it is written, such as `decimal(10,2)`, as its base and its sizes.
fn parsed(native: &str) -> (&str, Vec<u32>) {
    let (base, sizes) = native.split_once('(').unwrap_or((native, ""));
    (base, sizes.split([',', ')']).filter_map(|size| size.parse().ok()).collect())
}

fn column(name: &str, native: &str) -> Column {
    let (base, sizes) = parsed(native);
    types::column(name, base, &sizes)
}

/// Text fitted to a column, as the one value of a batch.
fn fitted(text: &str, column: &Column, rounding: bool) -> Result<Batch, Misfit> {
    let (given, mut batch) =
        (Batch::of_row([&Column::of("", Type::TEXT)], &[Value::Text(text)]).unwrap(), Batch::empty(1));
    fit(&given, 0, column, rounding, &mut batch).unwrap();
    batch.faults.pop().map_or(Ok(batch), |fault| Err(fault.misfit))
}

fn decoded(value: ColumnValues, column: &Column) -> String {
    let mut decoder = Decoder::new(std::slice::from_ref(column));
    write_column_value(&mut decoder, 0, value);
    decoder.end_row();
    decoder.rows.take().unwrap().column(0).get(0).to_string()
}

#[test]
fn values_at_the_limits_are_encoded_and_decoded() {
    for (native, text) in [
        ("tinyint", "255"),
        ("bigint", "-9223372036854775808"),
        ("real", "9.8"),
        ("decimal(38,10)", "-9999999999999999999999999999.9999999999"),
        ("money", "1234567890123.4567"),
        ("money", "-922337203685477.5808"),
        ("smallmoney", "-214748.3648"),
        ("nchar(4)", "🙂é  "),
        ("nvarchar(max)", "\u{feff}Łódź\0 東京 "),
        ("date", "0001-01-01"),
        ("time(7)", "23:59:59.999999900"),
        ("smalldatetime", "2079-06-06 23:59:00"),
        ("datetime", "1753-01-01 00:00:00.003000"),
        ("datetime", "9999-12-31 23:59:59.997000"),
        ("datetime2(7)", "9999-12-31 23:59:59.999999900"),
        ("datetimeoffset(7)", "0001-01-01 00:00:00.000000100+00:00"),
        ("uniqueidentifier", "00112233-4455-6677-8899-aabbccddeeff"),
    ] {
        let column = column("c", native);
        let batch = fitted(text, &column, false).unwrap();
        assert_eq!(decoded(encode(batch.column(0).get(0), &column, 7), &column), text, "{native}");
    }
}

#[test]
fn every_tick_of_a_datetime_is_the_milliseconds_that_it_displays() {
    let column = column("c", "datetime");
    for time in 0..300 {
        let ticks = ColumnValues::DateTime(SqlDateTime { days: 0, time });
        let text = decoded(ticks.clone(), &column);
        let batch = fitted(&text, &column, false).unwrap();
        let millis = i64::from(time / 3 * 10) + [0, 3, 7][time as usize % 3];
        assert_eq!(batch.column(0).get(0), Value::Timestamp(clock::moment(-25_567, millis * 1_000_000)));
        assert_eq!(encode(batch.column(0).get(0), &column, 0), ticks);
    }
}

#[test]
fn what_the_server_would_change_does_not_fit() {
    for (native, text) in [
        ("float", "NaN"),
        ("float", "1e-310"),
        ("decimal(9,2)", "NaN"),
        ("money", "922337203685477.5808"),
        ("nvarchar(2)", "a🙂"),
        ("binary(3)", "ab"),
        ("varbinary(1)", "ab"),
        ("date", "infinity"),
        ("time(7)", "24:00:00"),
        ("datetime", "1752-12-31"),
        ("datetime", "2024-01-01 00:00:00.001"),
        ("smalldatetime", "2024-01-01 00:00:30"),
        ("smalldatetime", "2079-06-07"),
    ] {
        assert!(fitted(text, &column("c", native), false).is_err(), "{text} into {native}");
    }
    let rounded = |text, native| fitted(text, &column("c", native), true).unwrap().column(0).get(0).to_string();
    assert_eq!(rounded("2024-01-01 23:59:59.999", "datetime"), "2024-01-02 00:00:00");
    assert_eq!(rounded("2024-01-01 10:00:30", "smalldatetime"), "2024-01-01 10:01:00");
}

#[test]
fn text_fits_a_code_page_by_its_characters_and_its_bytes() {
    use mssql_tds::encoding_rs::{SHIFT_JIS, UTF_8, WINDOWS_1250, WINDOWS_1252};
    for (encoding, text, fits) in [
        (WINDOWS_1252, "año€", true),
        (WINDOWS_1252, "Łódź", false),
        (WINDOWS_1250, "Łódź", true),
        (SHIFT_JIS, "東京", true),
        (SHIFT_JIS, "東京都", false),
        (SHIFT_JIS, "¥", false),
        (UTF_8, "año", true),
        (UTF_8, "años", false),
    ] {
        let column = Column { check: Some(limits::check_for_code_page(encoding.into())), ..column("c", "varchar(4)") };
        assert_eq!(fitted(text, &column, false).is_ok(), fits, "{text} in {}", encoding.name());
    }
}

/// The rows of the table under a heading of the manual's page, each as the types in each of its cells.
fn documented(heading: &str) -> Vec<Vec<Vec<&'static str>>> {
    let page = include_str!("../../../../../docs/sql-server.md");
    let section =
        page.split("\n#").find(|section| section.trim_start_matches(['#', ' ']).starts_with(heading)).unwrap();
    let rows = section.lines().filter(|line| line.starts_with("| `"));
    rows.map(|row| row.split('|').skip(1).map(|cell| cell.split('`').skip(1).step_by(2).collect()).collect()).collect()
}

#[test]
fn the_documented_types_are_made() {
    let (from, into) = (documented("From SQL Server"), documented("Into SQL Server"));
    assert!(from.len() > 20 && into.len() > 10);
    for (native, row) in from.iter().flat_map(|row| row[0].iter().map(move |native| (*native, row))) {
        let source = column("c", native);
        assert_eq!(postgres::types::column_for(&source, false).native, row[1][0], "{native}");
        assert_eq!(MICROSOFT.column_for(&source, true, false).native, *row[2].first().unwrap_or(&native));
    }
    for (native, row) in into.iter().flat_map(|row| row[0].iter().map(move |native| (*native, row))) {
        let (base, sizes) = parsed(native);
        let modifier =
            sizes.into_iter().reduce(|precision, scale| precision << 16 | scale).map_or(-1, |sizes| sizes as i32 + 4);
        let source = postgres::types::known("c", base, modifier).unwrap_or(Column::of("c", Type::Other));
        assert_eq!(MICROSOFT.column_for(&source, false, false).native, row[1][0], "{native}");
    }
}

#[test]
fn tls_is_verified_unless_the_connection_says_otherwise() {
    let context = |text: &str| config::context(&keywords::parse(text).unwrap_or_else(|| Url::parse(text)).unwrap());
    let plain = context(r"Server=PC\SQLEXPRESS;Database=D;Trusted_Connection=yes;Uid=x").unwrap();
    assert_eq!((plain.data_source.as_str(), plain.database.as_str()), (r"PC\SQLEXPRESS", "D"));
    assert_eq!(plain.tds_authentication_method, TdsAuthenticationMethod::SSPI);
    let tls = plain.encryption_options.clone();
    assert_eq!((tls.mode, tls.trust_server_certificate), (EncryptionSetting::Required, false));

    let url = context("mssql+pyodbc://ana:x@db:1444/D?driver=ODBC+Driver+18&TrustServerCertificate=yes").unwrap();
    assert_eq!((url.data_source.as_str(), url.encryption_options.trust_server_certificate), ("db,1444", true));
    assert_eq!(url.tds_authentication_method, TdsAuthenticationMethod::Password);
    assert!(context("Server=db;Encrypt=maybe").is_err() && context("Server=db;Encript=no").is_err());
}

#[test]
fn a_query_cannot_close_the_parenthesis_around_it() {
    for query in ["select 1) as q delete t select (1", "select 1 /*", "select 1 --\r) as q delete t select (1"] {
        assert!(nesting::confine(query).is_err(), "{query}");
    }
    assert!(nesting::confine("select ')' as [)] /* ) /* ) */ ) */ -- )").is_ok());
}

/// Statements of every kind that the dialect spells, with `go` between them.
fn statements() -> String {
    let sql: &dyn Dialect = &MICROSOFT;
    let mut columns = ["bigint", "nvarchar(5)", "money", "float", "datetime", "datetimeoffset(7)", "image", "xml"]
        .map(|native| sql.column_for(&column(parsed(native).0, native), true, native == "nvarchar(5)"));
    (columns[0].fill, columns[0].nullable) = (Fill::Identity, false);
    let name = TableName::parse("dbo.[Order Details]");
    let (table, stage, t) = (sql.table(&name), sql.stage(), sql.operands("t", &columns));
    let new =
        NewTable { name: &name, columns: &columns, primary_key: vec![0], unique_key: vec![1], indexes: vec![vec![4]] };
    let creation = sql.create_table(&new);
    let keys =
        Batch::of_row(&columns[1..5], &["a'\\\n", "1.5", "0.1", "2024-01-01 10:00:00.007"].map(Value::Text)).unwrap();
    let refused = sql.update(stage, &[("_accrue_fault".into(), sql.json_between("[", &t[7].sql, "]"))], None, "1 = 1");
    let nested =
        |query| nesting::hoisted(&sql.limit(&format!("select * from {}", sql.derived(query, "q")), 5)).into_owned();
    let differs = sql.differ(&sql.exact(&t[1]), &sql.exact(&sql.operand("s", &columns[1])));
    let all = [
        creation.before_rows,
        creation.after_rows,
        sql.widen(&name, &columns[4], &column("datetime", "datetime2(7)")),
        sql.widen(&name, &column("float", "real"), &columns[3]).split_off(1),
        sql.create_stage(&columns),
        sql.prepare_stage(&[&columns[1]], 5000, None),
        sql.convert_staged(&columns[7], &refused),
        vec![
            sql.insert(&table, &[&columns[0]], &format!("select {} from {stage}", sql.row_number())),
            sql.update(&table, &[("[money]".into(), "s.[money]".into())], Some(&format!("{stage} as s")), &differs),
            sql.delete(&table, &sql.one_of(&t[1..5], &keys)),
            format!("select {}, {} from {table} as t", sql.count("*"), sql.sum_of_hashes(&sql.row_hash(&t))),
            format!(
                "select {}, {} from {table} as t",
                sql.day(&t[5], "Asia/Kathmandu"),
                sql.instant(&t[4], "Asia/Kathmandu")
            ),
            nested(
                "with a (x) as (select 1), b as (select x from a) select x from b order by x option (maxrecursion 0)",
            ),
            nested("select top (100) percent 1 as x order by x"),
        ],
    ];
    all.concat().iter().fold(String::new(), |mut text, statement| {
        let _ = writeln!(text, "{statement}\ngo");
        text
    })
}

/// `ACCRUE_TEST_UPDATE=1` writes the file anew.
#[test]
fn the_generated_sql_is_as_it_was() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/src/connectors/sqlserver/snapshot.sql");
    if std::env::var_os("ACCRUE_TEST_UPDATE").is_some() {
        std::fs::write(path, statements()).unwrap();
    }
    assert_eq!(statements(), std::fs::read_to_string(path).unwrap().replace("\r\n", "\n"));
}
