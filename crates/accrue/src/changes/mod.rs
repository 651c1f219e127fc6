//! Finds what changed since the last run, by the cheapest means that is sure to miss nothing.
//!
//! Every shortcut is checked before it is used, and falls back to a plain comparison. What comes out
//! is a selection of source rows to stage and of target rows that are gone. Modes play no part past
//! asking whether values matter and whether rows may be removed.

mod append;
pub mod canary;
mod census;
mod cluster;
mod cursor;
mod files;
mod follow;
mod integers;
mod keyed;
mod keyless;
mod keys;
mod ledger;
pub mod periods;
mod recheck;
mod seal;
mod spool;
mod tally;
mod window;

pub use keys::{Bits, KeySet, Picks, RowHasher};
pub use ledger::Ledger;
pub use spool::Spool;
pub use tally::ByHash;

use self::periods::{Cut, Periods};
use crate::connectors::{Database, Mark};
use crate::control::Progress;
use crate::layout::Layout;
use crate::source::Source;
use crate::state::{Followed, Position, State, Store, Witness};
use crate::threads::both;
use crate::{Action, Deletes, Mode, Options, Pipeline, Result};

/// The strategies that later steps need to tell from the others.
pub const FIRST_LOAD: &str = "first load";
pub const COMPARE: &str = "compare";

/// The source rows to stage.
#[derive(Default)]
pub enum Selection {
    #[default]
    Nothing,
    /// Those for which a condition holds, or all.
    Where(Option<String>),
    /// As `Where`, less those that the target has as they are. The statement that stages them leaves those out.
    Differing(Option<String>),
    /// Those picked in a census, whose keys are in the set.
    Picked(Box<Picks>, KeySet),
}

/// The target rows that the source lacks.
#[derive(Default)]
pub enum Gone {
    #[default]
    Nothing,
    Keys(Box<Picks>),
    /// As `Keys`, but they go even if they are staged: some were in the target twice.
    Renewed(Box<Picks>),
    /// Those in scope that the stage lacks.
    Unstaged,
    /// Those for which a condition holds, and that the stage lacks.
    Where(String),
    /// As `Where`, but those that repeat a key go even if they are staged.
    Repeated(String),
    Everything,
}

/// What to save of one side once the run has written.
#[derive(Default)]
pub enum Note {
    #[default]
    Nothing,
    Witness(Witness),
    /// A digest of the files that were read.
    Files(String),
    Ledger(Ledger),
    /// A ledger that lacks the selected rows, whose hashes are taken as they are read.
    EmptyLedger(Ledger),
    /// Digests of the target: as they are now, if that is known.
    Digests {
        by_period: bool,
        before: Option<crate::state::Digests>,
    },
}

#[derive(Default)]
pub struct Changes {
    pub strategy: &'static str,
    pub selection: Selection,
    /// How many rows a condition selects, where they were counted.
    pub counted: Option<u64>,
    /// Whether the target is known to lack every row that is selected.
    pub are_all_new: bool,
    pub gone: Gone,
    /// Holds for the target rows, known as `t`, that the selection stands for, unless that is all.
    pub scope: Option<String>,
    /// The source rows in scope, unless they are the ones selected.
    pub extracted: Option<u64>,
    /// Rows that are not selected and repeat a key, in the source and in the target.
    pub repeats: u64,
    pub target_repeats: u64,
    /// Whole rows that were read to compare them.
    pub transferred: u64,
    /// The oldest date in the source, where that is known already.
    pub oldest: Option<String>,

    pub source: Note,
    pub target: Note,
    pub target_rows: Option<u64>,
    pub position: Option<Position>,
    pub followed: Option<Followed>,
    pub files: Vec<crate::files::Seen>,
}

/// Everything that the search for changes may use.
pub struct Survey<'a> {
    pub source: &'a mut dyn Source,
    pub target: &'a mut dyn Database,
    pub layout: &'a Layout,
    pub store: &'a Store,
    pub pipeline: &'a Pipeline,
    pub project: &'a [Pipeline],
    pub options: &'a Options,
    /// What the last run saved, if it can be trusted.
    pub state: Option<&'a State>,
    /// What it saved in any case.
    pub previous: Option<&'a State>,
    /// The keys of rows that were set aside, to try again.
    pub rejected: KeySet,
    /// The target as something to read from.
    pub relation: &'a str,
    pub target_is_empty: bool,
    /// Whether rows will be staged without leaving the database.
    pub is_inside: bool,
    pub progress: Progress<'a>,
}

/// The source's mark and the target's.
type Marks = [Option<Mark>; 2];

/// The part of the source to which a run confines itself.
enum Window {
    Cursor(cursor::Range),
    Periods(Periods),
}

impl Survey<'_> {
    /// Takes the source's snapshot, and finds the changes in it.
    pub fn find(&mut self) -> Result<Changes> {
        if self.source.flat().is_some() { files::find(self) } else { self.compare() }
    }

    fn settle_dates(&mut self) -> Result<()> {
        let expressions = self.layout.fields.iter().map(|field| &field.expression);
        crate::source::settle_dates(self.source, expressions, &self.pipeline.settings)
    }

    fn compare(&mut self) -> Result<Changes> {
        let (mut changes, range) = window::look_ahead(self)?;
        let wants_marks = range.is_none() && !integers::applies(self);
        let marks = if wants_marks { self.marks()? } else { [None, None] };
        self.source.begin()?;
        self.settle_dates()?;

        let window = match range {
            Some(range) => Some(Window::Cursor(range)),
            None => window::periods(self, &mut changes)?.map(Window::Periods),
        };
        if matches!(&window, Some(Window::Periods(periods)) if periods.is_empty()) {
            changes.extracted = Some(0);
        } else if self.is_inside && self.layout.is_cluster {
            cluster::find(self, window, &mut changes)?;
        } else if self.layout.key.is_empty() {
            keyless::find(self, window, marks, &mut changes)?;
        } else {
            keyed::find(self, window, marks, &mut changes)?;
            recheck::hash_when_fetched(self, &mut changes)?;
            recheck::confirm_gone(self, &mut changes)?;
        }
        Ok(changes)
    }

    /// Whether a row's values matter once its key is in the target.
    fn compares(&self) -> bool {
        self.layout.mode != Mode::Insert || self.options.action == Action::Verify
    }

    fn wants_gone(&self) -> bool {
        removes(self.pipeline, self.options) || self.options.action == Action::Verify
    }

    fn has_rejects(&self) -> bool {
        self.state.is_some_and(|state| state.rejects > 0)
    }

    /// Marks the present in the source and in the target, where that can be done and is of use.
    fn marks(&mut self) -> Result<Marks> {
        let (layout, action) = (self.layout, self.options.action);
        let (ours, theirs) = self.state.map_or((None, None), |state| (state.source.as_ref(), state.target.as_ref()));
        let source = self.source.sql().filter(|_| layout.is_key_unique || layout.key.is_empty());
        let is_real = action == Action::Run || action == Action::Plan && layout.exists && layout.added.is_empty();
        let marks = both(
            || source.map_or(Ok(None), |source| source.mark(token(ours))),
            || if is_real { self.target.mark(&layout.table, token(theirs)) } else { Ok(None) },
        );
        marks.map(Into::into)
    }

    /// The source column that a field copies, if the source's own SQL orders it as the target's would.
    fn pushed_down(&mut self, field: usize) -> Option<usize> {
        let field = &self.layout.fields[field];
        let dialect = self.source.sql()?.dialect();
        let is_dated = field.given.ty.is_dated() || field.given.ty.is_text() && dialect.keeps_dates_as_text();
        let is_zoned = |ty| matches!(ty, crate::types::Type::Timestamp { zoned: true, .. });
        let same_days = is_zoned(field.given.ty) == is_zoned(field.column.ty) || self.layout.clock.zone_name() == "UTC";
        field.expression.as_column().filter(|_| is_dated && same_days && !self.layout.rounding)
    }

    /// Conditions on the source and on the target, known as `t`, for the rows of some periods.
    fn conditions(&mut self, periods: &Periods) -> Option<(String, String)> {
        let (layout, (field, _)) = (self.layout, self.layout.partition?);
        let column = self.pushed_down(field)?;
        let sql = self.source.sql()?;
        let ours = periods.condition(sql.dialect(), &sql.operand(column), &layout.clock.zone);
        Some((ours, periods.condition(layout.dialect, &cut(layout, "t")?.column, &layout.clock.zone)))
    }
}

/// Whether this run removes, flags or closes the rows that the source lacks.
pub fn removes(pipeline: &Pipeline, options: &Options) -> bool {
    let settings = &pipeline.settings;
    match settings.deletes {
        _ if matches!(settings.mode, Mode::Replace | Mode::Partition) => true,
        Deletes::Keep => false,
        Deletes::OnFull => options.full,
        Deletes::Delete | Deletes::Flag => true,
    }
}

/// The partition column of the table known as `alias`.
pub fn cut<'a>(layout: &'a Layout, alias: &str) -> Option<Cut<'a>> {
    let (field, every) = layout.partition?;
    Some(Cut {
        column: layout.dialect.operand(alias, &layout.fields[field].column),
        every,
        zone: layout.clock.zone_name(),
    })
}

fn token(witness: Option<&Witness>) -> Option<&str> {
    if let Some(Witness::Mark { token, .. }) = witness { Some(token) } else { None }
}
