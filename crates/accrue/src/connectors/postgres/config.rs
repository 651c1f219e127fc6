//! Connection settings as libpq finds them: the URL, then `PG*` variables, then the password file.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::task::JoinHandle;
use tokio_postgres::config::{ChannelBinding, SslMode, TargetSessionAttrs};
use tokio_postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::tls::{self, Verify};
use crate::connectors::Url;
use crate::{Error, ErrorKind, Result};

/// Each setting, and the variable that gives it when the URL does not.
const SETTINGS: &[(&str, &str)] = &[
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
];

pub struct Options(HashMap<&'static str, String>);

impl Options {
    pub fn new(url: &Url) -> Result<Self> {
        let hosts: Vec<_> = url.hosts.iter().map(|(host, _)| host.clone()).collect();
        let ports: Vec<_> =
            url.hosts.iter().map(|(_, port)| port.map(|port| port.to_string()).unwrap_or_default()).collect();
        let mut given = vec![
            ("host", hosts.join(",")),
            ("port", ports.join(",")),
            ("dbname", url.path.clone()),
            ("user", url.user.clone().unwrap_or_default()),
            ("password", url.password.clone().unwrap_or_default()),
        ];
        for (name, value) in &url.parameters {
            let Some((known, _)) = SETTINGS.iter().find(|(known, _)| known == name) else {
                let known: Vec<_> = SETTINGS.iter().map(|(known, _)| *known).collect();
                return Err(Error::invalid("the URL has a parameter that is not known")
                    .help(format!("use {}", known.join(", "))));
            };
            given.push((known, value.clone()));
        }
        let environment = SETTINGS.iter().filter_map(|(name, variable)| Some((*name, std::env::var(variable).ok()?)));
        Ok(Self(environment.chain(given).filter(|(_, value)| !value.is_empty()).collect()))
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    fn parsed<T: std::str::FromStr>(name: &str, text: &str) -> Result<T> {
        text.parse().map_err(|_| Error::invalid(format!("{name} is not valid")))
    }

    fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Result<T> {
        let chosen = self.get(name).unwrap_or(choices[0].0);
        choices.iter().find(|(word, _)| *word == chosen).map(|(_, value)| *value).ok_or_else(|| {
            let words: Vec<_> = choices.iter().map(|(word, _)| *word).collect();
            Error::invalid(format!("{name} must be one of {}", words.join(", ")))
        })
    }

    /// The file that a setting names, or else libpq's usual one if that exists.
    fn file(&self, name: &str, unix: &str, windows: &str) -> Option<PathBuf> {
        let usual = || match std::env::var_os("APPDATA") {
            Some(folder) if cfg!(windows) => Some(PathBuf::from(folder).join("postgresql").join(windows)),
            _ => Some(std::env::home_dir()?.join(unix)),
        };
        self.get(name).map(PathBuf::from).or_else(|| usual().filter(|path| path.exists()))
    }

    fn config(&self) -> Result<Config> {
        let mut config = Config::new();
        let socket = ["/var/run/postgresql", "/tmp"].into_iter().find(|folder| {
            std::path::Path::new(&format!("{folder}/.s.PGSQL.{}", self.get("port").unwrap_or("5432"))).exists()
        });
        let host = self.get("host").or(self.get("hostaddr")).or(socket).unwrap_or("localhost");
        for host in host.split(',') {
            config.host(host);
        }
        for address in self.get("hostaddr").iter().flat_map(|addresses| addresses.split(',')) {
            config.hostaddr(Self::parsed("hostaddr", address)?);
        }
        for port in self.get("port").unwrap_or_default().split(',') {
            config.port(if port.is_empty() { 5432 } else { Self::parsed("port", port)? });
        }
        let account = ["USER", "USERNAME", "LOGNAME"].into_iter().find_map(|variable| std::env::var(variable).ok());
        let user = self.get("user").map(str::to_owned).or(account);
        let database = self.get("dbname").map(str::to_owned).or(user.clone());
        let stored = || {
            let host = host.split(',').next().filter(|host| Some(*host) != socket).unwrap_or("localhost");
            let wanted = [host, &config.get_ports()[0].to_string(), database.as_ref()?, user.as_ref()?];
            stored_password(&self.password_file()?, wanted)
        };
        if let Some(password) = self.get("password").map(str::to_owned).or_else(stored) {
            config.password(password);
        }
        user.map(|user| config.user(user));
        database.map(|database| config.dbname(database));
        self.get("options").map(|options| config.options(options));
        let seconds = Self::parsed("connect_timeout", self.get("connect_timeout").unwrap_or("10"))?;
        if seconds > 0 {
            config.connect_timeout(Duration::from_secs(seconds));
        }
        let binding = [
            ("prefer", ChannelBinding::Prefer),
            ("require", ChannelBinding::Require),
            ("disable", ChannelBinding::Disable),
        ];
        let sessions = [
            ("any", TargetSessionAttrs::Any),
            ("read-write", TargetSessionAttrs::ReadWrite),
            ("read-only", TargetSessionAttrs::ReadOnly),
        ];
        config
            .application_name(self.get("application_name").unwrap_or("accrue"))
            .keepalives_idle(Duration::from_secs(60))
            .channel_binding(self.choice("channel_binding", &binding)?)
            .target_session_attrs(self.choice("target_session_attrs", &sessions)?);
        Ok(config)
    }

    fn password_file(&self) -> Option<String> {
        let path = self.file("passfile", ".pgpass", "pgpass.conf")?;
        #[cfg(unix)]
        {
            use std::os::unix::fs::PermissionsExt;
            // As in libpq, a file that others can read is not used.
            path.metadata().ok().filter(|file| file.permissions().mode() & 0o077 == 0)?;
        }
        std::fs::read_to_string(path).ok()
    }

    pub async fn connect(&self) -> Result<(Client, JoinHandle<()>, MakeRustlsConnect)> {
        use SslMode::{Disable, Prefer, Require};
        let roots = self.file("sslrootcert", ".postgresql/root.crt", "root.crt");
        let if_roots = if roots.is_some() { Verify::Issuer } else { Verify::Nothing };
        let mut modes: [(&str, (&[SslMode], Verify)); 6] = [
            ("prefer", (&[Prefer, Disable], if_roots)),
            ("disable", (&[Disable], Verify::Nothing)),
            ("allow", (&[Disable, Require], if_roots)),
            ("require", (&[Require], if_roots)),
            ("verify-ca", (&[Require], Verify::Issuer)),
            ("verify-full", (&[Require], Verify::IssuerAndName)),
        ];
        let uses_system = self.get("sslrootcert") == Some("system");
        if uses_system {
            modes.rotate_right(1);
        }
        let (tries, verify) = self.choice("sslmode", &modes)?;
        let certificate = self.file("sslcert", ".postgresql/postgresql.crt", "postgresql.crt");
        let key = self.file("sslkey", ".postgresql/postgresql.key", "postgresql.key");
        let tls = tls::connector(verify, roots.filter(|_| !uses_system), certificate.zip(key))?;

        let mut config = self.config()?;
        // The driver's own time limit covers only the opening of the socket.
        let limit = config.get_connect_timeout().map_or(Duration::MAX, |one| *one * config.get_hosts().len() as u32);
        let mut first_error = None;
        for &mode in tries {
            match tokio::time::timeout(limit, config.ssl_mode(mode).connect(tls.clone())).await {
                Ok(Ok((client, connection))) => return Ok((client, tokio::spawn(connection.map(drop)), tls)),
                // A wrong password is as wrong without TLS, and must not be sent in the clear.
                Ok(Err(error)) if error.code() == Some(&tokio_postgres::error::SqlState::INVALID_PASSWORD) => {
                    return Err(error.into());
                }
                Ok(Err(error)) => first_error = first_error.or(Some(error.into())),
                Err(_) => return Err(Error::new(ErrorKind::Transient, "the server did not answer in time")),
            }
        }
        Err(first_error.expect("every mode has a try"))
    }
}

/// The password on the first line of a `.pgpass` file that matches host, port, database and user.
fn stored_password(file: &str, wanted: [&str; 4]) -> Option<String> {
    file.lines().filter(|line| !line.starts_with('#')).find_map(|line| {
        let mut fields = vec![String::new()];
        let mut chars = line.chars();
        while let Some(c) = chars.next() {
            match c {
                ':' => fields.push(String::new()),
                '\\' => fields.last_mut()?.push(chars.next().unwrap_or('\\')),
                _ => fields.last_mut()?.push(c),
            }
        }
        let matches = fields.iter().zip(wanted).all(|(field, wanted)| field == "*" || field == wanted);
        fields.into_iter().nth(4).filter(|_| matches)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_matching_line_gives_the_password() {
        let file = "# comment\nother:*:*:ana:no\r\ndb:5432:*:ana:a\\:b\\\\c\r\n*:*:*:*:last\n";
        assert_eq!(stored_password(file, ["db", "5432", "dw", "ana"]).as_deref(), Some("a:b\\c"));
        assert_eq!(stored_password(file, ["db", "5433", "dw", "ana"]).as_deref(), Some("last"));
    }
}
