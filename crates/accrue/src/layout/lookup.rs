//! A lookup, bound to its dimension's table.

use super::bind::is_tracked;
use super::target::{Target, find_target};
use super::{Binding, Field, Layout, Role};
use crate::connectors::{Database, Table};
use crate::expr::Expression;
use crate::problem::problem;
use crate::project::graph;
use crate::state::Store;
use crate::types::{Column, Type, column_names, find_column};
use crate::{Mode, Pipeline, Problem, Result, names};

/// A column that is filled with the surrogate key of a dimension's row.
pub struct Lookup {
    pub column: Column,
    pub is_tracked: bool,
    pub dimension: Dimension,
    /// The fields that hold the business key, in the dimension's order.
    pub by: Vec<usize>,
    /// The field that says which version is meant.
    pub as_of: Option<usize>,
    pub missing: Option<i64>,
}

pub struct Dimension {
    pub table: Table,
    pub surrogate: Column,
    pub key: Vec<Column>,
    /// `valid_from` and `valid_to`, if it keeps versions.
    pub versions: Option<[Column; 2]>,
}

impl Lookup {
    /// Whether the target holds all that is needed to look a row up again.
    pub fn is_repeatable(&self, layout: &Layout) -> bool {
        self.by.iter().chain(&self.as_of).all(|&field| layout.fields[field].role != Role::Helper)
    }
}

fn dimension(pipeline: &Pipeline, database: &mut dyn Database) -> Result<Option<Dimension>> {
    let settings = &pipeline.settings;
    let found = find_target(database, &pipeline.target())?;
    if !found.exists {
        return Ok(None);
    }
    let table = database.table(&found.name)?;
    let saved = Store::new(database.dialect(), pipeline, &found).load(database)?;
    let key = saved.map(|state| state.key).filter(|_| settings.key.is_empty()).unwrap_or_else(|| settings.key.clone());
    let column = |name: &str| {
        let column = &table.columns[find_column(&table.columns, name)?];
        Some(Column { ty: if column.ty == Type::Any { Type::TEXT } else { column.ty }, ..column.clone() })
    };
    let build = || {
        let versions = || {
            Some([
                column(settings.valid_from.as_deref().unwrap_or("valid_from"))?,
                column(settings.valid_to.as_deref().unwrap_or("valid_to"))?,
            ])
        };
        Some(Dimension {
            surrogate: column(settings.surrogate_key.as_ref()?)?,
            key: key.iter().map(|name| column(name)).collect::<Option<Vec<_>>>().filter(|key| !key.is_empty())?,
            versions: if settings.mode == Mode::History { Some(versions()?) } else { None },
            table: table.clone(),
        })
    };
    Ok(build())
}

#[expect(clippy::too_many_arguments, reason = "a lookup touches every side of a binding")]
pub fn bind(
    name: &str,
    lookup: &crate::Lookup,
    binding: &Binding<'_>,
    shape: &Table,
    layout: &mut Layout,
    target: &mut Target,
    database: &mut dyn Database,
    problems: &mut Vec<Problem>,
) -> Result<Option<Lookup>> {
    let setting = format!("lookups.{name}");
    let Some(column) = target.own_column(&setting, name, Type::INT64, problems) else { return Ok(None) };
    let Some(other) = graph::find(binding.project, &lookup.pipeline) else { return Ok(None) };
    let Some(dimension) = dimension(&binding.project[other], database)? else {
        problems.push(problem!(
            format!("{setting}.pipeline"),
            "{name} has not made its table yet; run it first",
            name = lookup.pipeline
        ));
        return Ok(None);
    };
    if lookup.by.len() != dimension.key.len() {
        let key = column_names(&dimension.key).collect::<Vec<_>>().join(", ");
        problems.push(problem!(
            setting,
            "by must name one column for each part of the key of {name}: {key}",
            name = lookup.pipeline,
            key = key
        ));
        return Ok(None);
    }

    let mut field = |name: &str, like: &Column| {
        let found = field_like(name, like, shape, layout);
        let unknown = || {
            problem!(setting, "the source has no column \"{name}\"", name = name)
                .suggest(name, column_names(&shape.columns))
        };
        problems.extend(found.is_none().then(unknown));
        found
    };
    let by: Vec<_> = lookup.by.iter().zip(&dimension.key).map(|(name, key)| field(name, key)).collect();
    let as_of = lookup.as_of.as_ref().zip(dimension.versions.as_ref()).and_then(|(name, [from, _])| field(name, from));
    let Some(by) = by.into_iter().collect() else { return Ok(None) };
    let is_new = target.is_added(&column);
    let bound = Lookup {
        is_tracked: is_tracked(&binding.pipeline.settings, name, is_new),
        column,
        dimension,
        by,
        as_of,
        missing: lookup.missing,
    };
    if layout.key.is_empty() && !bound.is_repeatable(layout) {
        problems.push(problem!(
            setting,
            "without a key, the columns in by and as_of must be loaded too, with the dimension's types"
        ));
    }
    Ok(Some(bound))
}

/// The field that holds a loaded or source column in a form that compares with `like`. Adds one if there is none.
fn field_like(name: &str, like: &Column, shape: &Table, layout: &mut Layout) -> Option<usize> {
    let loaded = names::find(name, layout.fields.iter().map(|field| field.column.name.as_str()));
    let source = find_column(&shape.columns, name);
    let copied = || {
        layout
            .fields
            .iter()
            .position(|field| source.is_some() && field.expression.as_column() == source && field.role != Role::Helper)
    };
    let is_date = |ty: Type| ty.is_dated() || ty.is_text() && layout.dialect.keeps_dates_as_text();
    let compares = |ty: Type| ty.union(like.ty).is_some() || like.ty.is_dated() && is_date(ty);
    let expression = match loaded.or_else(copied) {
        Some(field) if compares(layout.fields[field].column.ty) => return Some(field),
        Some(field) => layout.fields[field].expression.clone(),
        None => Expression::Column(source?),
    };
    let given = expression.describe(name, &shape.columns);
    // A value too long for the dimension is no member of it, and not a bad row for that.
    let ty = if given.ty.is_dated() {
        given.ty
    } else if like.ty.is_text() {
        Type::TEXT
    } else {
        like.ty.union(given.ty).unwrap_or(like.ty)
    };
    let column = layout.dialect.column(&format!("_accrue_by_{}", layout.fields.len()), ty);
    layout.fields.push(Field { column, expression, given, fallback: None, role: Role::Helper, needs_vetting: false });
    Some(layout.fields.len() - 1)
}
