//! Edits a project file, and leaves its comments, order and spelling wherever nothing has changed.

mod naming;

use std::fmt;

use serde_json::{Value, json};
use toml_edit::{DocumentMut, InlineTable, Item, Table, TableLike};

use super::file::{self, Written};
use super::{Environment, Settings};
use crate::connectors::{Url, without_password};
use crate::problem::problem;
use crate::{Error, Result, Row};

/// What is shown in place of a password that the file spells out.
const MASK: &str = "***";

/// The text of a project file, open for editing. Nothing that it gives out holds a password, except its `Display`.
pub struct Document {
    toml: DocumentMut,
    written: Written,
    has_crlf: bool,
}

impl Document {
    /// Reads the text of the file called `name`.
    pub fn parse(text: &str, name: &str) -> Result<Self> {
        let written = file::parse(text, name, &mut Vec::new())?;
        let toml = text.parse().map_err(|error: toml_edit::TomlError| Error::invalid(error.message()))?;
        Ok(Self { toml, written, has_crlf: text.contains("\r\n") })
    }

    /// The names in `[connections]`.
    pub fn connections(&self) -> impl Iterator<Item = &str> {
        self.written.connections.keys().map(String::as_str)
    }

    /// The settings with which a new pipeline starts.
    pub fn defaults(&self) -> Row {
        masked(self.written.defaults.clone())
    }

    /// A pipeline's settings as they are written, with the defaults filled in.
    pub fn settings(&self, name: &str) -> Option<Row> {
        let mut settings = self.written.defaults.clone();
        settings.extend(self.written.pipelines.get(name)?.clone());
        Some(masked(settings))
    }

    /// Adds a pipeline, or changes one, so that [`settings`](Self::settings) would give `settings`.
    pub fn set_pipeline(&mut self, name: &str, settings: &Row) -> Result<()> {
        if !self.written.pipelines.contains_key(name) {
            check_name(name)?;
        }
        let (defaults, unset) = (self.defaults(), json!(Settings::default()));
        let before = masked(self.written.pipelines.get(name).cloned().unwrap_or_default());
        let mut own: Row = settings.clone();
        own.retain(|_, value| !value.is_null());
        for setting in defaults.keys().filter(|setting| settings.get(*setting).is_none_or(Value::is_null)) {
            if unset[setting].is_null() {
                let stuck = problem!(setting, "{name} is set in [defaults], so it cannot be empty", name = setting);
                return Err(stuck.into());
            }
            own.insert(setting.clone(), unset[setting].clone());
        }
        own.retain(|setting, value| {
            before.get(setting) == Some(value) || defaults.get(setting).unwrap_or(&unset[setting]) != value
        });
        let pipelines = section(self.toml.as_item_mut(), "pipelines", true)?;
        let is_inline = pipelines.is_inline_table();
        let pipeline = section(pipelines, name, false)?;
        let may_nest = !is_inline && pipeline.as_table().is_some_and(|table| !table.is_dotted());
        merge(pipeline.as_table_like_mut().expect("a section is a table"), &before, &own, may_nest);
        Ok(())
    }

    /// Adds a connection, or changes one. If `text` holds a password, the file names a variable in its place, and
    /// the variable's name and value are returned.
    pub fn set_connection(&mut self, name: &str, text: &str, known: &Environment) -> Result<Option<(String, String)>> {
        if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c)) {
            return Err(problem!("name", "give the connection a name of letters, digits, _ and -").into());
        }
        let in_account = Url::parse(text).ok().filter(|_| !text.to_lowercase().contains("password="));
        let password = in_account.and_then(|url| url.password);
        let stem: String = name.to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let stem = format!("{stem}_{}", if password.is_some() { "PASSWORD" } else { "URL" });
        let is_free = |variable: &String| {
            let uses = |text: &str| text.matches(&format!("${{{variable}}}")).count();
            let own_uses = self.written.connections.get(name).map_or(0, |text| uses(text));
            let is_only_its_own = own_uses > 0 && uses(&self.toml.to_string()) == own_uses;
            std::env::var_os(variable).is_none() && (known.get(variable).is_none() || is_only_its_own)
        };
        let numbered = (2..).map(|n| format!("{stem}_{n}"));
        let variable = std::iter::once(stem.clone()).chain(numbered).find(is_free).expect("numbers do not run out");
        let (safe, secret) = match password {
            _ if without_password(text, "") == text => (text.to_owned(), None),
            Some(password) => (without_password(text, &format!("${{{variable}}}")), Some(password)),
            None => (format!("${{{variable}}}"), Some(text.to_owned())),
        };
        let connections = section(self.toml.as_item_mut(), "connections", false)?;
        set(connections.as_table_like_mut().expect("a section is a table"), name, &safe.into());
        Ok(secret.map(|secret| (variable, secret)))
    }
}

impl fmt::Display for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = self.toml.to_string();
        f.write_str(&if self.has_crlf { text.replace("\r\n", "\n").replace('\n', "\r\n") } else { text })
    }
}

fn check_name(name: &str) -> Result<()> {
    if name.is_empty() || name.trim_matches(['+', '.', ' ']) != name {
        return Err(problem!("name", "give the pipeline a name, with no +, dot or space at either end").into());
    }
    Ok(())
}

fn masked(mut settings: Row) -> Row {
    for setting in ["from", "to"] {
        if let Some(Value::String(text)) = settings.get_mut(setting) {
            *text = without_password(text, MASK);
        }
    }
    settings
}

/// The table called `name` in `parent`, which is added if it is missing.
fn section<'a>(parent: &'a mut Item, name: &str, is_implicit: bool) -> Result<&'a mut Item> {
    let mut table = Table::new();
    table.set_implicit(is_implicit);
    let new = if parent.is_inline_table() { toml_edit::value(InlineTable::new()) } else { Item::Table(table) };
    let item = parent.as_table_like_mut().map(|parent| parent.entry(name).or_insert(new));
    item.filter(|item| item.is_table_like()).ok_or_else(|| Error::invalid(format!("{name} is not written as a table")))
}

/// Makes `table`, which holds `before`, hold `after`. If it `may_nest`, long lists get headings of their own.
fn merge(table: &mut dyn TableLike, before: &Row, after: &Row, may_nest: bool) {
    before.keys().filter(|key| !after.contains_key(*key)).for_each(|key| drop(table.remove(key)));
    for (key, value) in after.iter().filter(|(key, value)| before.get(*key) != Some(value)) {
        if may_nest && !table.contains_key(key) && ["columns", "lookups"].contains(&key.as_str()) && value.is_object() {
            table.insert(key, toml_edit::table());
        }
        match (table.get_mut(key).and_then(Item::as_table_like_mut), value) {
            (Some(inner), Value::Object(after)) => {
                merge(inner, before.get(key).and_then(Value::as_object).unwrap_or(&Row::new()), after, false);
            }
            _ => set(table, key, value),
        }
    }
}

/// Keeps the comments above the key and after the value.
fn set(table: &mut dyn TableLike, key: &str, value: &Value) {
    let Some(mut value) = to_toml(value) else { return drop(table.remove(key)) };
    match table.get_mut(key).and_then(Item::as_value_mut) {
        Some(old) => {
            value.decor_mut().clone_from(old.decor());
            *old = value;
        }
        None => drop(table.insert(key, Item::Value(value))),
    }
}

fn to_toml(value: &Value) -> Option<toml_edit::Value> {
    Some(match value {
        Value::Null => return None,
        Value::Bool(value) => (*value).into(),
        Value::Number(number) => number.as_i64().map(Into::into).or(number.as_f64().map(Into::into))?,
        Value::String(text) => text.into(),
        Value::Array(items) => items.iter().filter_map(to_toml).collect(),
        Value::Object(entries) => entries.iter().filter_map(|(key, value)| Some((key, to_toml(value)?))).collect(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = r#"# The shop
[defaults]
to = "dw.db"
mode = "upsert"

# Customers first
[pipelines.b]
from = "postgres://ana:hunter2@db/shop"
# Not the view
table = 'customers'   # as in the shop
key = "id"

[pipelines.b.columns]
id = "id"   # never changes
name = "upper(name)"

[pipelines.a]
table = "orders"
"#;

    fn edited(text: &str, name: &str, change: impl FnOnce(&mut Value)) -> Result<String> {
        let mut document = Document::parse(text, "accrue.toml")?;
        let mut settings = json!(document.settings(name).unwrap_or_else(|| document.defaults()));
        assert!(!settings.to_string().contains("hunter2"));
        change(&mut settings);
        document.set_pipeline(name, settings.as_object().unwrap())?;
        Ok(document.to_string())
    }

    #[test]
    fn only_what_changed_is_written() {
        for text in [FILE.to_owned(), FILE.replace('\n', "\r\n")] {
            assert_eq!(edited(&text, "b", |_| {}).unwrap(), text);
            let changed = edited(&text, "b", |settings| {
                settings["table"] = json!("clients");
                settings["columns"]["name"] = json!("lower(name)");
            });
            assert_eq!(changed.unwrap(), text.replace("'customers'", "\"clients\"").replace("upper", "lower"));
        }
    }

    #[test]
    fn a_new_pipeline_goes_last_and_repeats_no_default() {
        let added = edited(FILE, "c d", |settings| {
            settings["mode"] = Value::Null;
            settings["allow_empty"] = json!(false);
            settings["columns"] = json!({ "x": "1" });
        });
        let ending = "\n[pipelines.\"c d\"]\nmode = \"insert\"\n\n[pipelines.\"c d\".columns]\nx = \"1\"\n";
        assert_eq!(added.unwrap(), format!("{FILE}{ending}"));
        let emptied = edited(FILE, "a", |settings| settings["to"] = Value::Null);
        assert!(emptied.unwrap_err().message().contains("set in [defaults]"));
    }

    #[test]
    fn every_way_of_writing_a_table_can_be_edited() {
        for text in
            ["pipelines = { a = { table = 't' } }", "pipelines.a.table = 't'", "[pipelines]\na = { table = 't' }"]
        {
            for name in ["a", "b"] {
                let text = edited(text, name, |settings| settings["columns"] = json!({ "x": "1" })).unwrap();
                let document = Document::parse(&text, "").unwrap();
                assert_eq!(document.settings(name).unwrap()["columns"], json!({ "x": "1" }), "{text}");
                assert_eq!(document.settings("a").unwrap()["table"], "t");
            }
        }
    }

    #[test]
    fn a_password_leaves_the_file_for_a_variable() {
        for (text, safe, secret) in [
            ("postgres://ana:p%40ss@db/x", "postgres://ana:${MY_DW_PASSWORD}@db/x", Some("p@ss")),
            ("postgres://db/x?password=p", "${MY_DW_URL}", Some("postgres://db/x?password=p")),
            ("postgres://ana:${MINE}@db/x", "postgres://ana:${MINE}@db/x", None),
        ] {
            let mut document = Document::parse("", "").unwrap();
            let variable = document.set_connection("my-dw", text, &Environment::default()).unwrap();
            assert_eq!(variable.map(|(_, value)| value).as_deref(), secret);
            assert_eq!(document.to_string(), format!("[connections]\nmy-dw = \"{safe}\"\n"));
        }
    }
}
