//! `accrue._native`: the library as the Python package calls it. Settings and results cross as JSON,
//! and rows as Arrow streams.

mod streams;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::Duration;

use accrue::{Action, Connection, Control, Error, Event, Options, Project, Report, Result, Row};
use pyo3::prelude::*;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use self::streams::Stream;

/// The package's exception for an error's kind.
fn raised(py: Python<'_>, error: &Error) -> PyErr {
    let make =
        || py.import("accrue.errors")?.call_method1("of_kind", (format!("{:?}", error.kind()), error.to_string()));
    make().map_or_else(|failure| failure, PyErr::from_value)
}

fn parse<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(|error| Error::invalid(error.to_string()))
}

/// Works on another thread with the GIL released, cancels on Ctrl-C, and logs notices.
fn watched<T: Send>(py: Python<'_>, work: impl FnOnce(&Control) -> Result<T> + Send) -> PyResult<T> {
    let notices = Arc::new(Mutex::new(Vec::new()));
    let heard = notices.clone();
    let control = Control::new(move |event| {
        if let Event::Notice { pipeline, text } = event {
            heard.lock().unwrap_or_else(PoisonError::into_inner).push(format!("{pipeline}: {text}"));
        }
    });
    let outcome = py.detach(|| {
        let (sender, receiver) = mpsc::channel();
        std::thread::scope(|scope| {
            let control = &control;
            // Expressions are planned by recursion.
            std::thread::Builder::new()
                .stack_size(16 << 20)
                .spawn_scoped(scope, move || drop(sender.send(work(control))))?;
            loop {
                match receiver.recv_timeout(Duration::from_millis(50)) {
                    Ok(result) => return PyResult::Ok(result),
                    Err(mpsc::RecvTimeoutError::Timeout) => {
                        Python::attach(|py| py.check_signals()).inspect_err(|_| control.cancel())?
                    }
                    Err(mpsc::RecvTimeoutError::Disconnected) => return Ok(Err(Error::failed("accrue has a bug"))),
                }
            }
        })
    })?;
    let notices = std::mem::take(&mut *notices.lock().unwrap_or_else(PoisonError::into_inner));
    for notice in notices {
        py.import("logging")?.call_method1("getLogger", ("accrue",))?.call_method1("warning", ("%s", notice))?;
    }
    outcome.map_err(|error| raised(py, &error))
}

/// [`Options`], as Python gives them.
#[derive(Deserialize)]
struct Choices {
    action: Action,
    full: bool,
    since: Option<String>,
    until: Option<String>,
    now: Option<String>,
    jobs: Option<std::num::NonZeroUsize>,
}

/// Runs a project, and gives each report with the kind of its error.
fn reports(project: &Project, names: &[String], choices: &str, control: &Control) -> Result<String> {
    let Choices { action, full, since, until, now, jobs } = parse(choices)?;
    let now = now.map(|text| project.instant(&text)).transpose()?;
    let with_kind = |report: &Report| json!([report, report.cause.as_ref().map(|error| format!("{:?}", error.kind()))]);
    let reports = project.run(names, &Options { action, full, since, until, now, jobs }, control)?;
    Ok(reports.iter().map(with_kind).collect::<Value>().to_string())
}

/// The connection that is written as `text`, or without that the one that the `OLTP` or `OLAP` variables give.
fn connection(folder: &Path, side: &str, text: Option<&str>) -> Result<Connection> {
    let project = Project::empty(folder)?;
    text.map_or_else(|| project.connection_from_variables(side), |text| project.connection(text))
}

#[pymodule]
mod _native {
    use super::*;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pyfunction]
    fn main(py: Python<'_>, arguments: Vec<OsString>) {
        py.detach(|| accrue_cli::main(arguments))
    }

    #[pyfunction]
    fn run(py: Python<'_>, path: PathBuf, names: Vec<String>, choices: &str) -> PyResult<String> {
        watched(py, |control| reports(&Project::open(path)?, &names, choices, control))
    }

    #[pyfunction]
    fn load(
        py: Python<'_>,
        folder: PathBuf,
        settings: &str,
        stream: Option<&Bound<'_, PyAny>>,
        choices: &str,
    ) -> PyResult<String> {
        let rows = stream.map(streams::import).transpose()?;
        watched(py, |control| {
            let (base, settings) = (Project::empty(folder)?, accrue::job_settings(parse(settings)?)?);
            let project = match rows {
                Some((schema, batches)) => base.with_batches(settings, schema, batches),
                None => base.with_only(settings),
            };
            reports(&project, &[], choices, control)
        })
    }

    #[pyfunction]
    fn describe(py: Python<'_>, folder: PathBuf, side: &str, text: Option<&str>) -> PyResult<String> {
        connection(&folder, side, text).map(|found| found.to_string()).map_err(|error| raised(py, &error))
    }

    #[pyfunction]
    fn tables(py: Python<'_>, folder: PathBuf, side: &str, text: Option<&str>) -> PyResult<String> {
        watched(py, |_| {
            let found = connection(&folder, side, text)?;
            let is_unmade = side == "OLAP" && found.is_missing_file();
            Ok(json!(if is_unmade { Vec::new() } else { accrue::tables(&found)? }).to_string())
        })
    }

    #[pyfunction]
    fn columns(py: Python<'_>, folder: PathBuf, side: &str, text: Option<&str>, table: &str) -> PyResult<String> {
        let settings = Row::from_iter([("table".to_owned(), table.into())]);
        watched(
            py,
            |_| Ok(json!(accrue::preview(&connection(&folder, side, text)?, &settings, 0)?.columns).to_string()),
        )
    }

    #[pyfunction]
    fn extract(
        py: Python<'_>,
        folder: PathBuf,
        text: Option<&str>,
        settings: &str,
        most: Option<usize>,
    ) -> PyResult<Stream> {
        watched(py, |control| connection(&folder, "OLTP", text)?.extract(&parse(settings)?, most, control)).map(Stream)
    }

    #[pyfunction]
    fn transform(stream: &Bound<'_, PyAny>, job: &str) -> PyResult<Stream> {
        let (schema, batches) = streams::import(stream)?;
        let source = Connection::of_batches(schema, batches);
        watched(stream.py(), |control| source.extract(&accrue::job_settings(parse(job)?)?, None, control)).map(Stream)
    }

    #[pyfunction]
    fn offer_duckdb(library: PathBuf) {
        accrue::offer_duckdb_library(library);
    }
}
