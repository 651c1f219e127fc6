//! A report's rows of totals, which as data would double every sum.
//!
//! A label alone proves nothing, since a company may be called Total. So the rows above are added up too.

use super::grid::{Cell, Row};
use crate::types::spelling::numbers::Number;

const LABELS: [&str; 8] = ["total", "totals", "totales", "subtotal", "subtotals", "subtotales", "sum", "suma"];
/// A label is among so many of a row's first cells.
const FIRST_CELLS: usize = 3;
/// How deep groups lie in each other, with the whole file as the outermost.
const LEVELS: usize = 5;

/// Whether text starts or ends with a label, as `Total general:` and `North Total` do.
#[inline]
pub fn is_label(text: &str) -> bool {
    let is_gap = |byte: &u8| byte.is_ascii() && !byte.is_ascii_alphanumeric();
    let is_listed = |word: &[u8]| LABELS.iter().any(|label| word.eq_ignore_ascii_case(label.as_bytes()));
    let mut words = text.as_bytes().split(is_gap).filter(|word| !word.is_empty());
    text.len() < 100 && (words.next().is_some_and(is_listed) || words.next_back().is_some_and(is_listed))
}

/// The column of a row's label.
#[inline]
pub fn label(cells: &[Cell<'_>]) -> Option<usize> {
    let mut first = cells.iter().enumerate().filter(|(_, cell)| !cell.text.is_empty()).take(FIRST_CELLS);
    first.find(|(_, cell)| is_label(&cell.text)).map(|(column, _)| column)
}

/// A number with each decimal mark, and the value of its last digit after the mark.
type Amount = [Option<(f64, f64)>; 2];

fn amount(cell: &Cell<'_>) -> Amount {
    let text = cell.trimmed().trim_matches(['$', '€', '£', ' ', '\u{a0}']);
    if let Ok(whole) = text.parse::<i64>() {
        return [Some((whole as f64, 0.0)); 2];
    }
    Number::readings(text).map(|number| {
        let step = if number?.scale == 0 { 0.0 } else { 0.1f64.powi(number?.scale as i32) };
        Some((number?.value(text, &mut String::new()).to_string().parse().ok()?, step))
    })
}

#[derive(Default)]
struct Group {
    rows: u64,
    sums: Vec<[f64; 2]>,
}

impl Group {
    fn add(&mut self, amounts: &[Amount]) {
        self.rows += 1;
        self.sums.resize(self.sums.len().max(amounts.len()), [0.0; 2]);
        for (sums, amount) in self.sums.iter_mut().zip(amounts) {
            sums.iter_mut().zip(amount).for_each(|(sum, amount)| *sum += amount.map_or(0.0, |(x, _)| x));
        }
    }

    /// Whether at least half of the numbers other than zero are sums. The rest may be averages or shares.
    fn adds_up_to(&self, totals: &[Amount]) -> bool {
        // Each row may have been rounded for show, and the total only once.
        let is_sum = |(sum, total): (&f64, &Option<(f64, f64)>)| {
            total.is_some_and(|(x, step)| (sum - x).abs() <= step * f64::sqrt(self.rows as f64) + 1e-12 * x.abs())
        };
        let numbers = self.sums.iter().zip(totals).filter(|(_, total)| total.iter().flatten().any(|(x, _)| *x != 0.0));
        let verdicts: Vec<bool> = numbers.map(|(sums, total)| sums.iter().zip(total).any(is_sum)).collect();
        let matches = verdicts.iter().filter(|is_sum| **is_sum).count();
        matches > 0 && 2 * matches >= verdicts.len()
    }
}

/// The groups that are open at some row, the innermost first.
#[derive(Default)]
pub struct Sums([Group; LEVELS]);

impl Sums {
    pub fn add(&mut self, row: Row<'_>) {
        let amounts: Vec<Amount> = row.cells.iter().map(amount).collect();
        self.0.iter_mut().for_each(|group| group.add(&amounts));
    }

    /// How many rows a labelled row adds up, or 0. It closes their group.
    pub fn close(&mut self, row: Row<'_>) -> u64 {
        let amounts: Vec<Amount> = row.cells.iter().map(amount).collect();
        let level = self.0.iter().position(|group| group.adds_up_to(&amounts));
        let rows = level.map_or(0, |level| self.0[level].rows);
        // One that adds up nothing may be data, or a subtotal that was typed over. Both are allowed for.
        let (inner, [whole]) = self.0.split_last_chunk_mut().expect("there are levels");
        inner.iter_mut().take(level.unwrap_or(0) + 1).for_each(|group| *group = Group::default());
        if level.is_none() {
            whole.add(&amounts);
        }
        rows
    }
}
