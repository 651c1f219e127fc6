//! `accrue serve`, as a process on loopback.

mod scheduler;
pub mod targets;

use std::io::{BufRead, BufReader};
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::world::World;

pub const ALL: &[&[crate::Case]] = &[scheduler::CASES];

pub struct Served {
    child: Child,
    /// Standard output and standard error, by line.
    log: Arc<Mutex<Vec<String>>>,
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let end = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < end, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

impl Served {
    pub fn start(w: &World) -> Self {
        let mut child = w.command("serve --port 0 --json").env("NO_PROXY", "127.0.0.1").spawn().unwrap();
        let log = Arc::new(Mutex::new(Vec::new()));
        let streams: [Box<dyn std::io::Read + Send>; 2] =
            [Box::new(child.stdout.take().unwrap()), Box::new(child.stderr.take().unwrap())];
        for stream in streams {
            let (log, lines) = (Arc::clone(&log), BufReader::new(stream).lines().map_while(Result::ok));
            std::thread::spawn(move || lines.for_each(|line| log.lock().unwrap().push(line)));
        }
        let served = Self { child, log };
        served.says("listening");
        served
    }

    pub fn log(&self) -> String {
        self.log.lock().unwrap().join("\n")
    }

    #[track_caller]
    pub fn says(&self, phrase: &str) {
        eventually(phrase, || self.log().contains(phrase));
    }

    pub fn objects(&self) -> Vec<Value> {
        self.log().lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    pub fn reports(&self, pipeline: &str) -> Vec<Value> {
        self.objects().into_iter().filter(|report| report["pipeline"] == pipeline).collect()
    }

    /// Waits for a pipeline's `n`th report, counting from 1.
    #[track_caller]
    pub fn report(&self, pipeline: &str, n: usize) -> Value {
        eventually(pipeline, || self.reports(pipeline).len() >= n);
        self.reports(pipeline).swap_remove(n - 1)
    }

    #[track_caller]
    pub fn terminate(&mut self) {
        Command::new("sh").args(["-c", &format!("kill -TERM {}", self.child.id())]).status().unwrap();
        assert_eq!(self.child.wait().unwrap().code(), Some(0), "{}", self.log());
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
        if std::thread::panicking() {
            eprintln!("{}", self.log());
        }
    }
}
