//! SQL Server's connection strings: `Server=HOST\SQLEXPRESS;Database=D;Trusted_Connection=yes`, as ADO.NET
//! and ODBC write them, and `sqlserver://host:1433;databaseName=D`, as JDBC does.

use std::ops::Range;

use super::url::{Url, is_variable};

/// A keyword without its case, spaces and underscores. The main ones' synonyms become one word.
pub fn normalised(keyword: &str) -> String {
    let keyword = keyword.to_lowercase().replace([' ', '_'], "");
    match keyword.trim() {
        "datasource" | "address" | "addr" | "networkaddress" => "server",
        "initialcatalog" | "databasename" => "database",
        "userid" | "uid" | "username" => "user",
        "pwd" => "password",
        other => other,
    }
    .to_owned()
}

/// A value in the form that keeps it whole, whatever it holds.
pub fn quoted(value: &str) -> String {
    format!("{{{}}}", value.replace('}', "}}"))
}

struct Pair<'a> {
    keyword: &'a str,
    /// `None` if there is no `=`, or the value's quotes do not end it.
    value: Option<String>,
    /// Where the value stands, with its quotes.
    span: Range<usize>,
}

/// The value that `text` starts with, and its length there.
fn value(text: &str) -> (Option<String>, usize) {
    let closer = match text.chars().next() {
        Some('{') => '}',
        Some(quote @ ('"' | '\'')) => quote,
        _ => {
            let bare = text.split(';').next().unwrap_or_default();
            return (Some(bare.trim_end().to_owned()), bare.len());
        }
    };
    let (mut value, mut chars) = (String::new(), text.char_indices().skip(1).peekable());
    while let Some((at, c)) = chars.next() {
        if c == closer && chars.next_if(|(_, next)| *next == closer).is_none() {
            if text[at + 1..].trim_start().chars().next().is_none_or(|next| next == ';') {
                return (Some(value), at + 1);
            }
            break;
        }
        value.push(c);
    }
    (None, text.len())
}

/// The host that JDBC puts first, and the pairs, if `text` is a connection string.
fn split(text: &str) -> Option<(&str, Vec<Pair<'_>>)> {
    let (first, rest) = text.split_once(';').unwrap_or((text, ""));
    // In `sqlserver://ana:12;ab@db`, the semicolon is in a password.
    let ends_account = rest.split('=').next()?.contains('@');
    let host = first.trim_start_matches("jdbc:").strip_prefix("sqlserver://").filter(|host| {
        let has_port = host.rsplit_once(':').is_none_or(|(_, port)| port.parse::<u16>().is_ok());
        first != text && has_port && !ends_account && !host.contains(['@', '/'])
    });
    if host.is_none() && first.split('=').next()?.contains([':', '/', '\\']) {
        return None;
    }
    let (mut pairs, mut at) = (Vec::new(), host.map_or(0, |_| first.len()));
    while let Some(start) = text[at..].find(|c: char| c != ';' && !c.is_whitespace()).map(|blank| at + blank) {
        let end = text[start..].find(['=', ';']).map_or(text.len(), |length| start + length);
        let rest = text[end..].strip_prefix('=').map(str::trim_start);
        let (value, length) = rest.map_or((None, 0), value);
        let first = rest.map_or(end, |rest| text.len() - rest.len());
        at = first + length;
        pairs.push(Pair { keyword: text[start..end].trim(), value, span: first..at });
    }
    let is_main = |pair: &Pair<'_>| {
        text[..pair.span.start].trim_end().ends_with('=')
            && ["server", "password"].contains(&normalised(pair.keyword).as_str())
    };
    (host.is_some() || pairs.iter().any(is_main)).then_some((host.unwrap_or_default(), pairs))
}

/// The URL that means the same, if `text` is a connection string. The error quotes none of it.
pub fn parse(text: &str) -> Option<Result<Url, &'static str>> {
    let (host, pairs) = split(text)?;
    let mut url = Url::parse(&format!("sqlserver://{host}")).ok()?;
    for Pair { keyword, value, .. } in pairs {
        let Some(value) = value else {
            return Some(Err("a part is not keyword=value; put a value that holds a semicolon in {braces}"));
        };
        match normalised(keyword).as_str() {
            "server" => {
                let port =
                    value.rsplit_once(',').and_then(|(host, port)| Some((host.trim(), port.trim().parse().ok()?)));
                url.hosts = vec![port.map_or((value.clone(), None), |(host, port)| (host.to_owned(), Some(port)))];
            }
            "database" => url.path = value,
            "user" => url.user = Some(value),
            "password" => url.password = Some(value),
            _ => url.parameters.push((keyword.to_owned(), value)),
        }
    }
    Some(if url.hosts.is_empty() { Err("it has no Server") } else { Ok(url) })
}

/// The text with `placeholder` where it spells out a password, if it is a connection string.
pub fn without_password(text: &str, placeholder: &str) -> Option<String> {
    let (pairs, mut hidden) = (split(text)?.1, text.to_owned());
    for (n, pair) in pairs.iter().enumerate().rev() {
        // What follows with no keyword of its own is the rest of a password that needed quotes.
        let rest = pairs[n + 1..].iter().take_while(|next| next.value.is_none() && next.span.is_empty()).last();
        let whole = pair.span.start..rest.unwrap_or(pair).span.end;
        if normalised(pair.keyword) == "password" && !is_variable(&text[whole.clone()]) {
            hidden.replace_range(whole, placeholder);
        }
    }
    Some(hidden)
}

/// Whether `text` is a connection string up to the start of its password.
pub fn awaits_password(text: &str) -> bool {
    split(text).and_then(|(_, mut pairs)| pairs.pop()).is_some_and(|last| {
        normalised(last.keyword) == "password" && last.span.is_empty() && last.span.end == text.len()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_drivers_spelling_is_read() {
        for (text, shown, password) in [
            (r"Server=PC\SQLEXPRESS;Database=D;Trusted_Connection=yes", r"sqlserver://PC\SQLEXPRESS/D", None),
            (
                "Data Source = db,1444; Initial Catalog=My Shop; User ID=ana; Password='a;''b';",
                "sqlserver://ana@db:1444/My Shop",
                Some("a;'b"),
            ),
            (
                "DRIVER={ODBC Driver 18 for SQL Server};SERVER=tcp:db;UID=ana;PWD={a}};b://c}",
                "sqlserver://ana@tcp:db/",
                Some("a};b://c"),
            ),
            (
                "jdbc:sqlserver://db:1433;databaseName=D;user=ana;password=p@ss/w=d",
                "sqlserver://ana@db:1433/D",
                Some("p@ss/w=d"),
            ),
        ] {
            let url = parse(text).unwrap().unwrap();
            assert_eq!((url.to_string().as_str(), url.password.as_deref()), (shown, password));
            let hidden = parse(&without_password(text, "***").unwrap()).unwrap().unwrap();
            assert_eq!((hidden.to_string().as_str(), hidden.password.as_deref()), (shown, password.and(Some("***"))));
        }
    }

    #[test]
    fn urls_and_paths_are_left_alone() {
        for text in
            ["sqlserver://ana:a;password=b@db/D", "postgres://db/d?a=b;server=c", "data/server=1/a.db", "server"]
        {
            assert!(parse(text).is_none(), "{text}");
        }
    }

    #[test]
    fn a_password_that_needed_quotes_is_refused_and_hidden() {
        for text in ["Server=db;Pwd=se;cret", "Server=db;Pwd={se;cret", "Server=db;Pwd='se'cret"] {
            assert!(parse(text).unwrap().is_err());
            assert_eq!(without_password(text, "***").unwrap(), "Server=db;Pwd=***");
        }
    }
}
