//! A pipeline bound to its live source and target: which value goes to which column, and what the
//! target table must become. Everything that can be known before a row is read is checked here.

mod inside;
mod lookup;
mod mapper;
pub mod outputs;
mod rehearsal;
mod target;

pub use inside::Inside;
pub use lookup::Lookup;
pub use mapper::Mapper;
pub use rehearsal::{Rehearsal, TargetInfo};
pub use target::{Found, find_target};

use self::outputs::Output;
use self::target::Target;
use crate::connectors::{Creation, Database, Dialect, Operand, Table, all_of};
use crate::expr::{Clock, Expression};
use crate::problem::problem;
use crate::project::graph;
use crate::source::Source;
use crate::state::State;
use crate::types::{Column, Misfit, Type, Value, time};
use crate::{Deletes, Every, Mode, Pipeline, Problem, Result, names};

/// What a field is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Key,
    /// A change in it updates the row, or in `history` opens a version.
    Tracked,
    /// In `history`, a change in it is written over the current version.
    Overwritten,
    /// Written with the row and never compared, as `now()` is.
    Stamp,
    /// Staged for a lookup, and not written.
    Helper,
}

/// One column of the stage, and how it is filled.
pub struct Field {
    /// The target's column. It is not nullable if it is part of the key.
    pub column: Column,
    pub expression: Expression,
    /// What the expression gives.
    pub given: Column,
    /// The value where the expression gives NULL.
    pub fallback: Option<Value<'static>>,
    pub role: Role,
    /// Whether only the target can tell if a value fits, so that it is staged as text first.
    pub needs_vetting: bool,
}

/// The columns in which `history` keeps versions.
pub struct Versions {
    /// The field that holds `valid_from`.
    pub from: usize,
    pub to: Column,
    pub current: Column,
}

/// What a pipeline is bound to.
pub struct Binding<'a> {
    pub pipeline: &'a Pipeline,
    /// All the project's pipelines, among which lookups find their dimensions.
    pub project: &'a [Pipeline],
    pub clock: &'a Clock,
    /// What the last run saved, however stale.
    pub state: Option<&'a State>,
}

pub struct Layout {
    pub dialect: &'static dyn Dialect,
    pub clock: Clock,
    pub mode: Mode,
    pub rounding: bool,
    /// The target as it will be once `creation` has run.
    pub table: Table,
    pub exists: bool,
    /// What makes the table, or brings one that accrue made up to date.
    pub creation: Creation,
    /// The columns that `creation` adds to a table that exists.
    pub added: Vec<Column>,
    pub fields: Vec<Field>,
    /// Positions in `fields`. Empty if there is no key.
    pub key: Vec<usize>,
    /// Whether no two source rows can have one key.
    pub is_key_unique: bool,
    /// The field that holds a row's period, and the period's length.
    pub partition: Option<(usize, Every)>,
    pub versions: Option<Versions>,
    pub deleted_at: Option<Column>,
    pub surrogate: Option<Column>,
    /// Surrogate keys that lookups give to rows with no match. Their rows are the user's own.
    pub unknown_members: Vec<i64>,
    pub lookups: Vec<Lookup>,
    /// Where the source can say which line a row is from. Its place is then its number in the stage.
    pub places: Option<crate::files::Places>,
    /// How the target can read and map the source itself, if it can.
    pub inside: Option<Inside>,
    /// Whether the target is a [cluster](crate::connectors::Cluster).
    pub is_cluster: bool,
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

    /// The time of the run, as finely as `column` keeps it.
    pub fn now_in(&self, column: &Column) -> Value<'static> {
        let digits = if let Type::Timestamp { digits, .. } = column.ty { digits.min(6) } else { 6 };
        let unit = 10i64.pow(6 - u32::from(digits));
        let moment = time::Moment::from_micros(self.clock.now.as_microsecond() / unit * unit);
        match (column.ty, time::clock_of(Value::Instant(moment), &self.clock.zone)) {
            (Type::Date | Type::Timestamp { zoned: false, .. }, Some(clock)) => {
                let now = time::value_at(clock, column.ty, &self.clock.zone);
                column.round.map_or(now, |round| round(now))
            }
            _ => Value::Instant(moment),
        }
    }

    /// The target's name in SQL.
    pub fn target(&self) -> String {
        self.dialect.table(&self.table.name)
    }

    pub fn columns(&self, fields: &[usize]) -> Vec<&Column> {
        fields.iter().map(|&field| &self.fields[field].column).collect()
    }

    pub fn fields_where(&self, wanted: impl Fn(Role) -> bool) -> Vec<usize> {
        (0..self.fields.len()).filter(|&field| wanted(self.fields[field].role)).collect()
    }

    /// The fields that say whether a row has changed.
    pub fn compared(&self) -> Vec<usize> {
        self.fields_where(|role| !matches!(role, Role::Stamp | Role::Helper))
    }

    /// The target's columns that a new row is given.
    pub fn written(&self) -> Vec<&Column> {
        let mut columns = self.columns(&self.fields_where(|role| role != Role::Helper));
        columns.extend(self.lookups.iter().map(|lookup| &lookup.column));
        columns
    }

    pub fn operands(&self, alias: &str, fields: &[usize]) -> Vec<Operand<'_>> {
        self.dialect.operands(alias, self.columns(fields))
    }

    /// The hash of everything that accrue keeps in step in a target row, known as `t`.
    pub fn row_hash(&self) -> String {
        self.dialect.row_hash(&self.hashed())
    }

    /// What [`row_hash`](Self::row_hash) is made from.
    pub fn hashed(&self) -> Vec<Operand<'_>> {
        let mut operands = self.operands("t", &self.compared());
        operands.extend(self.dialect.operands("t", self.lookups.iter().map(|lookup| &lookup.column)));
        operands
    }

    /// Holds for a target row, known as `t`, that is neither an old version nor flagged as deleted.
    pub fn is_live(&self) -> String {
        let ended = self.versions.iter().map(|versions| &versions.to).chain(&self.deleted_at);
        all_of(ended.map(|column| format!("{} is null", self.dialect.operand("t", column).sql)))
    }

    /// Whether the target refuses a second row with one key.
    pub fn is_key_enforced(&self) -> bool {
        self.table.is_unique_on(self.columns(&self.key))
    }

    pub fn is_key_indexed(&self) -> bool {
        self.table
            .indexed
            .iter()
            .any(|&column| self.columns(&self.key).iter().any(|key| key.name == self.table.columns[column].name))
    }

    /// The target as something to read from. A preview has run no DDL, so it stands in for what is missing.
    pub fn readable(&self, is_preview: bool) -> String {
        let dialect = self.dialect;
        let nulls = |columns: &[Column]| {
            crate::connectors::list(columns, |column| {
                format!("{} as {}", dialect.literal(Value::Null, column), dialect.quote(&column.name))
            })
        };
        match () {
            () if is_preview && !self.exists => format!("(select {} where 1 = 0)", nulls(&self.table.columns)),
            () if is_preview && !self.added.is_empty() => {
                format!("(select t.*, {} from {} as t)", nulls(&self.added), self.target())
            }
            () => self.target(),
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
fn is_tracked(settings: &crate::Settings, name: &str, is_new: bool) -> bool {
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
