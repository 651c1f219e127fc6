//! URLs, connection strings and `.env` files. They are parsed, and never connected to.

use std::path::Path;

use super::{cases, mutated, noise, pick};
use crate::{Connection, Environment, without_password};

const SECRET: &str = "hunter2";
const FORMS: [&str; 7] = [
    "postgres://ana:${SECRET}@db:5432/dw?sslmode=require",
    "mysql+pymysql://ana:${SECRET}@[::1]/dw",
    "sqlserver://ana:${SECRET}@db:1433/dw?Encrypt=no",
    r"Server=PC\SQLEXPRESS;Database=D;User ID=ana;Password=${SECRET}",
    "DRIVER={ODBC Driver 18};PWD=${SECRET};SERVER=tcp:db,1444;UID=ana",
    "jdbc:sqlserver://db:1433;databaseName=D;password=${SECRET};user=ana",
    "postgres://ana:${SECRET}@a:1,b:2/dw",
];

fn parse(text: &str) -> Result<Connection, String> {
    Connection::parse(text, Path::new(""), "from").map_err(|problem| problem.to_string())
}

fn password(random: &mut fastrand::Rng) -> String {
    [noise(random, 3), SECRET.to_owned(), noise(random, 3), SECRET.to_owned(), noise(random, 2)].concat()
}

#[test]
fn a_password_in_a_variable_arrives_whole() {
    cases(
        1,
        |random| (pick(random, &FORMS), password(random)),
        |(form, password)| {
            let Ok(file) = Environment::assign("A=1\nSECRET=old\n", "SECRET", password) else { return };
            let text = Environment::parse(&file).expand(form).unwrap();
            assert_eq!(parse(&text).unwrap().url().unwrap().password.as_ref(), Some(password));
            assert!(!without_password(&text, "***").contains(SECRET));
        },
    );
}

#[test]
fn a_password_that_is_pasted_in_is_never_shown() {
    cases(
        1,
        |random| (pick(random, &FORMS), password(random)),
        |(form, password)| {
            // Where no quotes are around it, `;name=` starts another keyword.
            if password.split_once(';').is_some_and(|(_, rest)| rest.contains('=')) {
                return;
            }
            let text = &form.replace("${SECRET}", password);
            let shown = parse(text).map_or_else(|problem| problem, |connection| connection.to_string());
            assert!(!shown.contains(SECRET), "shown as {shown}");
            let hidden = without_password(text, "***");
            assert!(!hidden.contains(SECRET), "hidden as {hidden}");
        },
    );
}

#[test]
fn any_text_is_a_connection_or_a_problem() {
    let samples = [&FORMS[..], &["sqlite:///a.db", "file://x/*.csv.gz", "duckdb:w.duckdb"]].concat();
    cases(
        1,
        |random| mutated(random, &samples),
        |text| {
            without_password(text, "***");
            assert!(!parse(text).map_or_else(|problem| problem, |connection| connection.anywhere()).is_empty());
        },
    );
}

#[test]
fn any_env_file_takes_an_assignment() {
    let files =
        ["Origen\r\nA_SERVER=PC\\SQLEXPRESS\r\nA_DATABASE='x # y' # note\n", "export B = \"p#q\"\nSECRET=1\n#C=2"];
    cases(
        1,
        |random| (mutated(random, &files), mutated(random, &FORMS)),
        |(file, form)| {
            let assigned = Environment::parse(&Environment::assign(file, "SECRET", "new").unwrap());
            assert_eq!(assigned.get("SECRET").as_deref(), Some("new"));
            assert_eq!(assigned.connection("A"), Environment::parse(file).connection("A"));
            let _ = assigned.expand(form);
        },
    );
}
