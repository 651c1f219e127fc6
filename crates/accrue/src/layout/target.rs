//! The target table: found, or to be made. One that accrue made grows with the source; a user's stays as it is.

use super::outputs::Output;
use super::{Binding, Layout};
use crate::connectors::{Database, Dialect, Listed, NewTable, Table, find_table};
use crate::names::{self, TableName};
use crate::problem::problem;
use crate::project::graph;
use crate::types::{Column, Fill, Type, column_names};
use crate::{Mode, Problem, Result};

/// Where a target table is, or will be.
pub struct Found {
    pub name: TableName,
    /// Whether its name finds it without its schema.
    is_default: bool,
    pub exists: bool,
    pub schema_exists: bool,
    /// The tables of its database, or at least itself and those of the state.
    pub tables: Vec<Listed>,
}

impl Found {
    /// The name as a query may well write it.
    fn plain_name(&self) -> TableName {
        TableName { schema: self.name.schema.clone().filter(|_| !self.is_default), name: self.name.name.clone() }
    }

    /// Whether a name in a query means this table.
    pub fn is_named(&self, read: &TableName) -> bool {
        [&self.name, &self.plain_name()].into_iter().any(|own| graph::is_same_table(read, own))
    }

    /// The shortest name that finds the table.
    pub fn short_name(&self) -> String {
        self.plain_name().to_string()
    }
}

pub fn find_target(database: &mut dyn Database, typed: &str) -> Result<Found> {
    let tables = database.tables_for(typed, &crate::state::table_names())?;
    if let Some(table) = find_table(&tables, typed) {
        return Ok(Found {
            name: table.name.clone(),
            is_default: table.is_default,
            exists: true,
            schema_exists: true,
            tables,
        });
    }
    let (mut name, mut schema_exists) = (TableName::parse(&database.dialect().stored_name(typed)), true);
    match &mut name.schema {
        Some(schema) if database.dialect().has_schemas() => {
            let schemas = database.schemas()?;
            match names::find(schema, schemas.iter().map(String::as_str)) {
                Some(known) => schema.clone_from(&schemas[known]),
                None => schema_exists = false,
            }
        }
        Some(schema) if schema != "main" => name = TableName { schema: None, name: name.to_string() },
        _ => name.schema = database.default_schema().map(str::to_owned),
    }
    // A cluster's URL may name a schema that is yet to be made.
    if let Some(schema) = name.schema.as_ref().filter(|_| database.cluster().is_some()) {
        schema_exists =
            tables.iter().any(|table| table.name.schema == name.schema) || database.schemas()?.contains(schema);
    }
    let is_default = name.schema.as_deref() == database.default_schema();
    Ok(Found { name, is_default, exists: false, schema_exists, tables })
}

/// The target's columns while they are being matched, made and widened.
pub struct Target {
    dialect: &'static dyn Dialect,
    same_engine: bool,
    table: Table,
    exists: bool,
    /// How many columns it had to begin with.
    original: usize,
    taken: Vec<usize>,
    /// Names that outputs have exactly, and that no other may take by ignoring case.
    reserved: Vec<String>,
    alterations: Vec<String>,
}

impl Target {
    pub fn open(database: &mut dyn Database, found: &Found, same_engine: bool, outputs: &[Output]) -> Result<Self> {
        let missing = || Table { is_made: true, ..Table::new(found.name.clone(), Vec::new()) };
        let table = if found.exists { database.table(&found.name)? } else { missing() };
        Ok(Self {
            dialect: database.dialect(),
            same_engine,
            original: table.columns.len(),
            table,
            exists: found.exists,
            taken: Vec::new(),
            reserved: outputs.iter().map(|output| output.name.clone()).collect(),
            alterations: Vec::new(),
        })
    }

    fn find(&self, name: &str) -> Option<usize> {
        let is_free = |own: &str| own == name || !self.reserved.iter().any(|reserved| reserved == own);
        names::find(name, column_names(&self.table.columns).map(|own| if is_free(own) { own } else { "" }))
    }

    /// Keeps a column whose mapping is at fault from being reported again as one that nothing fills.
    pub fn excuse(&mut self, name: &str) {
        self.taken.extend(self.find(name));
    }

    pub fn is_added(&self, column: &Column) -> bool {
        self.exists && self.table.columns[self.original..].iter().any(|added| added.name == column.name)
    }

    /// Finds the column called as `wanted` is, or adds `wanted` where that is allowed.
    fn claim(&mut self, setting: &str, wanted: Column, problems: &mut Vec<Problem>) -> Option<usize> {
        let (name, table, engine) = (&wanted.name, &self.table.name, self.dialect.engine());
        let clash = column_names(&self.table.columns).find(|own| self.dialect.is_same_name(own, name));
        problems.push(match (self.find(name), clash) {
            (Some(n), _) if !self.taken.contains(&n) => {
                self.taken.push(n);
                return Some(n);
            }
            (Some(_), _) => problem!(setting, "two things would be written to the column \"{name}\"", name = name),
            (None, Some(other)) => problem!(
                setting,
                "{engine} cannot tell the columns \"{name}\" and \"{other}\" apart; map one to another name",
                engine = engine,
                name = name,
                other = other
            ),
            _ if !self.table.is_made => problem!(
                setting,
                "\"{table}\" has no column \"{name}\"; add it, or list what to load in columns",
                table = table,
                name = name
            )
            .suggest(
                name,
                column_names(&self.table.columns).filter(|own| !self.reserved.iter().any(|reserved| reserved == own)),
            ),
            _ => match self.bad_name(setting, name) {
                Some(problem) => problem,
                None => {
                    self.taken.push(self.table.columns.len());
                    self.table.columns.push(wanted.named(&self.dialect.stored_name(name)));
                    return self.taken.last().copied();
                }
            },
        });
        None
    }

    fn bad_name(&self, setting: &str, name: &str) -> Option<Problem> {
        let (engine, most) = (self.dialect.engine(), self.dialect.longest_name());
        if name.len() > most {
            Some(problem!(
                setting,
                "the name \"{name}\" is longer than the {most} bytes that {engine} allows",
                name = name,
                most = most,
                engine = engine
            ))
        } else if name.is_empty() || name.contains('\0') || name.starts_with("_accrue_") {
            Some(problem!(setting, "\"{name}\" cannot be used as a name", name = name))
        } else {
            None
        }
    }

    /// The column that takes an output, whose values are like `given`'s.
    pub fn column_for(
        &mut self,
        output: &Output,
        given: &Column,
        is_key: bool,
        problems: &mut Vec<Problem>,
    ) -> Option<Column> {
        let (setting, name) = (output.setting(), &output.name);
        // Another engine's time of day cannot hold 25:00:00.
        let like =
            if given.is_span && !self.same_engine { &Column { ty: Type::Other, ..given.clone() } } else { given };
        let wanted = self.dialect.column_for(like, self.same_engine, is_key).named(name);
        let n = self.claim(&setting, Column { nullable: self.exists || !is_key, ..wanted.clone() }, problems)?;
        let column = &mut self.table.columns[n];
        let wider = column.ty.union(wanted.ty).filter(|wider| *wider != column.ty && self.table.is_made);
        if let Some(wider) = wider {
            let wider = Column {
                nullable: column.nullable,
                ..self.dialect.column_for(&Column::of(&column.name, wider), false, is_key)
            };
            let before = std::mem::replace(column, wider.clone());
            let mut statements = self.dialect.widen(&self.table.name, &before, &wider);
            if statements.is_empty() {
                let mut columns = self.table.columns[..self.original].to_vec();
                columns[n] = before;
                statements.extend(self.dialect.rewrite(&self.table, &columns, &wider));
            }
            self.alterations.extend(statements);
        }
        let column = &mut self.table.columns[n];
        if column.ty == Type::Any {
            column.ty = wanted.ty;
        }
        if column.fill == Fill::Computed {
            let computed = problem!(setting, "\"{name}\" is computed by the table, and cannot be written", name = name);
            problems.extend((output.is_listed || is_key).then_some(computed));
            return None;
        }
        if !given.ty.can_become(column.ty) {
            problems.push(problem!(
                setting,
                "\"{name}\" is {native}, which cannot hold {given}; map it through cast",
                name = name,
                native = column.native,
                given = given.ty.noun()
            ));
        }
        Some(Column { nullable: column.nullable && !is_key, ..column.clone() })
    }

    /// A column that accrue fills itself, such as `valid_from`.
    pub fn own_column(&mut self, setting: &str, name: &str, ty: Type, problems: &mut Vec<Problem>) -> Option<Column> {
        let wanted = self.dialect.column(name, ty);
        let n = self.claim(setting, wanted.clone(), problems)?;
        let column = &mut self.table.columns[n];
        if column.ty == Type::Any {
            column.ty = wanted.ty;
        }
        if !ty.can_become(column.ty) {
            problems.push(problem!(
                setting,
                "\"{name}\" is {native}, which cannot hold {given}",
                name = name,
                native = column.native,
                given = ty.noun()
            ));
        }
        Some(column.clone())
    }

    /// Unless `is_generated`, accrue numbers the rows itself.
    pub fn surrogate(&mut self, name: &str, is_generated: bool, problems: &mut Vec<Problem>) -> Option<Column> {
        let wanted = Column { fill: Fill::Identity, nullable: false, ..self.dialect.column(name, Type::INT64) };
        let n = self.claim("surrogate_key", wanted, problems)?;
        let column = &self.table.columns[n];
        if self.is_added(column) {
            problems.push(problem!(
                "surrogate_key",
                "\"{table}\" was made without \"{name}\"; add it as an identity column, or drop the table",
                table = self.table.name,
                name = name
            ));
        } else if is_generated && !matches!(column.fill, Fill::Identity | Fill::Default) || !column.ty.is_number() {
            problems.push(problem!(
                "surrogate_key",
                "\"{name}\" must be an integer that the table generates, such as an identity column",
                name = name
            ));
        }
        Some(column.clone())
    }

    /// Checks the columns that nothing claimed, and hands the table and its DDL to the layout.
    pub fn finish(mut self, binding: &Binding<'_>, layout: &mut Layout, problems: &mut Vec<Problem>) {
        let (settings, table) = (&binding.pipeline.settings, &self.table.name);
        for (_, column) in self.table.columns.iter().enumerate().filter(|(n, _)| !self.taken.contains(n)) {
            let was_copied = binding.state.is_some_and(|state| state.copied.contains(&column.name));
            if was_copied && settings.loads_all_columns() {
                problems.push(problem!("columns", "the source no longer has \"{name}\", which \"{table}\" holds; drop or rename it there too, map it, or list what to load in columns", name = column.name, table = table));
            } else if !column.nullable && column.fill == Fill::Null {
                problems.push(problem!(
                    "columns",
                    "\"{name}\" of \"{table}\" needs a value, and nothing is mapped to it",
                    name = column.name,
                    table = table
                ));
            }
        }
        if layout.key.is_empty()
            && settings.key.is_empty()
            && self.table.has_children
            && matches!(layout.mode, Mode::Replace | Mode::Partition)
        {
            problems.push(problem!(
                "key",
                "foreign keys point at \"{table}\", so its rows cannot be replaced without a key",
                table = table
            ));
        }

        if self.exists {
            layout.added = self.table.columns[self.original..].to_vec();
            self.alterations.extend(layout.added.iter().map(|column| self.dialect.add_column(table, column)));
            layout.creation.before_rows = self.alterations;
        } else {
            problems.extend(table.schema.iter().chain([&table.name]).filter_map(|name| self.bad_name("into", name)));
            self.create(layout);
        }
        layout.table = self.table;
    }

    fn create(&mut self, layout: &mut Layout) {
        let position = |column: &Column| self.table.columns.iter().position(|own| own.name == column.name);
        let key: Vec<usize> = layout.columns(&layout.key).into_iter().filter_map(position).collect();
        let period = layout.partition.and_then(|(field, _)| position(&layout.fields[field].column));
        let mut indexes: Vec<Vec<usize>> =
            period.filter(|period| key.first() != Some(period)).map(|period| vec![period]).into_iter().collect();
        // Versions share their key.
        let unique = if layout.mode == Mode::History { Vec::new() } else { key.clone() };
        indexes.extend((unique != key).then(|| key.clone()));
        let (primary_key, unique_key) = match layout.surrogate.as_ref().and_then(position) {
            Some(surrogate) => (vec![surrogate], unique.clone()),
            None => (unique.clone(), Vec::new()),
        };
        let (name, columns) = (&self.table.name, &self.table.columns);
        let table = NewTable { name, columns, primary_key, unique_key, indexes };
        layout.creation = match period.zip(layout.partition) {
            Some((column, (_, every))) => self.dialect.create_partitioned(&table, &columns[column], every),
            None => self.dialect.create_table(&table),
        };
        self.table.unique_keys.extend((!unique.is_empty()).then_some(unique));
    }
}
