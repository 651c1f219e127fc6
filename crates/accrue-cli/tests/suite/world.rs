//! What a test is given: a source, a target, a folder, and the `accrue` command to run in it.

use std::cell::Cell;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::engines::{Can, Database, Engine};

pub struct World {
    pub source: Database,
    pub target: Database,
    pub folder: tempfile::TempDir,
    skipped: Cell<Option<&'static str>>,
}

impl World {
    /// Runs a test in a new world. The error is the reason why it did not apply.
    pub fn try_with(from: &'static Engine, to: &'static Engine, test: fn(&Self)) -> Result<(), &'static str> {
        let folder = tempfile::tempdir().unwrap();
        let world = Self {
            source: Database::new(from, folder.path()),
            target: Database::new(to, folder.path()),
            folder,
            skipped: Cell::default(),
        };
        test(&world);
        world.skipped.get().map_or(Ok(()), Err)
    }

    /// Reports the test as ignored. It should return at once.
    pub fn skip(&self, reason: &'static str) {
        self.skipped.set(Some(reason));
    }

    /// Whether a run that dies at a failpoint has written its rows. In a lake it writes them before its state.
    pub fn has_written_by(&self, failpoint: &str) -> bool {
        failpoint == "committed" || failpoint == "recorded" && self.target.can(Can::BeALake)
    }

    /// How many of `rows` rows that a run needs pass through it: none, on a cluster.
    pub fn transferred(&self, rows: u64) -> String {
        format!("transferred={}", if self.target.can(Can::BeALake) { 0 } else { rows })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
    }

    /// Writes a project whose pipelines go from the source, `oltp`, to the target, `dw`.
    pub fn project(&self, pipelines: &str) {
        self.project_with("", pipelines);
    }

    pub fn project_with(&self, heading: &str, pipelines: &str) {
        let connections =
            "[connections]\noltp = \"${SOURCE}\"\ndw = \"${TARGET}\"\n[defaults]\nfrom = \"oltp\"\nto = \"dw\"";
        self.write("accrue.toml", format!("{heading}\n{connections}\n{pipelines}"));
    }

    /// The command for a line as a shell would split it, in which `$SOURCE` and `$TARGET` are the two URLs.
    pub fn command(&self, line: &str) -> Command {
        let words = shell_words::split(line).unwrap().into_iter();
        let mut command = Command::new(env!("CARGO_BIN_EXE_accrue"));
        command.args(words.map(|word| word.replace("$SOURCE", &self.source.url).replace("$TARGET", &self.target.url)));
        command.current_dir(self.folder.path()).env("SOURCE", &self.source.url).env("TARGET", &self.target.url);
        command.env("HOME", self.folder.path()).env("TZ", "UTC").stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn accrue(&self, line: &str) -> Outcome {
        Outcome::of(&mut self.command(&format!("{line} --json")))
    }

    pub fn load_command(&self, flags: &str) -> Command {
        self.command(&format!("load --from $SOURCE --to $TARGET --json {flags}"))
    }

    pub fn load(&self, flags: &str) -> Outcome {
        Outcome::of(&mut self.load_command(flags))
    }
}

/// Asks less and less often, since asking a cluster is work for it.
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(180), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(2) + start.elapsed() / 50);
    }
}

/// Sends signals such as `INT` or `TERM HUP` to a process, and says whether that was still there. Not every system has
/// a program called kill.
pub fn signal(names: &str, process: impl ToString) -> bool {
    Command::new("sh")
        .args(["-c", "for name in $0; do kill -$name $1; done", names, &process.to_string()])
        .status()
        .unwrap()
        .success()
}

/// How a command ended.
#[derive(Debug)]
pub struct Outcome {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    /// The lines of standard output that are JSON.
    pub objects: Vec<Value>,
}

impl From<Output> for Outcome {
    fn from(output: Output) -> Self {
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        let objects = stdout.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
        Self { code: output.status.code(), stdout, stderr, objects }
    }
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        assert_eq!(self.code, Some(code), "\n{}{}", self.stdout, self.stderr);
        self
    }

    /// Asserts success, and then [`has`](Self::has).
    #[track_caller]
    pub fn gives(&self, expected: &str) -> &Self {
        self.exits(0).has(expected)
    }

    /// Asserts fields of the last report, written as `inserted=2 strategy=keys`.
    #[track_caller]
    pub fn has(&self, expected: &str) -> &Self {
        check(self.objects.last().expect("there is a report"), expected);
        self
    }

    /// Asserts fields of one pipeline's report.
    #[track_caller]
    pub fn pipeline(&self, name: &str, expected: &str) -> &Self {
        check(
            self.objects
                .iter()
                .find(|report| report["pipeline"] == name)
                .unwrap_or_else(|| panic!("no {name} in {self:?}")),
            expected,
        );
        self
    }

    /// Asserts the exit code, and that standard error says each of `phrases`.
    #[track_caller]
    pub fn fails(&self, code: i32, phrases: &[&str]) -> &Self {
        self.exits(code);
        phrases.iter().for_each(|phrase| assert!(self.stderr.contains(phrase), "no {phrase:?} in\n{}", self.stderr));
        self
    }

    pub fn count(&self, name: &str) -> u64 {
        self.objects.last().unwrap()[format!("rows_{name}")].as_u64().unwrap()
    }
}

#[track_caller]
fn check(report: &Value, expected: &str) {
    let count = |name: &str| report[format!("rows_{name}")].as_u64().unwrap();
    assert_eq!(count("loaded"), count("inserted") + count("updated"), "{report}");
    assert_eq!(
        count("extracted"),
        ["loaded", "unchanged", "duplicate", "rejected"].map(count).iter().sum::<u64>(),
        "{report}"
    );
    for (name, value) in expected.split_whitespace().map(|pair| pair.split_once('=').unwrap()) {
        let field = report.get(name).unwrap_or_else(|| &report[format!("rows_{name}")]);
        assert_eq!(field.to_string().replace('"', "").replace(' ', "_"), value, "{name} in {report}");
    }
}
