//! A database URL, read leniently enough for the passwords that people paste into one.

use std::fmt;

use percent_encoding::percent_decode_str;

use super::keywords;

/// The parts of `scheme://user:password@host:port/path?name=value`, with escapes undone.
/// It has no way to print its password.
#[derive(Clone, Default)]
pub struct Url {
    pub scheme: String,
    pub user: Option<String>,
    pub password: Option<String>,
    /// Each host, with its port if it has one.
    pub hosts: Vec<(String, Option<u16>)>,
    /// What follows the first slash.
    pub path: String,
    pub parameters: Vec<(String, String)>,
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// The account, the hosts and path, and the parameters of what follows `://`.
fn split(text: &str) -> (&str, &str, &str) {
    // A password may hold ? and @ unescaped, so parameters start at a ?name= that follows the host.
    let starts_parameters = |at: &usize| {
        let named = text[at + 1..].split_once('=').is_some_and(|(name, _)| !name.contains(['@', '/']));
        named && (text[..*at].contains(['@', '/']) || !text[*at..].contains('@'))
    };
    let question = text.match_indices('?').map(|(at, _)| at).rfind(starts_parameters);
    let (rest, parameters) = question.map_or((text, ""), |at| (&text[..at], &text[at + 1..]));
    let (account, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
    (account, rest, parameters)
}

/// Whether a password is just `${NAME}`, and so no secret.
pub(super) fn is_variable(password: &str) -> bool {
    let name = password.trim_end().strip_circumfix("${", '}');
    name.is_some_and(|name| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'))
}

/// A connection as it is written, with `placeholder` where it spells out a password.
pub fn without_password(text: &str, placeholder: &str) -> String {
    if let Some(hidden) = keywords::without_password(text, placeholder) {
        return hidden;
    }
    let Some((scheme, rest)) = text.split_once("://") else { return text.to_owned() };
    let (account, place, parameters) = split(rest);
    let hide = |pair: &str, separator: char| match pair.split_once(separator) {
        Some((name, secret)) if !is_variable(secret) => format!("{name}{separator}{placeholder}"),
        _ => pair.to_owned(),
    };
    let account = if account.is_empty() { String::new() } else { hide(account, ':') + "@" };
    let is_secret =
        |name: &str| ["password", "odbcconnect", "accesstoken"].contains(&keywords::normalised(name).as_str());
    let parameter =
        |pair: &str| if pair.split('=').next().is_some_and(is_secret) { hide(pair, '=') } else { pair.to_owned() };
    let question = if parameters.is_empty() { "" } else { "?" };
    format!(
        "{scheme}://{account}{place}{question}{}",
        parameters.split('&').map(parameter).collect::<Vec<_>>().join("&")
    )
}

impl Url {
    /// The error says what is wrong without quoting any of the URL.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let (scheme, rest) = text.split_once("://").ok_or("it does not start with scheme://")?;
        let (account, rest, parameters) = split(rest);
        let (user, password) = account.split_once(':').map_or((account, None), |(user, secret)| (user, Some(secret)));
        let (hosts, path) = rest.split_once('/').unwrap_or((rest, ""));
        let parameter = |pair: &str| pair.split_once('=').map(|(name, value)| (decode(name), decode(value)));
        let parameters = parameters.split('&').filter(|pair| !pair.is_empty()).map(parameter);
        Ok(Self {
            scheme: scheme.to_lowercase(),
            user: (!user.is_empty()).then(|| decode(user)),
            password: password.map(decode),
            hosts: hosts.split(',').filter(|host| !host.is_empty()).map(host_and_port).collect::<Result<_, _>>()?,
            path: decode(path),
            parameters: parameters.collect::<Option<_>>().ok_or("a parameter has no value")?,
        })
    }
}

fn host_and_port(text: &str) -> Result<(String, Option<u16>), &'static str> {
    let (host, port) = match text.rsplit_once(':') {
        Some((host, port)) if !port.ends_with(']') => (host, Some(port.parse().or(Err("its port is not a number"))?)),
        _ => (text, None),
    };
    Ok((decode(host.trim_matches(['[', ']'])), port))
}

/// The URL without its password and parameters.
impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let host = |(host, port): &(String, Option<u16>)| port.map_or(host.clone(), |port| format!("{host}:{port}"));
        let user = self.user.as_ref().map(|user| format!("{user}@")).unwrap_or_default();
        let hosts: Vec<String> = self.hosts.iter().map(host).collect();
        write!(f, "{}://{user}{}/{}", self.scheme, hosts.join(","), self.path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passwords_are_found_whole_and_never_shown() {
        for password in ["plain", "p@ss", "a/b", "a?b=c", "a#b:c", "p@s/s?w"] {
            let url = Url::parse(&format!("postgres://ana:{password}@[::1]:5433/dw?sslmode=require")).unwrap();
            assert_eq!(url.password.as_deref(), Some(password));
            assert_eq!(url.to_string(), "postgres://ana@::1:5433/dw");
            assert_eq!(url.parameters, [("sslmode".to_owned(), "require".to_owned())]);
            let bare = Url::parse(&format!("postgres://ana:{password}@db/dw")).unwrap();
            assert_eq!(bare.password.as_deref(), Some(password));
        }
    }

    #[test]
    fn a_parameter_may_hold_an_at_sign() {
        let url = Url::parse("postgres:///dw?user=ana@corp&password=x").unwrap();
        assert_eq!((url.to_string().as_str(), url.parameters[0].1.as_str()), ("postgres:///dw", "ana@corp"));
    }
}
