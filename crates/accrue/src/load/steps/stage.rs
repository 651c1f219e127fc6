//! The statements that put the stage in order before any step: they drop, blame and mend its rows.

use super::{FAULT, RANK, ROW, Steps};
use crate::Mode;
use crate::connectors::{all_of, list};
use crate::layout::Role;
use crate::load::bad_rows::Found;
use crate::types::Column;

impl Steps<'_> {
    /// Marks the staged rows, known as `t`, for which `condition` holds and that were good until now.
    pub fn blame(&self, found: &str, condition: &str) -> String {
        self.dialect.update(
            &self.stage,
            &[(FAULT.to_owned(), found.to_owned())],
            None,
            &format!("t.{FAULT} is null and {condition}"),
        )
    }

    pub fn found(&self, found: &Found) -> String {
        self.dialect.text(&serde_json::to_string(found).expect("a fault is plain data"))
    }

    /// Holds for a staged row, known as `t`, whose value of `function` over `window` is more than one.
    fn beyond_first(&self, function: &str, window: &str, condition: &str) -> String {
        let has_key = all_of(self.key().iter().map(|column| format!("{} is not null", self.name("s", column))));
        let numbered = format!(
            "select {ROW}, {function} over ({window}) as n from {} as s where {has_key} and {condition}",
            self.stage
        );
        format!("t.{ROW} in (select {ROW} from ({numbered}) as numbered where n > 1)")
    }

    /// What follows `from` to give the keys that `table` has more than once.
    pub fn repeated_keys(&self, table: &str) -> String {
        format!("{table} as s group by {} having count(*) > 1", list(self.key(), |column| self.exact("s", column)))
    }

    /// Statements that drop the staged rows which give way to another with their key, and one that
    /// blames those that are left with a rival.
    pub fn collapse(&self, is_ranked: bool) -> (Vec<String>, String) {
        let (layout, dialect) = (self.layout, self.dialect);
        let by_key = format!("partition by {}", list(self.key(), |column| self.exact("s", column)));
        let values = dialect.fingerprint(&layout.operands("s", &layout.fields_where(|role| role != Role::Stamp)));
        let is_loaded = format!("exists (select 1 from {} as t where {})", self.relation, self.matches());
        let then_place = if layout.places.is_some() { format!(", {ROW} desc") } else { String::new() };
        let losers = [
            is_ranked
                .then(|| self.beyond_first("rank()", &format!("{by_key} order by {RANK} desc{then_place}"), "1 = 1")),
            Some(self.beyond_first(
                "row_number()",
                &format!("partition by {values} order by {ROW}"),
                &format!("{FAULT} is null"),
            )),
            (layout.mode == Mode::Insert)
                .then(|| self.beyond_first("row_number()", &format!("{by_key} order by {ROW}"), &is_loaded)),
        ];
        let drops = losers.into_iter().flatten().map(|condition| dialect.delete(&self.stage, &condition)).collect();
        (drops, self.blame(&self.found(&Found::Repeat), &self.beyond_first("count(*)", &by_key, "1 = 1")))
    }

    /// In `insert`, a row whose key is loaded is never written, so its values cannot make it bad.
    pub fn forgive_loaded(&self) -> String {
        let is_loaded = format!("exists (select 1 from {} as o where {})", self.relation, self.same_key("o", "t"));
        self.dialect.delete(&self.stage, &format!("t.{FAULT} is not null and {is_loaded}"))
    }

    /// Blames staged rows whose key the target would take for a different one, loaded or staged.
    pub fn blame_clashes(&self) -> Option<String> {
        self.key().iter().find(|column| column.loose)?;
        let clashes = |table: &str| {
            format!(
                "exists (select 1 from {table} as o where {} and not {})",
                self.alike_keys("o", "t"),
                self.exact_keys("o", "t", |_| true)
            )
        };
        let is_loaded = format!("exists (select 1 from {} as o where {})", self.relation, self.same_key("o", "t"));
        Some(self.blame(
            &self.found(&Found::Clash),
            &format!("not {is_loaded} and ({} or {})", clashes(&self.relation), clashes(&self.stage)),
        ))
    }

    /// Gives staged keys the spelling in which someone else wrote them to the target, so that they match.
    pub fn respell_keys(&self) -> Option<String> {
        let is_respelled = |column: &&Column| column.respelled && self.exact("", column) != self.name("", column);
        self.key().into_iter().find(is_respelled).filter(|_| !self.layout.table.is_made)?;
        let same =
            self.key().into_iter().map(|column| format!("{} = {}", self.name("t", column), self.exact("o", column)));
        let values: Vec<_> = self.key().iter().map(|column| (self.name("", column), self.name("o", column))).collect();
        let condition = format!("{} and not {}", all_of(same), self.alike_keys("o", "t"));
        Some(self.dialect.update(&self.stage, &values, Some(&format!("{} as o", self.relation)), &condition))
    }

    /// A version starts after every earlier one of its key. Where the cursor says otherwise, the run's time stands in.
    pub fn order_versions(&self) -> Option<String> {
        let versions = self.layout.versions.as_ref()?;
        let from = &self.layout.fields[versions.from].column;
        let key = list(self.key(), |column| self.name("s", column));
        let last = format!("max(coalesce({}, {}))", self.name("o", &versions.to), self.name("o", from));
        let bounds = format!(
            "(select {key}, {last} as _accrue_last from {} as s join {} as o on {} group by {key}) as b",
            self.stage,
            self.relation,
            self.same_key("o", "s")
        );
        let is_early = format!(
            "{} <= {}",
            self.instant(self.name("t", from), from),
            self.instant("b._accrue_last".to_owned(), from)
        );
        let start = [(self.name("", from), self.not_before("b._accrue_last", from))];
        Some(self.dialect.update(
            &self.stage,
            &start,
            Some(&bounds),
            &format!("{} and {is_early}", self.same_key("b", "t")),
        ))
    }

    /// For rows with no key: drops as many staged copies of each row as the target, within `scope`, holds.
    pub fn drop_held(&self, scope: &str) -> String {
        let print = |alias| self.dialect.fingerprint(&self.layout.operands(alias, &self.layout.compared()));
        let may_be_held = format!("{FAULT} is null and {ROW} < {}", crate::files::NEW);
        let staged = format!("select {ROW}, {} as print_ from {} as s where {may_be_held}", print("s"), self.stage);
        let numbered = format!(
            "select {ROW}, print_, row_number() over (partition by print_ order by {ROW}) as n from ({staged}) as s"
        );
        let held = format!(
            "select print_, count(*) as n from (select {} as print_ from {} as t where {scope}) as t group by print_",
            print("t"),
            self.relation
        );
        self.dialect.delete(&self.stage, &format!("t.{ROW} in (select {ROW} from ({numbered}) as s join ({held}) as h on h.print_ = s.print_ where s.n <= h.n)"))
    }
}
