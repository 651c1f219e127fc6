//! Keeps out whoever lacks the token, and any other site that is open in the user's browser.
//!
//! There is no cookie: browsers would send one to every port of this host, and with requests that other sites make.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;

use accrue::{Error, Result};
use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use subtle::ConstantTimeEq;

use super::Failure;

const VARIABLE: &str = "ACCRUE_TOKEN";
const SHORTEST_TOKEN: usize = 16;

const HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
    ),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "no-referrer"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub struct Guard {
    token: String,
    /// Whether the token is the user's own, and so lasts and stays out of the log.
    is_given: bool,
    hosts: Vec<String>,
}

impl Guard {
    pub fn new(hosts: &[String]) -> Result<Self> {
        let given = std::env::var(VARIABLE).ok();
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.~".contains(c);
        if given.as_ref().is_some_and(|token| token.len() < SHORTEST_TOKEN || !token.chars().all(is_plain)) {
            let error = Error::invalid(format!("{VARIABLE} must be {SHORTEST_TOKEN} or more letters, digits, - or _"));
            return Err(error.help("make one with `openssl rand -hex 16`"));
        }
        let is_given = given.is_some();
        let token = given.unwrap_or_else(|| uuid::Uuid::new_v4().simple().to_string());
        Ok(Self { token, is_given, hosts: hosts.iter().cloned().chain(["localhost".to_owned()]).collect() })
    }

    pub fn link(&self, mut address: SocketAddr) -> String {
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        let token = if self.is_given { &format!("${VARIABLE}") } else { &self.token };
        format!("http://{address}/?token={token}")
    }

    /// Another site can point its own name at this server, but it cannot be known by an address.
    fn is_own(&self, host: &str) -> bool {
        host.parse::<Authority>().is_ok_and(|authority| {
            let name = authority.host();
            name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
                || self.hosts.iter().any(|own| own.eq_ignore_ascii_case(name))
        })
    }
}

fn text(request: &Request, name: HeaderName) -> Option<&str> {
    request.headers().get(name).map(|value| value.to_str().unwrap_or_default())
}

pub async fn refuse_other_sites(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let host = text(&request, header::HOST).unwrap_or_default();
    let is_same = |origin: &str| origin.split_once("://").is_some_and(|(_, own)| own.eq_ignore_ascii_case(host));
    let refusal = if !guard.is_own(host) {
        "the server is not known by that name; add it with --allow-host"
    } else if !text(&request, header::ORIGIN).is_none_or(is_same) {
        "requests from other sites are refused"
    } else {
        return next.run(request).await;
    };
    Failure::new(StatusCode::FORBIDDEN, "forbidden", refusal).into_response()
}

pub async fn require_token(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let (scheme, token) = text(&request, header::AUTHORIZATION).and_then(|all| all.split_once(' ')).unwrap_or_default();
    if scheme.eq_ignore_ascii_case("bearer") && token.as_bytes().ct_eq(guard.token.as_bytes()).into() {
        return next.run(request).await;
    }
    let failure = Failure::new(StatusCode::UNAUTHORIZED, "unauthorized", "send the token as Authorization: Bearer");
    ([(header::WWW_AUTHENTICATE, "Bearer")], failure).into_response()
}

pub async fn add_headers(request: Request, next: Next) -> Response {
    let mut response = next.run(request).await;
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
