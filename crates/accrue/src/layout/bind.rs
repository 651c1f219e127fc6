//! Makes a [`Layout`], and checks on the way everything that can be known before a row is read.

use super::outputs::{self, Output};
use super::target::Target;
use super::{Field, Found, Inside, Layout, Mapper, Role, Versions, lookup};
use crate::connectors::{Creation, Database, Dialect, Table};
use crate::expr::{Clock, Expression};
use crate::problem::problem;
use crate::project::graph;
use crate::source::Source;
use crate::state::State;
use crate::types::{Misfit, Type, Value, time};
use crate::{Deletes, Every, Mode, Pipeline, Problem, Result, names};

/// What a pipeline is bound to.
pub struct Binding<'a> {
    pub pipeline: &'a Pipeline,
    /// All the project's pipelines, among which lookups find their dimensions.
    pub project: &'a [Pipeline],
    pub clock: &'a Clock,
    /// What the last run saved, however stale.
    pub state: Option<&'a State>,
}

impl Layout {
    /// Fails with all that is wrong, after what `problems` already holds.
    pub fn bind(
        binding: &Binding<'_>,
        source: &mut dyn Source,
        database: &mut dyn Database,
        found: &Found,
        mut problems: Vec<Problem>,
    ) -> Result<Self> {
        let (pipeline, dialect) = (binding.pipeline, database.dialect());
        let settings = &pipeline.settings;
        let same_engine = source.sql().is_some_and(|sql| sql.dialect().engine() == dialect.engine());
        if source.sql().is_some_and(|sql| sql.database.identity() == database.identity())
            && is_its_own_source(pipeline, source, found)
        {
            problems.push(problem!("into", "the source and the target are one table, \"{table}\"", table = found.name));
        }

        let places = source.flat().map(|flat| flat.places());
        let shape = source.shape();
        if source.cursor().is_some_and(|cursor| shape.columns[cursor].ty.is_number()) && settings.lookback.is_some() {
            problems.push(problem!("lookback", "lookback needs a cursor that is a date or a time"));
        }
        let outputs = outputs::resolve(settings, binding.clock, shape, &mut problems);
        let key = outputs::key(settings, shape, &outputs, &mut problems);
        let mut target = Target::open(database, found, same_engine, &outputs)?;
        let is_cluster = database.cluster().is_some();
        let mut layout = Self {
            dialect,
            clock: binding.clock.clone(),
            mode: settings.mode,
            rounding: settings.allow_rounding,
            table: Table::new(found.name.clone(), Vec::new()),
            exists: found.exists,
            creation: Creation::default(),
            added: Vec::new(),
            fields: Vec::new(),
            key: Vec::new(),
            is_key_unique: false,
            partition: None,
            versions: None,
            deleted_at: None,
            surrogate: settings
                .surrogate_key
                .as_ref()
                .and_then(|name| target.surrogate(name, !is_cluster, &mut problems)),
            unknown_members: unknown_members(binding),
            lookups: Vec::new(),
            places,
            inside: None,
            is_cluster,
        };

        let mut positions = vec![None; outputs.len()];
        for (n, output) in outputs.iter().enumerate() {
            let Some((expression, given)) = output.value.clone() else {
                target.excuse(&output.name);
                continue;
            };
            let Some(column) = target.column_for(output, &given, key.contains(&n), &mut problems) else { continue };
            let is_new =
                target.is_added(&column) || binding.state.is_some_and(|state| !state.columns.contains(&column.name));
            let role = role(settings, output, key.contains(&n), is_new, &mut problems);
            let needs_vetting =
                column.ty == Type::Other && !(same_engine && given.portable && given.native == column.native);
            positions[n] = Some(layout.fields.len());
            layout.fields.push(Field { column, expression, given, fallback: None, role, needs_vetting });
        }
        layout.key = key.iter().filter_map(|&n| positions[n]).collect();
        layout.is_key_unique = layout.has_unique_source(shape);

        if let Some(partition) = &settings.partition {
            let output = outputs::find(&outputs, &partition.column, "partition", &mut problems);
            layout.set_partition(output.and_then(|n| positions[n]), partition.every, &mut problems);
        }
        for name in &settings.track {
            if names::find(name, settings.lookups.keys().map(String::as_str)).is_none() {
                outputs::find(&outputs, name, "track", &mut problems);
            }
        }
        if settings.mode == Mode::History {
            layout.add_versions(pipeline, source, &mut target, &mut problems);
        } else if settings.deletes == Deletes::Flag {
            let name = settings.deleted_at.as_deref().unwrap_or("deleted_at");
            layout.deleted_at = target.own_column("deleted_at", name, Type::INSTANT, &mut problems);
        }
        for (name, lookup) in &settings.lookups {
            let bound = lookup::bind(name, lookup, binding, shape, &mut layout, &mut target, database, &mut problems)?;
            layout.lookups.extend(bound);
        }
        target.finish(binding, &mut layout, &mut problems);
        if let Some(flat) = source.flat() {
            let key = layout.key.iter().flat_map(|&field| layout.fields[field].expression.columns());
            problems.extend(flat.confirm(&Mapper::of_all(&layout).reads, &key.collect::<Vec<_>>()));
        }
        let reaches = database.cluster().map_or(pipeline.from == pipeline.to, |cluster| cluster.reach(&pipeline.from));
        match source.sql().filter(|_| reaches && problems.is_empty()).map(|source| Inside::bind(source, &layout)) {
            Some(Ok(inside)) => layout.inside = Some(inside),
            // A table that needs a cluster is too large to pass through one machine.
            Some(Err(fields)) if is_cluster => {
                problems.extend(fields.iter().map(|field| untranslatable(field, dialect)))
            }
            _ => {}
        }
        if problems.is_empty() { Ok(layout) } else { Err(problems.into()) }
    }

    /// Whether the key takes in a unique key of the source, by steps that keep different values different.
    fn has_unique_source(&self, shape: &Table) -> bool {
        let keeps_apart = |field: &Field| match (field.given.ty, field.column.ty) {
            _ if field.given.respelled || field.needs_vetting => false,
            (from, to @ Type::Text { padded: true, .. }) => from == to,
            (Type::Text { .. } | Type::Other, to) => to.is_text() || to == Type::Other,
            _ => true,
        };
        let key_fields = || self.key.iter().map(|&field| &self.fields[field]);
        let is_in_key = |&column: &usize| {
            key_fields().any(|field| field.expression.as_column() == Some(column) && keeps_apart(field))
        };
        shape.unique_keys.iter().any(|unique| unique.iter().all(is_in_key))
    }

    fn set_partition(&mut self, field: Option<usize>, every: Every, problems: &mut Vec<Problem>) {
        let Some(field) = field else { return };
        let column = &mut self.fields[field].column;
        if column.ty.is_text() && self.dialect.keeps_dates_as_text() {
            column.check = Some(|_, value| match value {
                Value::Text(text) if time::parse(text).is_none() => Err(Misfit::IsNot("a date")),
                _ => Ok(()),
            });
        } else if !column.ty.is_dated() {
            problems.push(problem!(
                "partition",
                "\"{name}\" is {native}, not a date or a timestamp",
                name = column.name,
                native = column.native
            ));
        }
        self.partition = Some((field, every));
    }

    fn add_versions(
        &mut self,
        pipeline: &Pipeline,
        source: &dyn Source,
        target: &mut Target,
        problems: &mut Vec<Problem>,
    ) {
        let settings = &pipeline.settings;
        let columns = &source.shape().columns;
        let tells_time = |&cursor: &usize| {
            columns[cursor].ty.is_dated() || columns[cursor].ty.is_text() && columns[cursor].base != "text"
        };
        let expression = source.cursor().filter(tells_time).map_or(Expression::Null, Expression::Column);
        let given = expression.describe("", columns);
        let time = match given.ty {
            Type::Date => Type::Timestamp { digits: 6, zoned: false },
            Type::Timestamp { .. } => given.ty,
            _ => Type::INSTANT,
        };
        let mut own = |setting, name: &Option<String>, ty| {
            target.own_column(setting, name.as_deref().unwrap_or(setting), ty, problems)
        };
        let from = own("valid_from", &settings.valid_from, time);
        let to = own("valid_to", &settings.valid_to, time);
        let (Some(from), Some(to), Some(current)) = (from, to, own("is_current", &settings.is_current, Type::Bool))
        else {
            return;
        };
        self.versions = Some(Versions { from: self.fields.len(), to, current: current.clone() });
        let now = self.now_in(&from);
        for (column, expression, fallback) in [(from, expression, now), (current, Expression::Null, Value::Bool(true))]
        {
            let given = expression.describe("", columns);
            self.fields.push(Field {
                column,
                expression,
                given,
                fallback: Some(fallback),
                role: Role::Stamp,
                needs_vetting: false,
            });
        }
    }
}

fn untranslatable(Field { column, .. }: &Field, dialect: &dyn Dialect) -> Problem {
    problem!(
        format!("columns.{}", column.name),
        "{engine} cannot be relied on to compute \"{name}\" exactly as {native}; compute it in query, in its own SQL",
        engine = dialect.engine(),
        name = column.name,
        native = column.native
    )
}

fn role(settings: &crate::Settings, output: &Output, is_key: bool, is_new: bool, problems: &mut Vec<Problem>) -> Role {
    let is_volatile = output.value.as_ref().is_some_and(|(expression, _)| expression.is_volatile());
    if is_key && is_volatile {
        problems.push(problem!("key", "the key \"{name}\" would differ from one run to the next", name = output.name));
    }
    match () {
        () if is_key => Role::Key,
        () if is_volatile => Role::Stamp,
        () if is_tracked(settings, &output.name, is_new) => Role::Tracked,
        () => Role::Overwritten,
    }
}

/// A column that is loaded for the first time fills in current versions, and opens none.
pub(super) fn is_tracked(settings: &crate::Settings, name: &str, is_new: bool) -> bool {
    let is_listed = settings.track.is_empty() || names::find(name, settings.track.iter().map(String::as_str)).is_some();
    settings.mode != Mode::History || is_listed && !is_new
}

fn is_its_own_source(pipeline: &Pipeline, source: &dyn Source, found: &Found) -> bool {
    match pipeline.reads() {
        _ if pipeline.settings.query.is_none() => source.shape().name == found.name,
        reads => !reads.is_empty() && reads.iter().all(|read| found.is_named(read)),
    }
}

fn unknown_members(binding: &Binding<'_>) -> Vec<i64> {
    let lookups = binding.project.iter().flat_map(|pipeline| pipeline.settings.lookups.values());
    let is_ours = |name: &str| {
        graph::find(binding.project, name).is_some_and(|found| binding.project[found].name == binding.pipeline.name)
    };
    lookups.filter(|lookup| is_ours(&lookup.pipeline)).filter_map(|lookup| lookup.missing).collect()
}
