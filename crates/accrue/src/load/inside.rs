//! Moves the selected rows without their leaving the database: one statement reads, maps and fits them.

use super::bad_rows::Fatal;
use super::steps::{FAULT, RANK, ROW, Steps};
use super::transfer::{Moved, Transfer, conditions, with_faults};
use crate::changes::{Changes, Selection, Spool};
use crate::connectors::{Change, Database, Edit, any_of, list};
use crate::layout::{Inside, Mapper};
use crate::types::{Column, Type};
use crate::{Action, Error, ErrorKind, Mode, Phase, Result};

/// How many source rows have a row's key, where more than one may.
const COPIES: &str = "_accrue_copies";

impl Transfer<'_> {
    /// The mapped rows for which `filter` holds, as `s`, with `fault` in those that may not fit.
    fn mapped(&mut self, inside: &Inside, filter: Option<&str>, is_ranked: bool, fault: &str) -> String {
        let (layout, dialect) = (self.layout, self.layout.dialect);
        let (rank, from) = self.source.sql().expect("only SQL is run inside").ranked_from(is_ranked, filter);
        let fields = layout.fields.iter().enumerate();
        let values = fields.map(|(n, field)| format!("{} as {}", inside.value(n), dialect.quote(&field.column.name)));
        let fault = format!("case when {} then {fault} end as {FAULT}", any_of(inside.misfit(layout)));
        let all = values.chain(rank.map(|rank| format!("{rank} as {RANK}"))).chain([fault]);
        format!("(select {} from {from}) as s", list(all, |item| item))
    }

    /// `rows`, and the condition that holds for those of them that cannot be taken as they are.
    fn with_trouble(&self, rows: String) -> (String, String) {
        let (layout, is_faulty) = (self.layout, format!("s.{FAULT} is not null"));
        if layout.key.is_empty() || layout.is_key_unique {
            return (rows, is_faulty);
        }
        let key = list(layout.operands("s", &layout.key), |key| layout.dialect.exact(&key));
        (
            format!("(select s.*, count(*) over (partition by {key}) as {COPIES} from {rows}) as s"),
            format!("{is_faulty} or s.{COPIES} > 1"),
        )
    }

    /// The edit that fills an empty target on a cluster with no stage. It fails with a conflict if one is needed.
    pub fn straight_in(&mut self, target: &mut dyn Database, changes: &Changes) -> Option<Edit> {
        let (layout, Selection::Where(filter)) = (self.layout, &changes.selection) else { return None };
        let (inside, cluster) = (self.inside?, target.cluster()?);
        let rows = self.mapped(inside, filter.as_deref(), false, "''");
        let (rows, trouble) = self.with_trouble(rows);
        let values = Steps::new(layout, "").inserted();
        let edit = Edit { change: Change::Insert, from: format!("{rows} where {}", cluster.unless(&trouble)), values };
        (self.target_is_empty && layout.lookups.is_empty() && layout.surrogate.is_none()).then_some(edit)
    }

    /// Fills the stage, whose columns are `columns`.
    pub(super) fn fill_inside(
        &mut self,
        inside: &Inside,
        target: &mut dyn Database,
        changes: &mut Changes,
        columns: &[Column],
        is_ranked: bool,
    ) -> Result<Moved> {
        let (layout, dialect, progress) = (self.layout, self.layout.dialect, self.load.progress);
        let filters = conditions(self.source, layout, changes)?.unwrap_or_else(|| vec![None]);
        let read = self.source.sql().expect("only SQL is run inside").operands(&Mapper::of_all(layout).reads);
        let fault = target.cluster().map_or("'misfit'".to_owned(), |cluster| cluster.pack(&read));
        progress.phase(Phase::Loading, changes.extracted)?;
        let mut moved = Moved { is_ranked, ..Moved::default() };
        for filter in filters {
            let mut from = self.mapped(inside, filter.as_deref(), is_ranked, &fault);
            if matches!(changes.selection, Selection::Differing(_)) {
                let (rows, trouble) = self.with_trouble(from);
                let compares = layout.mode != Mode::Insert || self.load.options.action == Action::Verify;
                let scope = changes.scope.as_deref().unwrap_or("1 = 1");
                from = Steps::new(layout, self.relation).unlike_target(&rows, compares, scope, &trouble);
            }
            let number = format!("{} + {}", dialect.row_number(), moved.rows);
            let item =
                |column: &Column| if column.name == ROW { number.clone() } else { dialect.operand("s", column).sql };
            let query = format!("select {} from {from}", list(columns, item));
            let statement = dialect.insert(dialect.stage(), &columns.iter().collect::<Vec<_>>(), &query);
            moved.rows += match target.cluster() {
                Some(cluster) => cluster.run(&statement, &|rows| progress.advance(rows))?,
                None => target.fill_stage(&statement).map_err(|error| match error.kind() {
                    ErrorKind::Failed => Error::new(ErrorKind::Conflict, error.message()),
                    _ => error,
                })?,
            };
        }
        let in_doubt = format!("{} where {FAULT} is not null", dialect.stage());
        if moved.rows == 0 || inside.misfit(layout).is_none() {
            // No row is in doubt.
        } else if target.cluster().is_some() {
            self.settle_doubts(target, columns, &in_doubt, &mut moved)?;
        } else if target.any(&in_doubt)? {
            // The next attempt reads the rows, and so can name this one.
            return Err(Error::new(ErrorKind::Conflict, "a row does not fit"));
        }
        Ok(moved)
    }

    /// Maps here the staged rows that SQL could not vouch for, from the source's values that came with them.
    fn settle_doubts(
        &mut self,
        target: &mut dyn Database,
        columns: &[Column],
        from: &str,
        moved: &mut Moved,
    ) -> Result<()> {
        let (layout, dialect, mapper) = (self.layout, self.layout.dialect, Mapper::of_all(self.layout));
        let (own, mut fatal) = (&columns[layout.fields.len()..], Fatal::new(layout, self.must_fail()));
        let source = self.source.sql().expect("only SQL is run inside");
        let read: Vec<Column> = source.operands(&mapper.reads).iter().map(|operand| operand.column.clone()).collect();
        let cluster = source.database.cluster().expect("the source is on the target's cluster");
        let order = layout.operands("", &layout.key).into_iter().map(|key| dialect.comparable(&key));
        let (order, mut settled) = (list(order.chain([ROW.to_owned()]), |part| part), Spool::default());
        target.select(&dialect.operands("", own), &format!("{from} order by {order}"), None, &mut |staged| {
            let (packed, numbers) = staged
                .arrays
                .split_last()
                .map(|(_, numbers)| (staged.column(numbers.len()), numbers))
                .expect("there is a fault");
            let mut rows = mapper.map(&cluster.unpack(packed, staged.len, &read)?)?;
            numbers.iter().for_each(|numbers| rows.push(Type::INT64, numbers.clone()));
            moved.has_faults |= !rows.faults.is_empty();
            if fatal.takes(&rows)? { Ok(()) } else { settled.push(with_faults(layout, rows, None)) }
        })?;
        fatal.finish()?;
        moved.read = settled.len();
        if moved.read > 0 {
            target.execute(&dialect.delete(dialect.stage(), &format!("t.{FAULT} is not null")))?;
            target.write(dialect.stage(), columns, false, &mut settled.batches()?)?;
        }
        Ok(())
    }
}
