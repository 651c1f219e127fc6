//! Finds changes in files. While the target is as the last run left it, files that were loaded need not be read.

use super::keyless::Look;
use super::{Changes, Note, Selection, Survey};
use crate::state::Witness;
use crate::{Action, Mode, Result};

pub(super) fn find(survey: &mut Survey<'_>) -> Result<Changes> {
    let (layout, state, settings) = (survey.layout, survey.state, &survey.pipeline.settings);
    let is_repeatable = survey.source.flat().is_some_and(|flat| flat.files().is_some() && flat.is_repeatable());
    if survey.options.is_backfill() {
        survey.progress.notice("examining every row: --since and --until do not narrow a file, as where does");
    }
    if !is_repeatable || survey.options.action == Action::Verify {
        return survey.compare();
    }
    let (mark, live) = (survey.mark_target()?, format!("{} as t where {}", survey.relation, layout.is_live()));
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
    let intact = state.filter(|_| target.changed.as_ref().is_some_and(Vec::is_empty));
    let trusted = intact.filter(|_| !survey.has_rejects());

    // With a key, a new row settles its key's fate only if it comes last and nothing has to be removed.
    let is_append = layout.mode == Mode::Append;
    let takes_tails = is_append
        || matches!(layout.mode, Mode::Insert | Mode::Upsert)
            && !survey.wants_gone()
            && layout.lookups.is_empty()
            && settings.cursor.is_none()
            && settings.filter.is_none();
    let files = survey.source.flat().and_then(|flat| flat.files()).expect("the source is files");
    let digest = files.digest();
    let seen = files.seen(intact.filter(|_| is_append).map_or(&[], |state| &state.files));
    let mut changes = match trusted.map(|state| (state, &state.source)) {
        Some((_, Some(Witness::Mark { token, rows }))) if *token == digest => {
            Changes { strategy: "unchanged", extracted: Some(*rows), ..Changes::default() }
        }
        Some((state, _)) if takes_tails && files.skip(&state.files, !is_append)? => {
            let extracted = settings.filter.is_none().then(|| files.rows());
            survey.settle_dates()?;
            let scope = is_append.then(|| "1 = 0".to_owned());
            Changes { strategy: "new rows", selection: Selection::Where(None), scope, extracted, ..Changes::default() }
        }
        _ => survey.compare()?,
    };
    changes.files = seen;
    changes.source = Note::Files(digest);
    changes.target = match target.witness {
        Witness::Digests(before) => Note::Digests { by_period: false, before: Some(before) },
        mark => Note::Witness(mark),
    };
    Ok(changes)
}
