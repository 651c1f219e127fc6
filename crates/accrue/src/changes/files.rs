//! Finds changes in files. While the target is as the last run left it, files that were loaded need not be read.

use super::keyless::Look;
use super::{Changes, Note, Selection, Survey, append};
use crate::files::Files;
use crate::state::Witness;
use crate::{Action, Mode, Result};

pub(super) fn find(survey: &mut Survey<'_>) -> Result<Changes> {
    let (layout, state, settings) = (survey.layout, survey.state, &survey.pipeline.settings);
    let flat = survey.source.flat().expect("the source is flat");
    let (is_repeatable, is_append) = (flat.is_repeatable(), layout.mode == Mode::Append);
    let is_remembered = flat.files().is_some() && (is_repeatable || is_append);
    if survey.options.is_backfill() {
        survey.progress.notice("examining every row: --since and --until do not narrow a file, as where does");
    }
    if !is_remembered || survey.options.action == Action::Verify {
        return survey.compare();
    }
    let ([_, mark], live) = (survey.marks()?, format!("{} as t where {}", survey.relation, layout.is_live()));
    // A mark counts every row, and tells of those that were flagged or closed by hand.
    let from = if mark.is_some() { format!("{} as t", survey.relation) } else { live };
    let target = Look::take(
        survey.target,
        mark,
        &layout.row_hash(),
        &from,
        None,
        state.and_then(|state| state.target.as_ref()),
    )?;
    let is_intact = is_repeatable && !survey.has_rejects() && target.changed.as_ref().is_some_and(Vec::is_empty);

    // With a key, a new row settles its key's fate only if it comes last and nothing has to be removed.
    let takes_tails = matches!(layout.mode, Mode::Insert | Mode::Upsert)
        && !survey.wants_gone()
        && layout.lookups.is_empty()
        && settings.cursor.is_none()
        && settings.filter.is_none();
    let digest = survey.files().digest();
    let mut changes = match state.filter(|_| is_intact).map(|state| (state, &state.source)) {
        Some((state, Some(Witness::Mark { token, rows }))) if *token == digest => {
            let files = survey.files().seen(if is_append { &state.files } else { &[] }, true);
            Changes { strategy: "unchanged", extracted: Some(*rows), files, ..Changes::default() }
        }
        _ if is_append => append::find(survey, is_intact, target.witness.rows())?,
        Some((state, _)) if takes_tails && survey.files().skip_in_order(&state.files)? => survey.new_rows()?,
        _ => survey.compare()?,
    };
    if !is_append {
        changes.files = survey.files().seen(&[], true);
    }
    changes.source = Note::Files(digest);
    changes.target = match target.witness {
        Witness::Digests(before) => Note::Digests { by_period: false, before: Some(before) },
        mark => Note::Witness(mark),
    };
    Ok(changes)
}

impl Survey<'_> {
    pub(super) fn files(&mut self) -> &mut Files {
        self.source.flat().and_then(|flat| flat.files()).expect("the source is files")
    }

    /// Selects the rows that have not been left out as loaded.
    pub(super) fn new_rows(&mut self) -> Result<Changes> {
        let extracted = self.pipeline.settings.filter.is_none().then(|| self.files().rows());
        self.settle_dates()?;
        Ok(Changes { strategy: "new rows", selection: Selection::Where(None), extracted, ..Changes::default() })
    }
}

impl Witness {
    /// How many rows its table had.
    pub(super) fn rows(&self) -> u64 {
        match self {
            Self::Mark { rows, .. } => *rows,
            Self::Hashes { entries, .. } => *entries,
            Self::Digests(digests) => digests.values().map(|(rows, _)| rows).sum(),
        }
    }
}
