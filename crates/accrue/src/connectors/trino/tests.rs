//! What can be checked with no cluster: the SQL, the URL, and the protocol against a server that misbehaves.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

use super::client::Client;
use super::config::Config;
use super::dialect::{STAGE, Sql, with_safe_aliases};
use super::{merge, types};
use crate::connectors::{Change, Dialect, Edit, Merge, NewTable, Table, Url, Version};
use crate::names::TableName;
use crate::types::{Batch, Column, Type, Value};
use crate::{Error, ErrorKind, Every};

fn config(url: &str) -> crate::Result<Config> {
    Config::new(&Url::parse(url).unwrap())
}

#[test]
fn only_a_local_server_is_reached_without_tls() {
    for (url, origin) in [
        ("trino://ana@lake/iceberg/dw", "https://lake:443"),
        ("trino://ana@lake/iceberg?ssl=false", "http://lake:8080"),
        ("trino://ana@[::1]:9/iceberg", "http://[::1]:9"),
        ("trino://ana:secret@localhost:8443/iceberg", "https://localhost:8443"),
    ] {
        assert_eq!(config(url).unwrap().origin, origin);
    }
    for url in [
        "trino://lake/iceberg",
        "trino://ana@lake",
        "trino://ana:secret@lake/iceberg?ssl=false",
        "trino://ana@lake/a?x=1",
    ] {
        assert_eq!(config(url).err().map(|error| error.kind()), Some(ErrorKind::Invalid), "{url}");
    }
}

/// Runs a statement against a gateway that gives each of `replies` in turn. Returns the outcome, the rows, and the requests.
fn converse(replies: &[(&str, &str)], most_rows: usize) -> (Result<(), ErrorKind>, usize, Vec<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let client =
        Client::new(config(&format!("trino://ana@{}/iceberg", listener.local_addr().unwrap())).unwrap()).unwrap();
    let answer = |(status, body): &(&str, &str)| {
        let mut request = BufReader::new(listener.accept().unwrap().0);
        let head: Vec<String> =
            (&mut request).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        request.read_exact(&mut vec![0; length.unwrap_or(0)]).unwrap();
        if !status.is_empty() {
            write!(
                request.get_mut(),
                "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
                body.len()
            )
            .unwrap();
        }
        head[0].replace(" HTTP/1.1", "")
    };
    std::thread::scope(|scope| {
        let (requests, mut rows) = (scope.spawn(|| replies.iter().map(answer).collect()), 0);
        let outcome = client.run("select 1", &mut |page| {
            rows += page.data.len();
            if rows > most_rows { Err(Error::cancelled()) } else { Ok(()) }
        });
        (outcome.map_err(|error| error.kind()), rows, requests.join().unwrap())
    })
}

#[test]
fn pages_are_followed_through_a_busy_gateway() {
    // The host that a page names is never the one that is asked.
    let first = r#"{"nextUri": "http://127.0.0.1:1/v1/next?n=1", "data": [[1], [2]], "stats": {}}"#;
    let (post, get) = ("POST /v1/statement", "GET /v1/next?n=1");
    let replies = [
        ("503 Busy", ""),
        ("200 OK", first),
        ("429 Later\r\nRetry-After: 0", ""),
        ("", ""),
        ("200 OK", r#"{"data": [[3]], "stats": {}}"#),
    ];
    assert_eq!(converse(&replies, 9), (Ok(()), 3, [post, post, get, get, get].map(String::from).into()));

    let cancelled = converse(&[("200 OK", first), ("204 Gone", "")], 1);
    assert_eq!((cancelled.0, cancelled.2[1].as_str()), (Err(ErrorKind::Cancelled), "DELETE /v1/next?n=1"));
    for (name, kind) in [("REMOTE_HOST_GONE", ErrorKind::Transient), ("DIVISION_BY_ZERO", ErrorKind::Failed)] {
        let failed = format!(r#"{{"error": {{"message": "no", "errorName": "{name}"}}, "stats": {{}}}}"#);
        assert_eq!(converse(&[("200 OK", first), ("200 OK", &failed)], 9).0, Err(kind));
    }
    assert_eq!(converse(&[("200 OK", "<html>")], 9).0, Err(ErrorKind::Failed));
}

#[test]
fn only_our_own_aliases_are_renamed() {
    let statement = "select s.\"s\", 't', U&'\\000a t' from (select t.s from (t)\n) as s where (t.m > 1\n) and (m.x)";
    let renamed = "select _accrue_s.\"s\", 't', U&'\\000a t' from (select t.s from (t)\n) as _accrue_s where (t.m > 1\n) and (_accrue_m.x)";
    assert_eq!(with_safe_aliases(statement), renamed);
}

/// Statements of every kind that the dialect spells.
fn statements() -> String {
    let (own, sql): (_, &dyn Dialect) = (Sql::of("lake"), Sql::of("lake"));
    let natives = ["bigint", "varchar", "decimal(9,2)", "double", "timestamp(6) with time zone", "varbinary"];
    let mut columns = natives.map(|native| types::column(&native[..4], native));
    (columns[0].nullable, columns[5].name) = (false, "a \"b\"".to_owned());
    let table =
        Table { options: "COMMENT 'kept'".to_owned(), ..Table::new(TableName::parse("dw.orders"), columns.to_vec()) };
    let new = NewTable {
        name: &table.name,
        columns: &columns,
        primary_key: vec![0],
        unique_key: Vec::new(),
        indexes: Vec::new(),
    };
    let (t, keys) =
        (sql.operands("t", &columns), Batch::of_row(&columns[1..3], &["a'\\`\n", "1.5"].map(Value::Text)).unwrap());
    let edit = |change, set: &[Column]| Edit {
        change,
        from: format!("rows_to_{change:?}"),
        values: set.iter().map(|column| (sql.quote(&column.name), sql.operand("s", column).sql)).collect(),
    };
    let edits = [edit(Change::Insert, &columns[..3]), edit(Change::Update, &columns[1..2]), edit(Change::Delete, &[])];
    let expected = &Version { head: Some("7".to_owned()), contents: None };
    let merged = |edits, key: &[usize]| {
        let key = key.iter().map(|&column| &columns[column]).collect();
        merge::statement(own, &Merge { table: &table, key, identity: columns[..3].iter().collect(), edits, expected })
    };
    let fitted = |(from, to): (&str, Type)| {
        let fitted = sql.guarded(sql.fitted(&sql.operand("", &types::column("x", from)), &sql.column("", to)).unwrap());
        format!("select {}, {}", fitted.value, fitted.misfit.unwrap())
    };
    let money = columns[2].ty;
    let conversions = [
        ("decimal(12,4)", money),
        ("double", money),
        ("varchar", money),
        ("timestamp(9)", Type::INSTANT),
        ("char(3)", Type::TEXT),
    ];
    let all = [
        sql.create_partitioned(&new, &columns[4], Every::Month).before_rows,
        sql.widen(&table.name, &types::column("bigi", "integer"), &columns[0]),
        sql.rewrite(&table, &columns[..3], &types::column("deci", "decimal(12,4)")).into_iter().collect(),
        sql.create_stage(&columns),
        conversions.map(fitted).into(),
        vec![
            sql.update(STAGE, &[("x".into(), "o.x".into())], Some("other as o"), "t.id = o.id"),
            sql.delete(STAGE, &sql.one_of(&t[1..3], &keys)),
            format!("select {}, {}", sql.sum_of_hashes(&sql.row_hash(&t)), sql.day(&t[4], "Asia/Kathmandu")),
            merge::history(own, &table.name),
            merged(&edits[..1], &[0]),
            merged(&edits, &[0]),
            merged(&edits[1..], &[1]),
            merged(&edits[2..], &[]),
        ],
    ];
    all.concat().join(";\n") + ";\n"
}

/// `ACCRUE_TEST_UPDATE=1` writes the file anew.
#[test]
fn the_generated_sql_is_as_it_was() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/src/connectors/trino/snapshot.sql");
    if std::env::var_os("ACCRUE_TEST_UPDATE").is_some() {
        std::fs::write(path, statements()).unwrap();
    }
    assert_eq!(statements(), std::fs::read_to_string(path).unwrap().replace("\r\n", "\n"));
}
