//! Names of tables and columns, and how what users type is matched to them.

use std::fmt;

/// The position of the name that `typed` means: the exact one, or else the only one that differs in case.
pub fn find<'a>(typed: &str, names: impl IntoIterator<Item = &'a str>) -> Option<usize> {
    let lower = typed.to_lowercase();
    let mut alike = Vec::new();
    for (position, name) in names.into_iter().enumerate() {
        if name == typed {
            return Some(position);
        }
        if name.to_lowercase() == lower {
            alike.push(position);
        }
    }
    if let [only] = alike[..] { Some(only) } else { None }
}

/// A name in standard SQL's double quotes.
pub fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// A table's name, as its database spells it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TableName {
    /// `None` where the database has no schemas, or where the user gave none.
    pub schema: Option<String>,
    /// The name within the schema.
    pub name: String,
}

impl TableName {
    /// Reads `table` or `schema.table`, where each part may be in quotes, backticks or brackets.
    pub fn parse(typed: &str) -> Self {
        let mut parts = Self::parts(typed);
        let name = parts.pop().expect("there is always a part");
        Self { schema: (!parts.is_empty()).then(|| parts.join(".")), name }
    }

    /// What stands between the dots of a name, without its quotes.
    pub fn parts(typed: &str) -> Vec<String> {
        let mut parts = vec![String::new()];
        let mut chars = typed.trim().chars().peekable();
        let mut closer = None;
        while let Some(c) = chars.next() {
            let part = parts.last_mut().expect("there is always a part");
            match (closer, c) {
                (Some(end), _) if c == end && chars.next_if_eq(&end).is_none() => closer = None,
                (None, '"' | '`') if part.is_empty() => closer = Some(c),
                (None, '[') if part.is_empty() => closer = Some(']'),
                (None, '.') => parts.push(String::new()),
                _ => part.push(c),
            }
        }
        parts
    }

    /// Another table in the same schema.
    pub(crate) fn sibling(&self, name: &str) -> Self {
        Self { schema: self.schema.clone(), name: name.to_owned() }
    }

    /// The name as a user would type it, so that [`parse`](Self::parse) gives it back.
    pub fn typed(&self) -> String {
        let part = |part: &String| {
            let plain = !part.contains(['.', '*']) && !part.starts_with(['"', '`', '[']) && part.trim() == part;
            if plain { part.clone() } else { quote(part) }
        };
        self.schema.iter().chain([&self.name]).map(part).collect::<Vec<_>>().join(".")
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.schema.iter().try_for_each(|schema| write!(f, "{schema}."))?;
        f.write_str(&self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_is_ignored_only_when_one_name_fits() {
        assert_eq!(find("AÑO", ["aço", "año"]), Some(1));
        assert_eq!(find("Id", ["ID", "Id"]), Some(1));
        assert_eq!(find("id", ["ID", "Id"]), None);
    }

    #[test]
    fn table_names_take_every_style_of_quote() {
        for (typed, schema, name) in [
            ("dbo.[Order Details]", Some("dbo"), "Order Details"),
            (r#""a.b"."c""d""#, Some("a.b"), "c\"d"),
            ("`t`", None, "t"),
        ] {
            let parsed = TableName::parse(typed);
            assert_eq!((parsed.schema.as_deref(), parsed.name.as_str()), (schema, name));
            assert_eq!(TableName::parse(&parsed.typed()), parsed);
        }
    }
}
