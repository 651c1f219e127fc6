//! Trino's client protocol: post a statement, then follow its pages to the end.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::value::RawValue;
use ureq::http::{Method, Request, Uri};

use super::config::Config;
use crate::{Error, ErrorKind, Result};

/// How long a request is repeated while a gateway is busy or a running query cannot be reached.
const PATIENCE: Duration = Duration::from_secs(20);
/// Pages are of about a megabyte, unless one row is larger.
const MOST_BYTES: u64 = 256 << 20;

/// What statements that accrue makes fail on purpose say.
pub const OVERLAP: &str = "another writer changed the table meanwhile";
pub const CONFLICT: &str = "a row does not fit";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Page<'a> {
    next_uri: Option<String>,
    #[serde(default)]
    pub columns: Vec<Heading>,
    #[serde(default, borrow)]
    pub data: Vec<Vec<&'a RawValue>>,
    pub update_count: Option<u64>,
    pub stats: Stats,
    error: Option<Failure>,
}

#[derive(Deserialize)]
pub struct Heading {
    pub name: String,
    #[serde(rename = "type")]
    pub native: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Stats {
    #[serde(default)]
    pub processed_rows: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Failure {
    #[serde(default)]
    message: String,
    error_name: String,
}

impl From<Failure> for Error {
    fn from(Failure { message, error_name }: Failure) -> Self {
        let error = |kind| Self::new(kind, message.chars().take(600).collect::<String>());
        match error_name.as_str() {
            "GENERIC_USER_ERROR" if message == CONFLICT => error(ErrorKind::Conflict),
            "GENERIC_USER_ERROR" if message == OVERLAP => error(ErrorKind::Transient),
            // A run that overlaps this one has committed first, or cleared away this one's stage.
            "ICEBERG_COMMIT_ERROR" | "TRANSACTION_CONFLICT" | "ALREADY_EXISTS" | "TABLE_ALREADY_EXISTS" => {
                error(ErrorKind::Transient)
            }
            _ if message.contains("_accrue_stage_") => error(ErrorKind::Transient),
            // A node is lost, or is starting or stopping.
            "REMOTE_TASK_ERROR"
            | "REMOTE_TASK_FAILED"
            | "REMOTE_TASK_MISMATCH"
            | "REMOTE_HOST_GONE"
            | "TOO_MANY_REQUESTS_FAILED"
            | "PAGE_TRANSPORT_ERROR"
            | "PAGE_TRANSPORT_TIMEOUT"
            | "NO_NODES_AVAILABLE"
            | "SERVER_STARTING_UP"
            | "SERVER_SHUTTING_DOWN"
            | "ABANDONED_TASK" => error(ErrorKind::Transient),
            "ICEBERG_TOO_MANY_OPEN_PARTITIONS" => error(ErrorKind::Failed).help(
                "raise iceberg.max-partitions-per-writer in the catalog, or load in parts with --since and --until",
            ),
            _ => error(ErrorKind::Failed),
        }
    }
}

pub struct Client {
    agent: ureq::Agent,
    pub config: Config,
    /// The catalog and schema in which statements resolve names.
    pub place: (String, Option<String>),
    /// Session properties, as `name=value`.
    pub properties: Vec<String>,
    /// Set from any thread to cancel the statement that is running, or else the next.
    pub is_interrupted: Arc<AtomicBool>,
}

impl Client {
    pub fn new(config: Config) -> Result<Self> {
        let agent = ureq::Agent::config_builder()
            .tls_config(config.tls()?)
            .http_status_as_error(false)
            .max_redirects(0)
            .proxy(None)
            .timeout_connect(Some(Duration::from_secs(10)))
            .timeout_per_call(Some(Duration::from_secs(120)))
            .build()
            .new_agent();
        let place = (config.catalog.clone(), config.schema.clone());
        Ok(Self { agent, config, place, properties: Vec::new(), is_interrupted: Arc::default() })
    }

    /// Runs a statement and hands over each page. If `each` fails, the statement is cancelled.
    pub fn run(&self, statement: &str, each: &mut dyn FnMut(Page<'_>) -> Result<()>) -> Result<()> {
        let mut body = self.send(Method::POST, "/v1/statement", statement)?;
        loop {
            let unreadable = |error| Error::failed(format!("the server's answer is not Trino's: {error}"));
            let mut page: Page<'_> = serde_json::from_slice(&body).map_err(unreadable)?;
            if let Some(failure) = page.error.take() {
                return Err(failure.into());
            }
            // Whatever host a page names, the password goes only to the one in the URL.
            let next =
                page.next_uri.take().map(|uri| uri.parse::<Uri>().map_err(|error| Error::failed(error.to_string())));
            let Some(next) = next.transpose()?.and_then(|uri| uri.into_parts().path_and_query) else {
                return each(page);
            };
            let is_interrupted = self.is_interrupted.load(Ordering::SeqCst) && page.update_count.is_none();
            if let Err(error) = if is_interrupted { Err(Error::cancelled()) } else { each(page) } {
                // A query that nobody follows is abandoned by the server too, in time.
                let _ = self.send(Method::DELETE, next.as_str(), "");
                return Err(error);
            }
            body = self.send(Method::GET, next.as_str(), "")?;
        }
    }

    /// Any of these requests can be repeated: a statement starts only once its first page is asked for.
    fn send(&self, method: Method, path: &str, body: &str) -> Result<Vec<u8>> {
        let (started, mut pause) = (Instant::now(), Duration::from_millis(50));
        loop {
            let (error, wait) = match self.exchange(method.clone(), path, body) {
                Ok((200 | 204, _, body)) => return Ok(body),
                Ok((status @ (429 | 502..=504), wait, _)) => (refusal(status, &[]), wait.unwrap_or(pause)),
                Ok((status, _, body)) => return Err(refusal(status, &body)),
                Err(error) if method == Method::GET && error.kind() == ErrorKind::Transient => (error, pause),
                Err(error) => return Err(error),
            };
            if started.elapsed() + wait > PATIENCE || self.is_interrupted.load(Ordering::SeqCst) {
                return Err(error);
            }
            std::thread::sleep(wait);
            pause = (pause * 2).min(Duration::from_secs(1));
        }
    }

    /// The status of the answer, how long it asks to wait, and its body.
    fn exchange(&self, method: Method, path: &str, body: &str) -> Result<(u16, Option<Duration>, Vec<u8>)> {
        let (config, (catalog, schema)) = (&self.config, &self.place);
        let headers = [
            ("Authorization", config.authorization.as_deref()),
            ("X-Trino-User", config.user.as_deref()),
            ("X-Trino-Catalog", Some(catalog.as_str())),
            ("X-Trino-Schema", schema.as_deref()),
            ("X-Trino-Source", Some("accrue")),
            ("X-Trino-Time-Zone", Some("UTC")),
            // Without this, times arrive rounded to milliseconds.
            ("X-Trino-Client-Capabilities", Some("PARAMETRIC_DATETIME")),
        ];
        let headers = headers.into_iter().filter_map(|(name, value)| Some((name, value?)));
        let headers = headers.chain(self.properties.iter().map(|property| ("X-Trino-Session", property.as_str())));
        let request = Request::builder().method(method).uri(format!("{}{path}", config.origin));
        let request = headers.fold(request, |request, (name, value)| request.header(name, value));
        let invalid = |_| Error::invalid("the URL holds a character that HTTP cannot carry");
        let mut reply = match body {
            "" => self.agent.run(request.body(()).map_err(invalid)?)?,
            _ => self.agent.run(request.body(body).map_err(invalid)?)?,
        };
        let wait = reply.headers().get("Retry-After").and_then(|wait| wait.to_str().ok()?.parse().ok());
        let body = reply.body_mut().with_config().limit(MOST_BYTES).read_to_vec()?;
        Ok((reply.status().as_u16(), wait.map(Duration::from_secs), body))
    }
}

fn refusal(status: u16, body: &[u8]) -> Error {
    let said: String = String::from_utf8_lossy(body).lines().next().unwrap_or_default().chars().take(200).collect();
    match status {
        // The body may quote a token.
        401 => {
            Error::failed("Trino did not accept the sign-in").help("check the user, and the password or access_token")
        }
        // A coordinator that has restarted no longer knows the query.
        404 | 410 | 429 | 502..=504 => Error::new(ErrorKind::Transient, format!("the server answered {status} {said}")),
        _ => Error::failed(format!("the server answered {status} {said}")),
    }
}

impl From<ureq::Error> for Error {
    fn from(error: ureq::Error) -> Self {
        match &error {
            // A refused certificate arrives as invalid data.
            ureq::Error::Io(io) if io.kind() == std::io::ErrorKind::InvalidData => Self::failed(io.to_string())
                .help("name the server's authority with sslrootcert, or write ssl=false if it has no TLS"),
            ureq::Error::Io(_) | ureq::Error::Timeout(_) | ureq::Error::ConnectionFailed => {
                Self::new(ErrorKind::Transient, error.to_string())
            }
            _ => Self::failed(error.to_string()),
        }
    }
}
