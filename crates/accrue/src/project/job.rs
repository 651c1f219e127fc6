//! Jobs: the JSON in which users of ETL Dinámico describe a load, turned into settings.

use serde_json::Value;

use crate::names::quote;
use crate::problem::problem;
use crate::{Problem, Result, Row};

/// The job's own names for settings.
const NAMES: [(&str, &str); 4] =
    [("source_table", "table"), ("sql_query", "query"), ("target_table", "into"), ("business_key", "key")];
const TRANSFORMS: [&str; 7] = ["none", "upper", "lower", "year", "month", "day", "concat"];

/// The settings that a job stands for. Any other setting in it passes through.
pub fn job_settings(job: Row) -> Result<Row> {
    let (mut settings, mut problems) = (Row::new(), Vec::new());
    for (name, value) in job {
        match (NAMES.iter().find(|(own, _)| *own == name), value) {
            (_, Value::Null) => {}
            (Some(_), Value::String(text)) if text.trim().is_empty() => {}
            (Some((_, setting)), value) => drop(settings.insert((*setting).to_owned(), value)),
            (None, value) if name == "column_mappings" => {
                settings.insert("columns".to_owned(), columns(&value, &mut problems).into());
            }
            (None, value) => drop(settings.insert(name, value)),
        }
    }
    if settings.contains_key("query") {
        settings.remove("table");
    }
    if problems.is_empty() { Ok(settings) } else { Err(problems.into()) }
}

fn columns(mappings: &Value, problems: &mut Vec<Problem>) -> Row {
    let mappings = mappings.as_array().map(Vec::as_slice).unwrap_or_default();
    if mappings.is_empty() {
        problems.push(problem!("columns", "column_mappings must list at least one mapping"));
    }
    let mut columns = Row::new();
    for (index, mapping) in mappings.iter().enumerate() {
        match column(mapping, index + 1) {
            Ok((target, _)) if columns.contains_key(&target) => {
                problems.push(problem!("columns", "the column \"{name}\" is mapped twice", name = target));
            }
            Ok((target, expression)) => drop(columns.insert(target, expression.into())),
            Err(problem) => problems.push(problem),
        }
    }
    columns
}

fn column(mapping: &Value, number: usize) -> Result<(String, String), Problem> {
    const FIELDS: [&str; 6] = ["source_column", "transform_type", "target_column", "type", "column1", "column2"];
    if let Some(name) =
        mapping.as_object().into_iter().flat_map(Row::keys).find(|name| !FIELDS.contains(&name.as_str()))
    {
        return Err(problem!(
            "columns",
            "mapping {number} has an unknown field \"{name}\"",
            number = number,
            name = name
        )
        .suggest(name, FIELDS));
    }
    let text = |name: &str| mapping.get(name).and_then(Value::as_str).filter(|text| !text.is_empty());
    let needed = |name: &str| {
        text(name).ok_or_else(|| problem!("columns", "mapping {number} has no {name}", number = number, name = name))
    };
    let transform = text("type").filter(|kind| kind.eq_ignore_ascii_case("concat")).or(text("transform_type"));
    let expression = match transform.or(text("type")).unwrap_or("none").trim().to_lowercase().as_str() {
        "none" => quote(needed("source_column")?),
        "concat" => super::mapping::concat(&[quote(needed("column1")?), quote(needed("column2")?)]),
        function if TRANSFORMS.contains(&function) => format!("{function}({})", quote(needed("source_column")?)),
        other => {
            let known = TRANSFORMS.join(", ");
            return Err(problem!(
                "columns",
                "mapping {number}: \"{name}\" is not one of {known}",
                number = number,
                name = other,
                known = known
            ));
        }
    };
    Ok((needed("target_column")?.to_owned(), expression))
}
