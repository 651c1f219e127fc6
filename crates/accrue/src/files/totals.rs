//! A report often ends in a row of totals, which as data would double every sum.
//!
//! A label alone proves nothing, since a company may be called Total. So the rows above are added up too.

use super::grid::{Cell, EachRow, Heading, Kept, Row};
use crate::Result;
use crate::types::spelling::numbers::Number;

const LABELS: [&str; 7] = ["total", "totals", "totales", "grand total", "gran total", "sum", "suma"];

/// Hands over the rows of `read`, but for a last one that adds up the others.
pub fn pass_over(read: impl Fn(EachRow<'_>) -> Result<Heading>, each: EachRow<'_>) -> Result<Heading> {
    let mut held: Option<Kept> = None;
    let mut heading = read(&mut |row| {
        held.take().map_or(Ok(()), |earlier| each(earlier.row()))?;
        held = is_labelled(row.cells).then(|| Kept::of(row));
        if held.is_some() { Ok(()) } else { each(row) }
    })?;
    match held.as_ref().map(Kept::row) {
        Some(last) if adds_up(last, read)? => {
            heading.notices.push(format!("row {} is left out, as the total of the rows above it", last.line));
        }
        Some(last) => each(last)?,
        None => {}
    }
    Ok(heading)
}

/// Whether a row starts with a label such as `Total general:`, and has no other words.
#[inline]
fn is_labelled(cells: &[Cell<'_>]) -> bool {
    let mut filled = cells.iter().map(Cell::trimmed).filter(|text| !text.is_empty());
    let is_label = |text: &str| {
        let starts =
            |label: &str| text.split_at_checked(label.len()).filter(|(start, _)| start.eq_ignore_ascii_case(label));
        LABELS.into_iter().filter_map(starts).any(|(_, rest)| !rest.starts_with(char::is_alphanumeric))
    };
    filled.next().is_some_and(is_label) && !filled.any(|text| text.contains(char::is_alphabetic))
}

/// A cell's amount with each decimal mark, and the value of its last digit after the mark.
fn amounts(cell: &Cell<'_>) -> [Option<(f64, f64)>; 2] {
    let text = cell.trimmed().trim_matches(['$', '€', '£', ' ', '\u{a0}']);
    Number::readings(text).map(|number| {
        let step = if number?.scale == 0 { 0.0 } else { 0.1f64.powi(number?.scale as i32) };
        Some((number?.value(text, &mut String::new()).to_string().parse().ok()?, step))
    })
}

/// Whether at least half of the numbers in `last` are the sums of their columns. Others may be averages or shares.
fn adds_up(last: Row<'_>, read: impl Fn(EachRow<'_>) -> Result<Heading>) -> Result<bool> {
    let (mut sums, mut rows) = (vec![[0.0; 2]; last.cells.len()], 0.0);
    read(&mut |row| {
        if row.line < last.line {
            rows += 1.0;
            for (sums, cell) in sums.iter_mut().zip(row.cells) {
                sums.iter_mut().zip(amounts(cell)).for_each(|(sum, amount)| *sum += amount.map_or(0.0, |(x, _)| x));
            }
        }
        Ok(())
    })?;
    // Each row may have been rounded for show, and the total only once.
    let is_sum = |(sum, amount): (&f64, Option<(f64, f64)>)| {
        amount.is_some_and(|(total, step)| {
            total != 0.0 && (sum - total).abs() <= step * f64::sqrt(rows) + 1e-12 * total.abs()
        })
    };
    let numbers = sums.iter().zip(last.cells.iter().map(amounts)).filter(|(_, amounts)| *amounts != [None; 2]);
    let verdicts: Vec<bool> = numbers.map(|(sums, amounts)| sums.iter().zip(amounts).any(is_sum)).collect();
    let matches = verdicts.iter().filter(|is_sum| **is_sum).count();
    Ok(rows > 1.0 && matches > 0 && 2 * matches >= verdicts.len())
}
