//! `accrue serve`, as a process on loopback.

mod api;
mod scheduler;
mod spanish;
pub mod targets;

use std::io::{BufRead, BufReader};
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::world::{World, signal};

pub const ALL: &[&[crate::Case]] = &[api::CASES, scheduler::CASES, spanish::CASES];

pub struct Served {
    child: Child,
    pub address: String,
    pub token: String,
    pub language: &'static str,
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
        Self::of(&mut w.command("serve --port 0 --json"))
    }

    pub fn of(command: &mut Command) -> Self {
        let mut child = command.env("NO_PROXY", "127.0.0.1").spawn().unwrap();
        let log = Arc::new(Mutex::new(Vec::new()));
        let streams: [Box<dyn std::io::Read + Send>; 2] =
            [Box::new(child.stdout.take().unwrap()), Box::new(child.stderr.take().unwrap())];
        for stream in streams {
            let (log, lines) = (Arc::clone(&log), BufReader::new(stream).lines().map_while(Result::ok));
            std::thread::spawn(move || lines.for_each(|line| log.lock().unwrap().push(line)));
        }
        let mut served = Self { child, log, address: String::new(), token: String::new(), language: "en" };
        served.says("listening");
        let link = served.objects()[0]["url"].as_str().unwrap().replace("http://", "");
        let (address, token) = link.split_once("/?token=").unwrap();
        (served.address, served.token) = (address.to_owned(), token.to_owned());
        served
    }

    /// The status and the body of the answer. A body that is not JSON is given as a string.
    pub fn send(&self, method: &str, path: &str, body: &Value) -> (u16, Value) {
        let agent = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().new_agent();
        let request = ureq::http::Request::builder().method(method).uri(format!("http://{}{path}", self.address));
        let request = request.header("authorization", format!("Bearer {}", self.token));
        let request = request.header("accept-language", self.language);
        let mut answer = match method {
            "GET" | "DELETE" => agent.run(request.body(()).unwrap()),
            _ => agent.run(request.body(body.to_string()).unwrap()),
        }
        .unwrap();
        let text = answer.body_mut().read_to_string().unwrap();
        (answer.status().as_u16(), serde_json::from_str(&text).unwrap_or(text.into()))
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        let (status, body) = self.send("GET", path, &Value::Null);
        assert_eq!(status, 200, "{body}");
        body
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
        signal("TERM", self.child.id());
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
