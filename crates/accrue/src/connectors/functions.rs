//! The operations into which mappings are translated, and how standard SQL spells them.

/// An operation on `{0}`, and on `{1}` and `{2}` where it has more arguments. An engine that has
/// none with exactly this meaning gives no [`Spelling`] for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Function {
    /// Right for the characters that the pattern `{1}`, a negated class, does not match.
    Upper,
    Lower,
    /// Without the spaces, and nothing else, at both ends or at one.
    Trim,
    TrimStart,
    TrimEnd,
    /// Counted in code points, as the next is. That takes `{2}` of them from the `{1}`th.
    Length,
    Substring,
    Replace,
    /// With spaces added up to `{1}` characters.
    Pad,
    /// Minding case. The pattern has no backslash or bracket.
    Like,
    /// Whether the regular expression `{1}` matches.
    Matches,
    /// The text of an integer, a decimal or a date.
    Text,
    /// Text in its plainest spelling as a value of the type `{1}`, or as a 64-bit integer.
    Parse,
    ParseInteger,
    /// The result of arithmetic on integers, which must not have become a float.
    Integer,
    /// A decimal, date or timestamp that is neither NaN nor infinite.
    Finite,
    /// Arithmetic on doubles is IEEE's.
    Float,
    /// Of two integers, or of two decimals, cut toward zero.
    Quotient,
    DecimalQuotient,
    Remainder,
    /// A decimal with `{1}` places. Halves go away from zero.
    Round,
    /// A time or timestamp as the coarser type `{1}`. Halves go up.
    RoundTime,
    /// What [`Dialect::day`](super::Dialect::day) gives, as a date.
    Date,
    /// The timestamp at which a date's `{1}` starts: its `'year'`, `'month'` or `'day'`.
    StartOf,
}

/// A function in one engine's SQL.
#[derive(Clone, Copy)]
pub struct Spelling {
    pub value: &'static str,
    /// Holds for the arguments of which the engine's result cannot be trusted.
    pub doubt: Option<&'static str>,
}

impl Spelling {
    pub const fn of(value: &'static str) -> Option<Self> {
        Some(Self { value, doubt: None })
    }

    pub const fn unless(value: &'static str, doubt: &'static str) -> Option<Self> {
        Some(Self { value, doubt: Some(doubt) })
    }
}

impl Function {
    pub fn standard(self) -> Option<Spelling> {
        Spelling::of(match self {
            Self::Trim => "trim(both ' ' from {0})",
            Self::TrimStart => "trim(leading ' ' from {0})",
            Self::TrimEnd => "trim(trailing ' ' from {0})",
            Self::Length => "length({0})",
            Self::Substring => "substr({0}, {1}, {2})",
            Self::Replace => "replace({0}, {1}, {2})",
            Self::Pad => "rpad({0}, {1}, ' ')",
            Self::Like => "({0} like {1})",
            Self::Text => "cast({0} as varchar)",
            Self::Parse => "cast({0} as {1})",
            Self::ParseInteger => "cast({0} as bigint)",
            Self::Integer | Self::Finite | Self::Float => "{0}",
            Self::Quotient => "({0} / {1})",
            Self::Remainder => "({0} % {1})",
            Self::Round => "round({0}, {1})",
            Self::Date => "cast({0} as date)",
            Self::StartOf => "date_trunc({1}, cast({0} as timestamp(6)))",
            Self::Upper | Self::Lower | Self::Matches | Self::DecimalQuotient | Self::RoundTime => return None,
        })
    }
}

/// `template` with its arguments. Braces inside an argument stay as they are.
pub fn fill(template: &str, arguments: &[&str]) -> String {
    let mut pieces = template.split('{');
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |sql, piece| sql + arguments[usize::from(piece.as_bytes()[0] - b'0')] + &piece[2..])
}
