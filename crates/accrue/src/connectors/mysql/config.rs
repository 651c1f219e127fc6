//! Connection settings from a URL, under the names that the `mysql` client gives them.

use std::time::Duration;

use mysql_async::{ClientIdentity, Conn, DriverError, Opts, OptsBuilder, SslOpts};

use crate::connectors::Url;
use crate::{Error, ErrorKind, Result};

/// `charset` is accepted for SQLAlchemy's URLs and has no effect: text always travels as UTF-8.
const SETTINGS: [&str; 8] =
    ["socket", "password", "ssl-mode", "ssl-ca", "ssl-cert", "ssl-key", "connect-timeout", "charset"];

#[derive(Clone)]
pub struct Options {
    driver: Opts,
    /// Whether a server that offers no TLS will do.
    allows_plain: bool,
    patience: Duration,
}

impl Options {
    pub fn new(url: &Url) -> Result<Self> {
        let is_called = |given: &str, name: &str| given.replace('_', "-").eq_ignore_ascii_case(name);
        if !url.parameters.iter().all(|(given, _)| SETTINGS.iter().any(|name| is_called(given, name))) {
            let error = Error::invalid("the URL has a parameter that is not known");
            return Err(error.help(format!("use {}", SETTINGS.join(", "))));
        }
        let get = |name: &str| url.parameters.iter().rfind(|(given, _)| is_called(given, name)).map(|(_, value)| value);
        if url.path.is_empty() || url.hosts.len() > 1 {
            return Err(Error::invalid("the URL must name one host and a database, as mysql://user@host/shop does"));
        }
        let (host, port) = url.hosts.first().cloned().unwrap_or(("localhost".to_owned(), None));
        let seconds = get("connect-timeout").map_or(Some(10), |seconds| seconds.parse().ok());
        let mode = get("ssl-mode").map(|mode| mode.to_lowercase().replace('-', "_"));
        let mode = mode.as_deref().unwrap_or(if get("ssl-ca").is_some() { "verify_ca" } else { "preferred" });
        let tls = tls(mode, get("ssl-ca"), get("ssl-cert").zip(get("ssl-key")))?;
        let driver = OptsBuilder::default()
            .ip_or_hostname(host)
            .tcp_port(port.unwrap_or(3306))
            .socket(get("socket"))
            .prefer_socket(false)
            .user(url.user.clone().or_else(|| std::env::var("USER").ok()))
            .pass(url.password.as_ref().or(get("password")).cloned().or_else(|| std::env::var("MYSQL_PWD").ok()))
            .db_name(Some(&url.path))
            .ssl_opts(tls.filter(|_| get("socket").is_none()))
            .tcp_keepalive(Some(Duration::from_secs(60)))
            .connect_attribute("program_name", "accrue")
            .client_found_rows(true)
            .stmt_cache_size(0);
        let seconds = seconds.ok_or_else(|| Error::invalid("connect-timeout is not a number of seconds"))?;
        Ok(Self { driver: driver.into(), allows_plain: mode == "preferred", patience: Duration::from_secs(seconds) })
    }

    pub async fn connect(&self) -> Result<Conn> {
        let connect = async {
            match Conn::new(self.driver.clone()).await {
                Err(mysql_async::Error::Driver(DriverError::NoClientSslFlagFromServer)) if self.allows_plain => {
                    Conn::new(OptsBuilder::from_opts(self.driver.clone()).ssl_opts(None)).await
                }
                result => result,
            }
        };
        let late = |_| Error::new(ErrorKind::Transient, "the server did not answer in time");
        Ok(tokio::time::timeout(self.patience, connect).await.map_err(late)??)
    }
}

fn tls(mode: &str, roots: Option<&String>, identity: Option<(&String, &String)>) -> Result<Option<SslOpts>> {
    let read =
        |path: &String| std::fs::read(path).map_err(|error| Error::invalid(format!("cannot read {path}: {error}")));
    let options = match (mode, roots) {
        ("disabled", _) => return Ok(None),
        ("preferred" | "required", _) => SslOpts::default().with_danger_accept_invalid_certs(true),
        // The driver has no working way to check the issuer and not the name, so both modes check both.
        ("verify_ca" | "verify_identity", Some(roots)) => {
            SslOpts::default().with_disable_built_in_roots(true).with_root_certs(vec![read(roots)?.into()])
        }
        ("verify_identity", None) => SslOpts::default(),
        // Anyone can get a certificate from a public authority, so its signature alone proves nothing.
        ("verify_ca", None) => return Err(Error::invalid("verify_ca needs the issuer's certificate in ssl-ca")),
        _ => {
            return Err(Error::invalid(
                "ssl-mode must be one of preferred, disabled, required, verify_ca, verify_identity",
            ));
        }
    };
    let identity = match identity {
        Some((certificate, key)) => Some(ClientIdentity::new(read(certificate)?.into(), read(key)?.into())),
        None => None,
    };
    Ok(Some(options.with_client_identity(identity)))
}
