//! What a `trino://` URL says.

use std::net::IpAddr;
use std::sync::Arc;

use base64::Engine as _;
use ureq::tls::{Certificate, PemItem, RootCerts, TlsConfig};

use crate::connectors::Url;
use crate::{Error, Result};

#[derive(Clone)]
pub struct Config {
    /// Such as `https://trino.example:443`.
    pub origin: String,
    /// Without one, the server takes the user that a token names.
    pub user: Option<String>,
    pub authorization: Option<String>,
    pub catalog: String,
    pub schema: Option<String>,
    /// A file of certificates to trust in place of the system's.
    roots: Option<String>,
}

const PARAMETERS: &str = "access_token, ssl and sslrootcert";

impl Config {
    pub fn new(url: &Url) -> Result<Self> {
        let [(host, port)] = &url.hosts[..] else { return Err(Error::invalid("the URL must name one host")) };
        let (mut token, mut roots, mut ssl) = (None, None, None);
        for (name, value) in &url.parameters {
            match (name.to_lowercase().as_str(), value.to_lowercase().as_str()) {
                ("access_token", _) => token = Some(format!("Bearer {value}")),
                ("sslrootcert", _) => roots = Some(value.clone()),
                ("ssl", "true" | "false") => ssl = Some(value.eq_ignore_ascii_case("true")),
                ("ssl", _) => return Err(Error::invalid("ssl must be true or false")),
                _ => return Err(Error::invalid(format!("the parameter {name} is not one of {PARAMETERS}"))),
            }
        }
        let basic = |password: &String| {
            let account = format!("{}:{password}", url.user.as_deref().unwrap_or_default());
            format!("Basic {}", base64::prelude::BASE64_STANDARD.encode(account))
        };
        let authorization = token.or_else(|| url.password.as_ref().map(basic));
        let is_local = host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
        let is_secure = ssl.unwrap_or(!is_local || authorization.is_some() || roots.is_some());
        if authorization.is_some() && !is_secure {
            return Err(Error::invalid("a password or a token is sent only over TLS").help("remove ssl=false"));
        }
        if url.user.is_none() && authorization.is_none() {
            return Err(Error::invalid("Trino needs a user").help("write trino://user@host:port/catalog/schema"));
        }
        let path: Vec<String> = url.path.split('/').filter(|part| !part.is_empty()).map(str::to_lowercase).collect();
        let ([catalog] | [catalog, _]) = &path[..] else {
            return Err(Error::invalid("the URL must name a catalog").help("end it with /catalog/schema"));
        };
        let host = if host.contains(':') { format!("[{host}]") } else { host.to_lowercase() };
        let (scheme, usual) = if is_secure { ("https", 443) } else { ("http", 8080) };
        Ok(Self {
            origin: format!("{scheme}://{host}:{}", port.unwrap_or(usual)),
            user: url.user.clone(),
            authorization,
            catalog: catalog.clone(),
            schema: path.get(1).cloned(),
            roots,
        })
    }

    /// Whether both reach one cluster with the same rights.
    pub fn is_same_account(&self, other: &Self) -> bool {
        (&self.origin, &self.user, &self.authorization) == (&other.origin, &other.user, &other.authorization)
    }

    pub fn tls(&self) -> Result<TlsConfig> {
        let roots = match &self.roots {
            Some(file) => RootCerts::new_with_certs(&certificates(file)?),
            None => RootCerts::PlatformVerifier,
        };
        #[allow(deprecated, reason = "the post-quantum provider needs more than a C compiler to build everywhere")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        Ok(TlsConfig::builder().root_certs(roots).unversioned_rustls_crypto_provider(provider).build())
    }
}

fn certificates(file: &str) -> Result<Vec<Certificate<'static>>> {
    let unreadable = |reason: &dyn std::fmt::Display| Error::invalid(format!("cannot read {file}: {reason}"));
    let (pem, mut found) = (std::fs::read(file).map_err(|error| unreadable(&error))?, Vec::new());
    for item in ureq::tls::parse_pem(&pem) {
        if let PemItem::Certificate(certificate) = item.map_err(|error| unreadable(&error))? {
            found.push(certificate);
        }
    }
    if found.is_empty() { Err(unreadable(&"it holds no certificate")) } else { Ok(found) }
}
