//! The settings that say how a file is read, checked.

use encoding_rs::{Encoding, UTF_8};

use crate::problem::problem;
use crate::types::spelling::dates::DateFormat;
use crate::types::spelling::{Way, numbers};
use crate::{Problem, Settings};

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub sheet: Option<String>,
    pub delimiter: Option<u8>,
    pub encoding: Option<&'static Encoding>,
    /// Whether a file that is written starts with a byte-order mark.
    pub is_marked: bool,
    pub dates: DateFormat,
    pub decimal: Option<Way>,
    pub skip_rows: Option<u64>,
    /// Whether a last row of totals is read. A filter then decides, and may well name it.
    pub keeps_totals: bool,
}

impl Options {
    pub fn read(settings: &Settings, problems: &mut Vec<Problem>) -> Self {
        fn checked<T>(
            given: Option<&str>,
            parse: impl Fn(&str) -> Option<T>,
            problem: Problem,
            problems: &mut Vec<Problem>,
        ) -> Option<T> {
            let parsed = parse(given?);
            problems.extend(parsed.is_none().then_some(problem));
            parsed
        }
        let delimiter = |text: &str| match text.as_bytes() {
            b"tab" | b"\\t" => Some(b'\t'),
            [byte] => Some(*byte).filter(|byte| !b"\"\r\n".contains(byte)),
            _ => None,
        };
        let is_marked = |label: &str| label.eq_ignore_ascii_case("utf-8-sig");
        let encoding = |label: &str| {
            let known = |label: &str| Encoding::for_label_no_replacement(label.as_bytes());
            known(label).or_else(|| known(&label.replace('-', ""))).or(is_marked(label).then_some(UTF_8))
        };
        let decimal = |text: &str| numbers::MARKS.iter().position(|mark| text.parse() == Ok(*mark));
        Self {
            sheet: settings.table.clone(),
            delimiter: checked(
                settings.delimiter.as_deref(),
                delimiter,
                problem!("delimiter", "delimiter must be one character, such as \";\", or \"tab\""),
                problems,
            ),
            encoding: checked(
                settings.encoding.as_deref(),
                encoding,
                problem!("encoding", "encoding is not the name of one, such as \"windows-1252\""),
                problems,
            ),
            is_marked: settings.encoding.as_deref().is_some_and(is_marked),
            dates: checked(
                settings.date_format.as_deref(),
                DateFormat::parse,
                problem!("date_format", "date_format must have a day, a month and a year, such as \"%d/%m/%Y\""),
                problems,
            )
            .unwrap_or_default(),
            decimal: checked(
                settings.decimal.as_deref(),
                decimal,
                problem!("decimal", "decimal must be \".\" or \",\""),
                problems,
            ),
            skip_rows: settings.skip_rows,
            keeps_totals: settings.filter.is_some(),
        }
    }
}
