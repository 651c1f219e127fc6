//! A pipeline bound to its live source and target: which value goes to which column, and what the
//! target table must become.

mod bind;
mod inside;
mod lookup;
mod mapper;
pub mod outputs;
mod rehearsal;
mod target;

pub use bind::Binding;
pub use inside::Inside;
pub use lookup::Lookup;
pub use mapper::Mapper;
pub use rehearsal::{Rehearsal, TargetInfo};
pub use target::{Found, find_target};

use crate::connectors::{Creation, Dialect, Operand, Table, all_of};
use crate::expr::{Clock, Expression};
use crate::types::{Column, Type, Value, time};
use crate::{Every, Mode};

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

impl Field {
    /// Whether none of its values can turn out bad only in the target's SQL.
    pub fn is_plain(&self) -> bool {
        !(self.needs_vetting || self.column.loose && self.role == Role::Key)
    }
}

/// The columns in which `history` keeps versions.
pub struct Versions {
    /// The field that holds `valid_from`.
    pub from: usize,
    pub to: Column,
    pub current: Column,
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
        self.columns(&self.key).into_iter().any(|column| self.table.is_indexed(column))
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
