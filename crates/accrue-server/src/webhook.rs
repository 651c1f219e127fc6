//! Tells the project's webhook of a scheduled run that failed.

use std::sync::Arc;
use std::time::Duration;

use accrue::{Error, Project, Report, Result, Status};
use serde_json::json;
use ureq::tls::{RootCerts, TlsConfig};

const TIMEOUT: Duration = Duration::from_secs(5);
/// The wait before each try.
const WAITS: [Duration; 3] = [Duration::ZERO, Duration::from_secs(1), Duration::from_secs(3)];

/// Posts headlines alone: the lines under one quote rows, which are not for a chat channel.
pub fn report(project: &Project, reports: &[Report], error: Option<&Error>) -> Result<()> {
    let Some(url) = project.webhook()? else { return Ok(()) };
    let with = |status| reports.iter().filter(move |report| report.status == status);
    let failed = with(Status::Failed).filter_map(|report| Some((Some(&report.pipeline), report.cause.as_ref()?)));
    let failed: Vec<_> = failed.chain(error.map(|error| (None, error))).collect();
    let line = |(pipeline, error): &(Option<&String>, &Error)| {
        format!("accrue: {} failed: {}", pipeline.map_or("a run", String::as_str), error.message())
    };
    // Chat services read these three as markup.
    let text = failed.iter().map(line).collect::<Vec<_>>().join("\n");
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let failed = failed.iter().map(|(pipeline, error)| json!({ "pipeline": pipeline, "error": error.message() }));
    let body = json!({
        "text": text,
        "status": "failed",
        "at": jiff::Timestamp::now(),
        "failed": failed.collect::<Vec<_>>(),
        "skipped": with(Status::Skipped).map(|report| &report.pipeline).collect::<Vec<_>>(),
    });
    post(&url, &body.to_string()).map_err(|reason| Error::failed(format!("the webhook was not told: {reason}")))
}

/// The error never quotes the URL, which is often a secret.
fn post(url: &str, body: &str) -> Result<(), String> {
    #[allow(deprecated, reason = "the post-quantum provider needs more than a C compiler to build everywhere")]
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let config = ureq::Agent::config_builder().tls_config(tls.build()).timeout_global(Some(TIMEOUT)).max_redirects(0);
    let (agent, mut reason) = (config.build().new_agent(), String::new());
    for wait in WAITS {
        std::thread::sleep(wait);
        reason = match agent.post(url).content_type("application/json").send(body) {
            Ok(reply) if reply.status().is_success() => return Ok(()),
            Ok(reply) => format!("it answered {}", reply.status()),
            Err(ureq::Error::StatusCode(status)) => format!("it answered {status}"),
            Err(ureq::Error::BadUri(_) | ureq::Error::Http(_)) => return Err("its URL is not valid".to_owned()),
            Err(error) => error.to_string(),
        };
    }
    Err(reason)
}
