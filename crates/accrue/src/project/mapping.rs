//! An entry of `columns` in the parts that a form shows: source columns, a transformation and a target column.

use serde::{Deserialize, Serialize};
use sqlparser::keywords::ALL_KEYWORDS;

use crate::names::quote;
use crate::problem::problem;
use crate::{Problem, Row};

/// What is done to a mapping's sources.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum Transform {
    #[default]
    None,
    Upper,
    Lower,
    Year,
    Month,
    Day,
    /// Joins with one space and skips NULLs. It is NULL when all the parts are.
    Concat,
    /// Whatever `sql` says.
    Expression,
}

/// How one target column is filled.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Mapping {
    /// The target column.
    pub target: String,
    /// What is done to `sources`.
    pub transform: Transform,
    /// The source columns that it reads.
    pub sources: Vec<String>,
    /// The expression as it is written. When this is empty, it follows from `transform` and `sources`.
    pub sql: String,
}

/// Joins SQL operands as [`Transform::Concat`] does.
pub(super) fn concat(parts: &[String]) -> String {
    let any: Vec<String> = parts.iter().map(|part| format!("{part} is not null")).collect();
    format!("case when {} then concat_ws(' ', {}) end", any.join(" or "), parts.join(", "))
}

/// A column's name in an expression, in quotes only if it needs them.
fn operand(name: &str) -> String {
    let is_plain = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && !ALL_KEYWORDS.contains(&name.to_uppercase().as_str());
    if is_plain { name.to_owned() } else { quote(name) }
}

impl Mapping {
    /// The mapping that `sql` amounts to, given the source columns that it reads.
    pub(crate) fn recognise(target: &str, sql: &str, mut sources: Vec<String>) -> Self {
        use Transform::{Concat, Day, Expression, Lower, Month, None, Upper, Year};
        let plain = |sql: &str| sql.trim().replace('"', "").to_lowercase();
        sources.sort_by_key(|name| plain(sql).find(&format!(" {} ", plain(name))));
        let with =
            |transform| Self { target: target.to_owned(), transform, sources: sources.clone(), sql: String::new() };
        let named: &[Transform] = if sources.len() == 1 { &[None, Upper, Lower, Year, Month, Day] } else { &[Concat] };
        let transform = named.iter().copied().find(|&transform| plain(&with(transform).to_sql()) == plain(sql));
        Self { sql: sql.to_owned(), ..with(transform.unwrap_or(Expression)) }
    }

    fn to_sql(&self) -> String {
        let operands: Vec<String> = self.sources.iter().map(|name| operand(name)).collect();
        let call = |function: &str| format!("{function}({})", operands.join(", "));
        match self.transform {
            _ if !self.sql.is_empty() => self.sql.clone(),
            Transform::None if matches!(&self.sources[..], [name] if name.trim() == name) => self.sources[0].clone(),
            Transform::None | Transform::Expression => operands.join(", "),
            Transform::Upper => call("upper"),
            Transform::Lower => call("lower"),
            Transform::Year => call("year"),
            Transform::Month => call("month"),
            Transform::Day => call("day"),
            Transform::Concat => concat(&operands),
        }
    }

    /// The setting `columns` for `mappings`. A mapping that cannot be part of it goes to `problems`.
    pub fn columns(mappings: &[Self], problems: &mut Vec<Problem>) -> Row {
        let mut columns = Row::new();
        for mapping in mappings {
            let name = &mapping.target;
            if columns.contains_key(name) {
                problems.push(problem!(
                    format!("columns.{name}"),
                    "the column \"{name}\" is mapped twice",
                    name = name
                ));
            } else {
                columns.insert(name.clone(), mapping.to_sql().into());
            }
        }
        if columns.is_empty() {
            problems.push(problem!("columns", "map at least one column"));
        }
        columns
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_form_writes_is_recognised_again() {
        for (transform, sources, sql) in [
            (Transform::None, &["Order Date"][..], "Order Date"),
            (Transform::Year, &["Order Date"], "year(\"Order Date\")"),
            (Transform::Upper, &["select"], "upper(\"select\")"),
            (
                Transform::Concat,
                &["b1", "a1"],
                "case when b1 is not null or a1 is not null then concat_ws(' ', b1, a1) end",
            ),
        ] {
            let sources: Vec<String> = sources.iter().map(|name| (*name).to_owned()).collect();
            let mapping = Mapping { target: "t".to_owned(), transform, sources: sources.clone(), sql: String::new() };
            assert_eq!(mapping.to_sql(), sql);
            let found = Mapping::recognise("t", sql, sources.iter().rev().cloned().collect());
            assert_eq!((found.transform, found.sources), (transform, sources));
        }
        assert_eq!(Mapping::recognise("t", "upper(a) || 'x'", vec!["a".to_owned()]).transform, Transform::Expression);
    }
}
