//! The settings that say how a file is read, checked.

use encoding_rs::{Encoding, UTF_8};

use super::extras::Choice;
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
    pub extra_rows: Option<Choice>,
    /// The texts that the filter compares with.
    pub filtered: Vec<String>,
}

impl Options {
    /// Takes every row under the first for data.
    pub fn verbatim(self) -> Self {
        Self { sheet: None, skip_rows: Some(0), extra_rows: Some(Choice::Keep), ..self }
    }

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
        let choice = |text: &str| match text {
            "skip" => Some(Choice::Skip),
            "keep" => Some(Choice::Keep),
            _ => None,
        };
        let quoted = settings.filter.iter().flat_map(|filter| filter.split('\'').skip(1).step_by(2));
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
            extra_rows: checked(
                settings.extra_rows.as_deref(),
                choice,
                problem!("extra_rows", "extra_rows must be \"skip\" or \"keep\""),
                problems,
            ),
            filtered: quoted.map(str::to_owned).collect(),
        }
    }
}
