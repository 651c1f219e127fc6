//! Runs the examples on the pages about SQL Server and Trino, where the tests have those servers.

use super::{blocks, is_use, root};
use crate::world::{Outcome, World};

/// A page's examples, without the commands that run tests.
fn examples(page: &str) -> impl Iterator<Item = (String, String)> {
    blocks(&root().join("docs").join(page)).into_iter().filter(|(_, example)| example.lines().any(is_use))
}

pub mod sql_server {
    use super::{Outcome, World, examples};

    cases![every_example_runs];

    /// The tests' account stands in for Windows' sign-in. A certificate is checked if its file is known.
    fn every_example_runs(w: &World) {
        w.source.run("create table t (id int primary key); insert into t values (1)");
        let (account, place) = w.source.url.trim_start_matches("sqlserver://").rsplit_once('@').unwrap();
        let ((user, password), (host, _)) = (account.split_once(':').unwrap(), place.split_once('/').unwrap());
        let [source, target] = [&w.source, &w.target].map(|database| database.url.rsplit(['/', '?']).nth(1).unwrap());
        let trust = std::env::var("ACCRUE_TEST_SQLSERVER_CERT")
            .map_or("TrustServerCertificate=yes".to_owned(), |file| format!("ServerCertificate={file}"));
        let (server, sign_in) = (host.replace(':', ","), format!("User ID={user};Password=${{PASSWORD}}"));
        let ours = [
            (r"HOST\SQLEXPRESS", server.as_str()),
            (r"MY-PC\SQLEXPRESS", &server),
            ("db,1433", &format!("{server};{trust}")),
            ("db:1433", host),
            ("etl", user),
            ("Trusted_Connection=yes", &sign_in),
            ("ServerCertificate=db.pem", &trust),
            ("Northwind DW", target),
            ("Northwind", source),
        ];
        for (language, example) in examples("sql-server.md") {
            let example = ours.iter().fold(example, |text, (written, ours)| text.replace(written, ours));
            match language.as_str() {
                // Babelfish always allows snapshots, and refuses to be told.
                "sql" => _ = w.source.attempt(&example).inspect_err(|error| assert!(error.contains("Babelfish"))),
                // This form has no other sign-in, so with no ticket a run gets only so far.
                "text" if example.contains("OLTP_SERVER") => {
                    w.write(".env", example);
                    let mut load = w.command("load --table t");
                    Outcome::of(load.env("KRB5CCNAME", w.path("none"))).fails(1, &[host, "Windows sign-in failed"]);
                }
                "text" => example.lines().for_each(|string| {
                    let mut load = w.command(&format!("load --json --from '{string}' --table t --to $TARGET --plan"));
                    Outcome::of(load.env("PASSWORD", password)).gives("inserted=1");
                }),
                other => panic!("a block of \"{other}\", which no test runs"),
            }
        }
    }
}

pub mod trino {
    use super::{Outcome, World, examples};

    cases![every_example_runs];

    fn every_example_runs(w: &World) {
        w.source.run("create table t (id int primary key); insert into t values (1)");
        let [place, root] = ["TLS", "CERT"].map(|name| std::env::var(format!("ACCRUE_TEST_TRINO_{name}")).unwrap());
        for (language, example) in examples("trino.md") {
            assert_eq!(language, "toml");
            let pipeline = "[pipelines.t]\nfrom = \"oltp\"\nto = \"dw\"\ntable = \"t\"";
            w.write("accrue.toml", example.replace("trino.example", &place) + pipeline);
            let mut run = w.command("run --json");
            Outcome::of(run.env("TRINO_PASSWORD", "secret").env("SSL_CERT_FILE", &root)).gives("transferred=0");
        }
        w.target.holds("select id from t", "1");
    }
}
