//! What each mode does, as SQL over the stage (`s`) and the target (`t`). It is written once, for
//! every database: a dialect only spells the statements.

mod stage;

use super::lookups;
use crate::Mode;
use crate::connectors::{Dialect, all_of, any_of, list};
use crate::layout::{Layout, Role};
use crate::types::{Column, Fill, Value};

/// The stage's own columns: a row's number, its place among rows with its key, and what is wrong with it.
pub const ROW: &str = "_accrue_row";
pub const RANK: &str = "_accrue_rank";
pub const FAULT: &str = "_accrue_fault";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Insert,
    Update,
    /// Ends a version. The insert that follows adds the next.
    Supersede,
    Delete,
    /// Flags a row or ends its last version, and keeps it.
    Retire,
}

/// One statement, and the rows that it changes.
pub struct Step {
    pub effect: Effect,
    /// What follows `from` to give those rows.
    pub from: String,
    /// The columns that it sets in them, with their values.
    pub values: Vec<(String, String)>,
    pub statement: String,
}

pub struct Steps<'a> {
    pub layout: &'a Layout,
    pub dialect: &'static dyn Dialect,
    /// The target as something to read from.
    pub relation: String,
    /// The stage as something to read from, which can be written too unless it is inline.
    pub stage: String,
    /// How many rows the stage has.
    pub staged: u64,
}

impl<'a> Steps<'a> {
    pub fn new(layout: &'a Layout, relation: &str) -> Self {
        Self {
            layout,
            dialect: layout.dialect,
            relation: relation.to_owned(),
            stage: layout.dialect.stage().to_owned(),
            staged: 0,
        }
    }

    pub fn name(&self, alias: &str, column: &Column) -> String {
        self.dialect.operand(alias, column).sql
    }

    fn exact(&self, alias: &str, column: &Column) -> String {
        self.dialect.exact(&self.dialect.operand(alias, column))
    }

    fn key(&self) -> Vec<&Column> {
        self.layout.columns(&self.layout.key)
    }

    /// Whether two rows have keys that the target takes as equal.
    fn alike_keys(&self, a: &str, b: &str) -> String {
        let key = |alias, column| self.dialect.comparable(&self.dialect.operand(alias, column));
        all_of(self.key().into_iter().map(|column| format!("{} = {}", key(a, column), key(b, column))))
    }

    fn exact_keys(&self, a: &str, b: &str, only: impl Fn(&Column) -> bool) -> String {
        all_of(
            self.key()
                .iter()
                .filter(|column| only(column))
                .map(|column| format!("{} = {}", self.exact(a, column), self.exact(b, column))),
        )
    }

    fn same_key(&self, a: &str, b: &str) -> String {
        format!("{} and {}", self.alike_keys(a, b), self.exact_keys(a, b, |column| column.loose))
    }

    /// Whether `t` is the row that `s` stands for: in `history`, its current version.
    fn matches(&self) -> String {
        let is_current = if self.layout.versions.is_some() { self.layout.is_live() } else { "1 = 1".to_owned() };
        format!("{} and {is_current}", self.same_key("t", "s"))
    }

    /// The staged rows that are good, with their lookups done, as `s`.
    fn good_rows(&self) -> String {
        format!(
            "({}) as s",
            lookups::resolved(self, &format!("(select * from {} as s where {FAULT} is null)", self.stage))
        )
    }

    /// The live target rows that are staged.
    pub fn staged_target_rows(&self) -> String {
        format!(
            "{} as s join {} as t on {} where s.{FAULT} is null and {}",
            self.stage,
            self.relation,
            self.matches(),
            self.layout.is_live()
        )
    }

    fn values_differ(&self, roles: &[Role]) -> impl Iterator<Item = String> {
        let columns = self.layout.columns(&self.layout.fields_where(|role| roles.contains(&role)));
        columns.into_iter().map(|column| self.dialect.differ(&self.exact("t", column), &self.exact("s", column)))
    }

    /// What follows `from` to give those of `rows`, known as `s`, that no live target row within `scope`
    /// is the same as, and those for which `also` holds. Unless `compares`, the same key is enough.
    pub fn unlike_target(&self, rows: &str, compares: bool, scope: &str, also: &str) -> String {
        let differs = any_of(self.values_differ(if compares { &[Role::Tracked, Role::Overwritten] } else { &[] }));
        let is_same =
            format!("{} and {} and {scope} and not {differs}", self.same_key("t", "s"), self.layout.is_live());
        format!(
            "{rows} left join {} as t on {is_same} where {} is null or {also}",
            self.relation,
            self.name("t", self.key()[0])
        )
    }

    fn differs(&self, roles: &[Role]) -> String {
        let values = self.values_differ(roles);
        let role = |is_tracked| if is_tracked { Role::Tracked } else { Role::Overwritten };
        let lookups = self.layout.lookups.iter().filter(|lookup| roles.contains(&role(lookup.is_tracked)));
        any_of(values.chain(lookups.map(|lookup| lookups::is_stale(self, lookup))))
    }

    fn instant(&self, sql: String, column: &Column) -> String {
        self.dialect.instant(&crate::connectors::Operand { sql, column }, self.layout.clock.zone_name())
    }

    /// The later of the run's time and `time`, which is of `column`'s type.
    fn not_before(&self, time: &str, column: &Column) -> String {
        let now = self.dialect.literal(self.layout.now_in(column), column);
        format!(
            "case when {} > {} then {time} else {now} end",
            self.instant(time.to_owned(), column),
            self.instant(now.clone(), column)
        )
    }

    fn update(&self, effect: Effect, values: &[(String, String)], condition: &str) -> Step {
        let (rows, matches) = (self.good_rows(), self.matches());
        Step {
            effect,
            from: format!("{rows} join {} as t on {matches} where {condition}", self.relation),
            values: values.to_vec(),
            statement: self.dialect.update(
                &self.layout.target(),
                values,
                Some(&rows),
                &format!("{matches} and {condition}"),
            ),
        }
    }

    /// What `verify` counts as different, whatever the mode would do about it.
    pub fn different(&self) -> Step {
        self.update(Effect::Update, &[], &self.differs(&[Role::Tracked, Role::Overwritten]))
    }

    /// What follows `from` to give the staged rows that would change an identity column, if one is mapped.
    pub fn renumbered(&self) -> Option<String> {
        let columns = self.layout.columns(&self.layout.fields_where(|role| !matches!(role, Role::Key | Role::Helper)));
        let identity = columns.into_iter().find(|column| column.fill == Fill::Identity)?;
        let differs = self.dialect.differ(&self.name("t", identity), &self.name("s", identity));
        Some(format!("{} and {differs}", self.staged_target_rows()))
    }

    /// The changes to rows that the target has already. Some engines refuse to set an identity column even to its own
    /// value, so it is left alone unless `renumbers`.
    pub fn updates(&self, renumbers: bool) -> Vec<Step> {
        let layout = self.layout;
        let copied = |roles: &[Role]| {
            let is_copied = |field: &&crate::layout::Field| {
                roles.contains(&field.role)
                    && field.fallback.is_none()
                    && (renumbers || field.column.fill != Fill::Identity)
            };
            let columns = layout
                .fields
                .iter()
                .filter(is_copied)
                .map(|field| (self.name("", &field.column), self.name("s", &field.column)));
            let lookups =
                layout.lookups.iter().map(|lookup| (self.name("", &lookup.column), lookups::refreshed(self, lookup)));
            let revived = layout.deleted_at.iter().map(|column| (self.name("", column), "null".to_owned()));
            columns.chain(lookups).chain(revived).collect::<Vec<_>>()
        };
        let is_flagged =
            any_of(layout.deleted_at.iter().map(|column| format!("{} is not null", self.name("t", column))));
        let tracked = self.differs(&[Role::Tracked]);
        let mut updates = Vec::new();
        if let Some(versions) = &layout.versions {
            updates.push((
                Effect::Update,
                copied(&[Role::Overwritten, Role::Stamp]),
                format!("{} and not {tracked}", self.differs(&[Role::Overwritten])),
            ));
            updates.push((
                Effect::Supersede,
                self.ended(versions, self.name("s", &layout.fields[versions.from].column)),
                tracked,
            ));
        } else if layout.mode == Mode::Insert {
            let is_resolved = any_of(layout.lookups.iter().map(|lookup| lookups::is_stale(self, lookup)));
            updates.push((Effect::Update, copied(&[]), format!("({is_resolved} or {is_flagged})")));
        } else {
            updates.push((
                Effect::Update,
                copied(&[Role::Tracked, Role::Stamp]),
                format!("({tracked} or {is_flagged})"),
            ));
        }
        let updates = updates.into_iter().filter(|(_, values, _)| !values.is_empty());
        updates.map(|(effect, values, condition)| self.update(effect, &values, &condition)).collect()
    }

    fn ended(&self, versions: &crate::layout::Versions, at: String) -> Vec<(String, String)> {
        let no = self.dialect.literal(
            if versions.current.ty.is_number() { Value::Int(0) } else { Value::Bool(false) },
            &versions.current,
        );
        vec![(self.name("", &versions.to), at), (self.name("", &versions.current), no)]
    }

    /// Inserts the good rows for which `condition` holds, in the order in which they came.
    pub fn insert(&self, condition: &str) -> Step {
        let (from, columns) = (format!("{} where {condition}", self.good_rows()), self.layout.written());
        let is_numbered = self.layout.table.columns.iter().any(|column| column.fill != crate::types::Fill::Null);
        let order = if is_numbered { format!(" order by s.{ROW}") } else { String::new() };
        let query = format!("select {} from {from}{order}", list(&columns, |column| self.name("s", column)));
        let statement = self.dialect.insert(&self.layout.target(), &columns, &query);
        Step { effect: Effect::Insert, from, values: self.inserted(), statement }
    }

    /// The columns of a new row, with their values in `s`.
    pub fn inserted(&self) -> Vec<(String, String)> {
        self.layout.written().iter().map(|column| (self.name("", column), self.name("s", column))).collect()
    }

    /// Holds for a staged row that the target lacks. If the updates `are_pending`, so it does for one that they supersede.
    pub fn is_missing(&self, are_pending: bool) -> String {
        let superseded = (are_pending && self.layout.versions.is_some()).then(|| self.differs(&[Role::Tracked]));
        let stays = superseded.map(|differs| format!(" and not {differs}")).unwrap_or_default();
        format!("not exists (select 1 from {} as t where {}{stays})", self.relation, self.matches())
    }

    /// Holds for a target row that has its key in common with another.
    pub fn is_repeated(&self) -> String {
        let key = |alias| list(self.key(), |column| self.exact(alias, column));
        format!("({}) in (select ({}) from {})", key("t"), key("s"), self.repeated_keys(&self.relation))
    }

    /// Holds for a target row whose key is not staged, or with `only_bad` not staged as a bad row.
    pub fn is_unstaged(&self, only_bad: bool) -> String {
        let is_bad = if only_bad { format!(" and s.{FAULT} is not null") } else { String::new() };
        format!("not exists (select 1 from {} as s where {}{is_bad})", self.stage, self.same_key("t", "s"))
    }

    /// Removes, flags or closes the target rows for which `condition` holds. A dimension's unknown members stay.
    pub fn remove(&self, condition: &str) -> Step {
        let layout = self.layout;
        let is_member = layout.surrogate.iter().map(|column| {
            let name = self.name("t", column);
            all_of(layout.unknown_members.iter().map(|key| format!("{name} <> {key}")).chain([format!("{name} >= 0")]))
        });
        let condition = all_of(is_member.chain([layout.is_live(), condition.to_owned()]));
        let retired = match (&layout.versions, &layout.deleted_at) {
            (Some(versions), _) => {
                let from = &layout.fields[versions.from].column;
                Some(self.ended(versions, self.not_before(&self.name("t", from), from)))
            }
            (None, Some(column)) => {
                Some(vec![(self.name("", column), self.dialect.literal(layout.now_in(column), column))])
            }
            (None, None) => None,
        };
        let (effect, statement) = match &retired {
            Some(values) => (Effect::Retire, self.dialect.update(&layout.target(), values, None, &condition)),
            None => (Effect::Delete, self.dialect.delete(&layout.target(), &condition)),
        };
        Step {
            effect,
            from: format!("{} as t where {condition}", self.relation),
            values: retired.unwrap_or_default(),
            statement,
        }
    }

    /// For rows with no key: holds for a target row of which the stage has no copy.
    pub fn has_no_copy(&self) -> String {
        let print = |alias| self.dialect.fingerprint(&self.layout.operands(alias, &self.layout.compared()));
        let prints = format!(
            "select {} from {} as t except select {} from {} as s",
            print("t"),
            self.relation,
            print("s"),
            self.stage
        );
        format!("{} in ({prints})", print("t"))
    }
}
