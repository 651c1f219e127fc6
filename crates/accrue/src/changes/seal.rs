//! Tells, with no row leaving the target, whether it is as the last run left it.
//!
//! That run left it in step with the source. So while the seal holds, only rows that changed in the source can matter.

use super::periods::digests;
use super::{Ledger, Note};
use crate::Result;
use crate::connectors::{Database, Mark};
use crate::layout::Layout;
use crate::state::Witness;

#[derive(Clone, Copy)]
pub enum Seal<'a> {
    /// No row has been written since a mark, and there are as many.
    Mark { mark: &'a Mark, written: &'a str, rows: u64 },
    /// The hashes of the live rows add up to what those in the ledger do.
    Sum { entries: u64, sum: u64 },
}

pub struct Finding {
    /// What to save of the target, if the seal holds.
    pub intact: Option<Note>,
    /// How many rows it has, if a mark needs to know, and how many of them are live.
    pub rows: Option<u64>,
    pub live: u64,
}

impl<'a> Seal<'a> {
    pub fn of(mark: Option<&'a Mark>, keeps_hashes: bool, saved: Option<&Witness>) -> Option<Self> {
        match (mark, saved?) {
            (Some(mark), &Witness::Mark { rows, .. }) => {
                Some(Self::Mark { mark, written: mark.written.as_ref()?, rows })
            }
            (None, &Witness::Hashes { entries, sum }) if keeps_hashes => Some(Self::Sum { entries, sum: sum? }),
            _ => None,
        }
    }

    pub fn check(self, database: &mut dyn Database, layout: &Layout, relation: &str) -> Result<Finding> {
        let dialect = layout.dialect;
        match self {
            Self::Mark { mark, written, rows: saved } => {
                // A database computes a count that is asked for twice only once.
                let is_all_live = layout.versions.is_none() && layout.deleted_at.is_none();
                let live = if is_all_live { dialect.count("*") } else { dialect.count_where(&layout.is_live()) };
                let counts = [dialect.count("*"), dialect.count_where(written), live].join(", ");
                let [rows, edited, live] = database.counts(&format!("select {counts} from {relation} as t"))?;
                let note = Note::Witness(Witness::Mark { token: mark.token.clone(), rows });
                Ok(Finding { intact: (edited == 0 && rows == saved).then_some(note), rows: Some(rows), live })
            }
            Self::Sum { entries, sum: saved } => {
                let (from, mut live, mut sum) = (format!("{relation} as t where {}", layout.is_live()), 0, 0u64);
                if dialect.is_read_to_hash() {
                    database.select_hashed(&[], (0, &layout.hashed()), &from, &mut |rows| {
                        live += rows.len as u64;
                        sum = rows.integers(0).iter().fold(sum, |sum, &hash| sum.wrapping_add_signed(hash));
                        Ok(())
                    })?;
                } else {
                    (live, sum) =
                        digests(database, &layout.row_hash(), &from, None)?.into_values().next().unwrap_or_default();
                }
                // A ledger that has grown long is saved afresh by a comparison.
                let is_intact = sum == saved && entries <= 2 * live + 1000;
                let note = Note::Ledger(Ledger::resumed(Ledger::SIDES[1], entries, sum));
                Ok(Finding { intact: is_intact.then_some(note), rows: None, live })
            }
        }
    }
}
