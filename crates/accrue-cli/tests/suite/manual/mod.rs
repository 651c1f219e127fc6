//! Runs the examples in the README, the manual and `examples/`, page by page, against a sample shop.
//!
//! A block of a kind that is not known here fails the test. Python's are run by `python/tests/test_manual.py`.

pub mod servers;

use std::path::{Path, PathBuf};
use std::process::Command;

use toml::Table;

use crate::engines::SQLITE;
use crate::files::formats::workbook;
use crate::world::{Outcome, World};

cases![every_example_runs, the_tutorial_runs];

/// Commands that install, build, test or measure accrue, and do not use it.
const NOT_USE: [&str; 9] = ["cargo ", "pip ", "conda ", "brew ", "unzip ", "npm ", "createdb ", "scripts/", "bench/"];
/// The pages about servers that the everyday tests do not have. Here their settings are only checked.
const OTHER_SERVERS: [&str; 2] = ["sql-server", "trino"];

fn is_use(line: &str) -> bool {
    !NOT_USE.iter().any(|command| line.split("  #").next().unwrap().contains(command))
}

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// Each block's language and text.
fn blocks(page: &Path) -> Vec<(String, String)> {
    let text = std::fs::read_to_string(page).unwrap();
    let block = |block: &str| block.split_once('\n').map(|(kind, text)| (kind.to_owned(), text.to_owned()));
    text.split("```").skip(1).step_by(2).filter_map(block).collect()
}

/// Someone who tries one page's examples in order, in a folder of their own.
struct Reader<'a> {
    w: &'a World,
    page: &'a Path,
    folder: tempfile::TempDir,
    /// The page's settings so far.
    project: Table,
    has_servers: bool,
}

impl<'a> Reader<'a> {
    fn new(w: &'a World, page: &'a Path) -> Self {
        w.target.run("drop schema public cascade; create schema public");
        let (folder, mut project) =
            (tempfile::tempdir().unwrap(), include_str!("accrue.toml").parse::<Table>().unwrap());
        project.remove("pipelines");
        let has_servers =
            !OTHER_SERVERS.iter().any(|name| page.file_name().unwrap().to_string_lossy().starts_with(name));
        Self { w, page, folder, project, has_servers }
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).and_then(|()| std::fs::write(path, contents)).unwrap();
    }

    /// Provides the files that an example names.
    fn furnish(&self, example: &str) {
        let job = blocks(&root().join("docs/commands.md")).into_iter().find(|(_, text)| text.contains("source_table"));
        self.write("customers.json", job.unwrap().1);
        self.write("sales.csv", "id,sold,amount\n1,2026-04-03,12.50\n");
        let shop = self.folder.path().join("shop.db");
        if example.contains("shop.db") && !shop.exists() {
            (SQLITE.connect)(shop.to_str().unwrap()).run(include_str!("shop.sql")).unwrap();
        }
        if example.contains(".csv.gz") {
            self.shell("accrue load --from sales.csv --to exports/sales_1.csv.gz --mode replace");
        }
        if example.contains(".xlsx") {
            workbook(self.w, false, &[("2026", &[&["month", "plan"], &["=1", "=1200"]])]);
            self.write("budget.xlsx", std::fs::read(self.w.path("a.xlsx")).unwrap());
        }
        if example.contains("accrue init") {
            let _ = std::fs::remove_file(self.folder.path().join("accrue.toml"));
        } else if !self.project.contains_key("pipelines") {
            self.write("accrue.toml", include_str!("accrue.toml"));
        }
    }

    /// The example with our own servers in place of those that it names. It may name no other.
    fn localised(&self, example: &str) -> String {
        let (source, target) = (&self.w.source.url, &self.w.target.url);
        let example = [
            ("postgres://ana@db/shop", source.as_str()),
            ("postgres:///northwind", source),
            ("postgres:///warehouse", target),
            ("127.0.0.1:8417", "127.0.0.1:$PORT"),
            ("/srv/dw", "."),
            ("cargo run --release --", "accrue"),
            ("accrue serve &", "accrue serve"),
        ]
        .iter()
        .fold(example.to_owned(), |text, (written, ours)| text.replace(written, ours));
        let example = example.replace("\\\n", " ").lines().filter(|line| is_use(line)).collect::<Vec<_>>().join("\n");
        let foreign = [source, target, "http://127.0.0.1:$PORT"]
            .iter()
            .fold(example.clone(), |text, ours| text.replace(ours, ""));
        assert!(
            !foreign.contains("://"),
            "{} names a server that the test does not have:\n{example}",
            self.page.display()
        );
        example
    }

    fn shell(&self, script: &str) {
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut bash = Command::new("bash");
        bash.args(["-c", &[include_str!("shell.sh"), script].concat()]).current_dir(self.folder.path());
        bash.env("ACCRUE", env!("CARGO_BIN_EXE_accrue")).env("PORT", port.to_string());
        let outcome = Outcome::of(bash.env("OLTP_URL", &self.w.source.url).env("OLAP_URL", &self.w.target.url));
        assert_eq!(outcome.code, Some(0), "{}:\n{script}\n{}{}", self.page.display(), outcome.stderr, outcome.stdout);
    }

    fn commands(&self, example: &str) {
        let script = self.localised(example);
        self.furnish(&script);
        // `set -e` passes over a failure before `&&`.
        self.shell(&script.replace(" && ", "; "));
    }

    /// Adds a block to the page's project. A pipeline that names no table reads the one that it is called after.
    fn settings(&mut self, example: &str) {
        let example = &if self.has_servers { self.localised(example) } else { example.to_owned() };
        merge(&mut self.project, example.parse().unwrap());
        for (name, pipeline) in
            self.project.get_mut("pipelines").into_iter().flat_map(|all| all.as_table_mut().unwrap())
        {
            if ["table", "query", "from"].iter().all(|setting| pipeline.get(setting).is_none()) {
                pipeline.as_table_mut().unwrap().insert("table".to_owned(), name.as_str().into());
            }
        }
        if self.has_servers {
            self.furnish(example);
            self.write("accrue.toml", self.project.to_string());
            self.shell("accrue check; accrue run; accrue verify");
        } else {
            self.write(".env", "OLTP_URL=s.db\nOLAP_URL=w.db");
            let problems = accrue::Project::parse(&self.project.to_string(), &self.folder.path().join("accrue.toml"))
                .unwrap()
                .problems();
            assert!(problems.iter().all(|problem| problem.to_string().contains("is not set")), "{problems:?}");
        }
    }

    fn follow(&mut self, language: &str, example: &str) {
        match language {
            "toml" => self.settings(example),
            "sh" | "sql" if !self.has_servers => {}
            "sh" => self.commands(example),
            "cron" => self.commands(
                &example.lines().map(|line| &line[line.find("accrue").unwrap()..]).collect::<Vec<_>>().join("\n"),
            ),
            "json" if example.contains("source_table") => {
                self.write("job.json", example);
                self.shell("accrue load --job job.json");
            }
            // What accrue prints or sends.
            "json" => _ = serde_json::from_str::<serde_json::Value>(example).unwrap(),
            "text" => {
                self.write(".env", "PASSWORD=x\nTOKEN=x");
                let project = accrue::Project::empty(self.folder.path()).unwrap();
                let is_connection = |line: &&str| {
                    line.contains(";") && line.contains("Data") || line.split(' ').next().unwrap().contains("://")
                };
                example.lines().filter(is_connection).for_each(|line| _ = project.connection(line).unwrap());
            }
            "python" | "promql" => {}
            other => panic!("{} has a block of \"{other}\", which no test runs", self.page.display()),
        }
    }
}

fn merge(into: &mut Table, from: Table) {
    for (name, value) in from {
        match (into.get_mut(&name), value) {
            (Some(toml::Value::Table(old)), toml::Value::Table(new)) => merge(old, new),
            (_, value) => _ = into.insert(name, value),
        }
    }
}

fn every_example_runs(w: &World) {
    w.source.run(include_str!("shop.sql"));
    let manual = root().join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    for page in
        manual.filter(|page| page.extension().is_some_and(|ending| ending == "md")).chain([root().join("README.md")])
    {
        let mut reader = Reader::new(w, &page);
        blocks(&page).iter().for_each(|(language, example)| reader.follow(language, example));
    }
}

fn the_tutorial_runs(w: &World) {
    let [Ok(folder)] = &root().join("examples").read_dir().unwrap().collect::<Vec<_>>()[..] else {
        panic!("examples/ has a folder that no test runs");
    };
    let Ok(northwind) = std::env::var("ACCRUE_TEST_NORTHWIND") else {
        return w.skip("ACCRUE_TEST_NORTHWIND is not set");
    };
    let page = folder.path().join("README.md");
    let reader = Reader::new(w, &page);
    for file in folder.path().read_dir().unwrap().flatten() {
        reader.write(file.file_name().to_str().unwrap(), std::fs::read(file.path()).unwrap());
    }
    for (language, example) in blocks(&page) {
        assert_eq!(language, "sh");
        reader.shell(&reader.localised(&example).replace("path/to/northwind.sql", &northwind).replace(" && ", "; "));
    }
}
