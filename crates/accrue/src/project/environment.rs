//! Variables, from the process or a `.env` file, and the text files that users save.

use std::collections::HashMap;
use std::path::Path;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::connectors::keywords;
use crate::{Error, Result};

/// Reads a file of UTF-8, or of what its byte-order mark says.
pub fn read_text(path: &Path) -> Result<String> {
    let shown = path.display();
    let bytes = std::fs::read(path).map_err(|error| Error::invalid(format!("cannot read {shown}: {error}")))?;
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    match text
        .lines()
        .position(|line| is_malformed && line.contains(char::REPLACEMENT_CHARACTER) || line.contains('\0'))
    {
        Some(line) => {
            Err(Error::invalid(format!("{shown}:{}: the text is not UTF-8", line + 1)).help("save the file as UTF-8"))
        }
        None => Ok(text.into_owned()),
    }
}

/// The process's variables, and behind them those of a `.env` file.
#[derive(Clone, Default)]
pub struct Environment {
    file: HashMap<String, String>,
}

impl Environment {
    /// Reads the `.env` in `folder`, if there is one.
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(".env");
        Ok(if path.is_file() { Self::parse(&read_text(&path)?) } else { Self::default() })
    }

    /// Takes values as they are written, so that `HOST\SQLEXPRESS` and spaces need no quotes, and
    /// passes over lines that assign nothing, such as headings.
    pub(crate) fn parse(text: &str) -> Self {
        let assignment = |line: &str| {
            let (name, value) = line.split_once('=')?;
            let (name, value) = (name.trim().trim_start_matches("export ").trim(), value.trim());
            let quoted = ['"', '\''].into_iter().find_map(|quote| {
                let inside = value.strip_prefix(quote)?;
                let ends_value = |at: &usize| inside[at + 1..].trim_start().chars().next().is_none_or(|c| c == '#');
                inside.match_indices(quote).map(|(at, _)| at).find(ends_value).map(|at| &inside[..at])
            });
            let bare = || value.split(" #").next().unwrap_or(value).trim_end();
            Some((name.to_owned(), quoted.unwrap_or_else(bare).to_owned()))
        };
        Self { file: text.split(['\n', '\r']).filter_map(assignment).collect() }
    }

    /// The text of a `.env` file, with `name` set to `value`.
    pub fn assign(text: &str, name: &str, value: &str) -> Result<String> {
        let reads_back = |line: &String| Self::parse(line).file.get(name).is_some_and(|read| read == value);
        let line = ["'", "\"", ""].iter().map(|quote| format!("{name}={quote}{value}{quote}\n")).find(reads_back);
        let line = line.filter(|line| !line.contains('\0'));
        let line = line.ok_or_else(|| Error::invalid("the password cannot be written in a .env file"))?;
        let others = text.lines().filter(|line| !Self::parse(line).file.contains_key(name));
        Ok(others.flat_map(|line| [line, "\n"]).chain([line.as_str()]).collect())
    }

    /// A variable's value.
    pub fn get(&self, name: &str) -> Option<String> {
        std::env::var(name).ok().or_else(|| self.file.get(name).cloned())
    }

    /// Replaces each `${NAME}`, or returns the first name that is not set.
    pub(crate) fn expand(&self, text: &str) -> Result<String, String> {
        let (mut expanded, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once("${")
            && let Some((name, after)) = after.split_once('}')
        {
            let value = self.get(name).ok_or(name)?;
            expanded += before;
            // A variable that stands for a password holds it as it is, not escaped.
            if expanded.contains("://") && before.ends_with(':') && after.starts_with('@') {
                expanded.extend(utf8_percent_encode(&value, NON_ALPHANUMERIC));
            } else if keywords::awaits_password(&expanded) && (after.is_empty() || after.starts_with(';')) {
                expanded += &keywords::quoted(&value);
            } else {
                expanded += &value;
            }
            rest = after;
        }
        Ok(expanded + rest)
    }

    /// The connection that `OLTP` or `OLAP` variables describe.
    pub(crate) fn connection(&self, prefix: &str) -> Option<String> {
        let get = |suffix: &str| self.get(&format!("{prefix}_{suffix}")).filter(|value| !value.is_empty());
        get("URL").or_else(|| {
            let (server, database) = (get("SERVER")?, get("DATABASE")?);
            // SQL Server makes its own certificate, and on this computer no network lies between.
            let trust = get("TRUST_SERVER_CERTIFICATE").or_else(|| self.is_local(&server).then(|| "yes".to_owned()));
            let pairs = [("Server", Some(server)), ("Database", Some(database)), ("TrustServerCertificate", trust)];
            let pair =
                |(keyword, value): (&str, Option<String>)| Some(format!("{keyword}={};", keywords::quoted(&value?)));
            Some(pairs.into_iter().filter_map(pair).collect::<String>() + "Trusted_Connection=yes")
        })
    }

    /// Whether `HOST\INSTANCE` or `HOST,PORT` names this computer.
    fn is_local(&self, server: &str) -> bool {
        let host = server.split(['\\', ',']).next().unwrap_or_default().trim();
        let own = self.get("COMPUTERNAME");
        [".", "(local)", "(localdb)", "localhost", "127.0.0.1"]
            .into_iter()
            .chain(own.as_deref())
            .any(|name| name.eq_ignore_ascii_case(host))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_taken_as_people_write_them() {
        let text = "Base de origen\r\n# A=no\r\nA=PC\\SQLEXPRESS\r\nexport B = 'x # y' # note\nC=ODBC Driver 17 # note\nD=p#q=\"";
        let expanded = Environment::parse(text).expand("${A}|${B}|${C}|${D}");
        assert_eq!(expanded.as_deref(), Ok("PC\\SQLEXPRESS|x # y|ODBC Driver 17|p#q=\""));
    }

    #[test]
    fn an_assignment_reads_back_and_leaves_the_rest() {
        for value in ["plain", " a' #b", "a\" #'", "$x\\n"] {
            let text = Environment::assign("# mine\nA=old\nB=1", "A", value).unwrap();
            assert!(text.starts_with("# mine\nB=1\nA=") && Environment::parse(&text).file["A"] == value, "{text}");
        }
        assert!(Environment::assign("", "A", "x\nB=2").is_err());
    }

    #[test]
    fn a_server_and_a_database_make_a_connection_string() {
        let text = "Origen\nA_SERVER=.\\SQLEXPRESS\nA_DATABASE=Mi Tienda\nA_DRIVER=ODBC Driver 17\nB_SERVER=far\nB_DATABASE=dw\nC_SERVER=x";
        let connection = |prefix| Environment::parse(text).connection(prefix);
        let local = "Server={.\\SQLEXPRESS};Database={Mi Tienda};TrustServerCertificate={yes};Trusted_Connection=yes";
        assert_eq!(connection("A").as_deref(), Some(local));
        assert_eq!(connection("B").as_deref(), Some("Server={far};Database={dw};Trusted_Connection=yes"));
        assert_eq!(connection("C"), None);
    }

    #[test]
    fn a_password_is_quoted_for_its_connection_string() {
        let expanded = Environment::parse("SECRET=a;b}").expand("Server=h;Pwd=${SECRET};Uid=u");
        assert_eq!(expanded.as_deref(), Ok("Server=h;Pwd={a;b}}};Uid=u"));
    }

    #[test]
    fn a_password_is_escaped_for_its_url() {
        let environment = Environment::parse("SECRET=a%41@/");
        assert_eq!(environment.expand("x://u:${SECRET}@h").as_deref(), Ok("x://u:a%2541%40%2F@h"));
        assert_eq!(environment.expand("${ACCRUE_UNSET}"), Err("ACCRUE_UNSET".to_owned()));
    }
}
