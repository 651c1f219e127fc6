//! Writes a first project file from what a source holds.

use std::fmt::Write;
use std::path::Path;

use crate::connectors::{Access, Listed};
use crate::files::Format;
use crate::types::Type;
use crate::{Error, Project, Result};

/// The text of a project in `folder` with a pipeline for each table of `from`, and the variables that it leaves
/// the passwords to.
pub fn draft_project(folder: &Path, from: &str, to: &str) -> Result<(String, Vec<&'static str>)> {
    let base = Project::empty(folder)?;
    let quoted = |text: &str| toml::Value::from(text).to_string();
    let mut variables = Vec::new();
    let mut text = "[connections]\n".to_owned();
    for (name, written, variable) in [("source", from, "SOURCE_PASSWORD"), ("warehouse", to, "WAREHOUSE_PASSWORD")] {
        let mut safe = crate::connectors::without_password(written, &format!("${{{variable}}}"));
        variables.extend((safe != written).then_some(variable));
        // A path was typed from here, and will be read from the project's folder.
        if !folder.as_os_str().is_empty() && base.connection(written)?.path().is_some() {
            safe = base.connection(written)?.anywhere();
        }
        let _ = writeln!(text, "{name} = {}", quoted(&safe));
    }
    text += "\n[defaults]\nfrom = \"source\"\nto = \"warehouse\"\n";

    let source = base.connection(from)?;
    if source.is_flat() {
        for listed in crate::inspect::flat_tables(&source)? {
            let name = &listed.name.name;
            let _ = writeln!(text, "\n[pipelines.{}]", toml_edit::Key::new(name));
            if source.path().is_some_and(|path| Format::of(path) == Format::Workbook) {
                let _ = writeln!(text, "table = {}", quoted(name));
            }
            text += "mode = \"replace\"   # a file has no key; set one to use \"upsert\"\n";
        }
        return Ok((text, variables));
    }
    let mut source = source.open(Access::Source)?;
    let target = base.connection(to)?.open(Access::Preview)?;
    let tables: Vec<Listed> = source.tables()?.into_iter().filter(|table| !table.is_view && !table.is_ours()).collect();
    if tables.is_empty() {
        return Err(Error::invalid("the source has no tables"));
    }

    for listed in &tables {
        let table = source.table(&listed.name)?;
        let is_alike = |other: &&Listed| other.name.name.to_lowercase() == listed.name.name.to_lowercase();
        let clashes = tables.iter().filter(is_alike).count() > 1;
        let name = if clashes { listed.name.to_string().replace('.', "_") } else { listed.name.name.clone() };
        let _ = writeln!(
            text,
            "\n[pipelines.{}]\ntable = {}",
            toml_edit::Key::new(&name),
            quoted(&listed.short_name().typed())
        );
        if clashes {
            text += "into = \"{schema}_{table}\"\n";
        }
        let is_required = |key: &&Vec<usize>| key.iter().all(|&column| !table.columns[column].nullable);
        let key = Some(&table.primary_key).filter(|key| !key.is_empty()).or(table.unique_keys.iter().find(is_required));
        let _ = match key {
            Some(key) => {
                let names = crate::connectors::list(key, |&column| quoted(&table.columns[column].name));
                writeln!(text, "key = [{names}]\nmode = \"upsert\"")
            }
            None => writeln!(text, "mode = \"replace\"   # the table has no key"),
        };
        let loses_digits =
            |column: &&crate::types::Column| match (column.ty, target.dialect().column_for(column, false, false).ty) {
                (Type::Timestamp { digits, .. }, Type::Timestamp { digits: kept, .. })
                | (Type::Time { digits }, Type::Time { digits: kept }) => kept < digits && !column.respelled,
                _ => false,
            };
        if let Some(column) = table.columns.iter().find(loses_digits) {
            let _ = writeln!(
                text,
                "# allow_rounding = true   # {} has digits of a second that the warehouse lacks",
                quoted(&column.name)
            );
        }
    }
    Ok((text, variables))
}
