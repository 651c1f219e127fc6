//! The types that values have between two databases, and exact conversion among them.
//!
//! A connector turns its native values into Arrow arrays of a [`Type`] and back. No code knows a
//! pair of databases: [`convert`] is the one place that decides whether a value fits.

mod batch;
mod builder;
mod convert;
pub mod decimal;
mod fit;
pub mod spelling;
pub mod time;
mod value;

use arrow::datatypes::{DataType, TimeUnit};

pub use batch::{Batch, BatchBuilder, Fault, MOST_BYTES, MOST_ROWS, row_to_json};
pub use builder::Builder;
pub use convert::{Misfit, convert};
pub use fit::fit;
pub use value::{Value, Values};

/// What a column can hold, apart from any one database's name for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Bool,
    Int {
        min: i64,
        max: i64,
    },
    Float32,
    Float64,
    Decimal {
        precision: u16,
        scale: i16,
    },
    /// A decimal of any size.
    Numeric,
    /// Text of at most `max` characters, which `padded` fills up with spaces.
    Text {
        max: Option<u32>,
        padded: bool,
    },
    Bytes,
    Date,
    /// A time of day, with `digits` digits of a second.
    Time {
        digits: u8,
    },
    /// A date and time with `digits` digits of a second: an instant when `zoned`, else a clock reading.
    Timestamp {
        digits: u8,
        zoned: bool,
    },
    Uuid,
    /// A type that only its database understands, carried as lossless text.
    Other,
    /// No declared type, as SQLite allows. It is settled before any row is read.
    Any,
}

/// The most digits that Arrow's 128-bit decimal holds. Wider decimals travel as text.
const DECIMAL_DIGITS: u16 = 38;

impl Type {
    pub const INT16: Self = Self::Int { min: i16::MIN as i64, max: i16::MAX as i64 };
    pub const INT32: Self = Self::Int { min: i32::MIN as i64, max: i32::MAX as i64 };
    pub const INT64: Self = Self::Int { min: i64::MIN, max: i64::MAX };
    pub const TEXT: Self = Self::Text { max: None, padded: false };
    pub const INSTANT: Self = Self::Timestamp { digits: 6, zoned: true };

    /// How values of this type are held in memory.
    pub fn arrow(self) -> DataType {
        match self {
            Self::Bool => DataType::Boolean,
            Self::Int { .. } => DataType::Int64,
            Self::Float32 => DataType::Float32,
            Self::Float64 => DataType::Float64,
            Self::Decimal { precision, scale } if self.is_narrow_decimal() => {
                DataType::Decimal128(precision as u8, scale as i8)
            }
            Self::Bytes => DataType::Binary,
            Self::Date => DataType::Date32,
            Self::Time { .. } => DataType::Time64(TimeUnit::Nanosecond),
            // Arrow's nanosecond timestamps end in 2262, so finer ones are a wide count of nanoseconds.
            Self::Timestamp { digits: 7.., .. } => DataType::Decimal128(38, 0),
            Self::Timestamp { zoned, .. } => DataType::Timestamp(TimeUnit::Microsecond, zoned.then(|| "UTC".into())),
            _ => DataType::Utf8,
        }
    }

    /// Whether this is a decimal whose values are held as 128-bit integers.
    pub fn is_narrow_decimal(self) -> bool {
        matches!(self, Self::Decimal { precision, scale }
            if precision <= DECIMAL_DIGITS && scale >= 0 && scale as u16 <= precision)
    }

    pub fn is_number(self) -> bool {
        matches!(self, Self::Int { .. } | Self::Float32 | Self::Float64 | Self::Decimal { .. } | Self::Numeric)
    }

    /// Whether values of this type fall on a day.
    pub fn is_dated(self) -> bool {
        matches!(self, Self::Date | Self::Timestamp { .. })
    }

    pub fn is_text(self) -> bool {
        matches!(self, Self::Text { .. })
    }

    /// Whether any value of this type could fit `target`.
    pub fn can_become(self, target: Self) -> bool {
        match (self, target) {
            (Self::Text { .. } | Self::Other | Self::Any, _) | (_, Self::Any) => true,
            (Self::Bytes, _) => target == Self::Bytes,
            (_, Self::Text { .. } | Self::Other) | (Self::Time { .. }, Self::Time { .. }) => true,
            (Self::Bool, _) | (_, Self::Bool) if self.is_number() || target.is_number() => true,
            _ => self == target || self.is_number() && target.is_number() || self.is_dated() && target.is_dated(),
        }
    }

    /// The narrowest type of the same kind that holds every value of both, if they are of one kind.
    pub fn union(self, other: Self) -> Option<Self> {
        Some(match (self, other) {
            _ if self == other => self,
            (Self::Int { min, max }, Self::Int { min: low, max: high }) => {
                Self::Int { min: min.min(low), max: max.max(high) }
            }
            (Self::Float32 | Self::Float64, Self::Float32 | Self::Float64) => Self::Float64,
            (Self::Text { max: a, padded }, Self::Text { max: b, padded: also }) => {
                Self::Text { max: a.zip(b).map(|(a, b)| a.max(b)), padded: padded && also }
            }
            (Self::Time { digits: a }, Self::Time { digits: b }) => Self::Time { digits: a.max(b) },
            (Self::Date, Self::Timestamp { zoned: false, .. }) => other,
            (Self::Timestamp { zoned: false, .. }, Self::Date) => self,
            (Self::Timestamp { digits: a, zoned }, Self::Timestamp { digits: b, zoned: also }) if zoned == also => {
                Self::Timestamp { digits: a.max(b), zoned }
            }
            _ => match (self.digits()?, other.digits()?) {
                (Some((whole, scale)), Some((other_whole, other_scale))) => {
                    let scale = scale.max(other_scale);
                    Self::Decimal { precision: (whole.max(other_whole) + scale) as u16, scale }
                }
                _ => Self::Numeric,
            },
        })
    }

    /// For an exact number, its digits before and after the point, where they are bounded.
    fn digits(self) -> Option<Option<(i16, i16)>> {
        match self {
            Self::Int { max, .. } => Some(Some((max.max(1).ilog10() as i16 + 1, 0))),
            Self::Decimal { precision, scale } => Some(Some((precision as i16 - scale, scale))),
            Self::Numeric => Some(None),
            _ => None,
        }
    }

    /// Whether every value of `other` is also a value of this type.
    pub fn holds(self, other: Self) -> bool {
        self.union(other) == Some(self)
    }

    /// What a value of this type is called in a message.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Bool => "true or false",
            _ if self.is_number() => "a number",
            Self::Bytes => "bytes",
            Self::Date => "a date",
            Self::Time { .. } => "a time",
            Self::Timestamp { .. } => "a date and time",
            Self::Uuid => "a UUID",
            _ => "text",
        }
    }
}

/// What a table puts in a column that an insert leaves out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Fill {
    #[default]
    Null,
    Default,
    /// A number from a sequence.
    Identity,
    /// The result of an expression. The column cannot be written.
    Computed,
}

/// A database's own limits on the values of a column, past those of its [`Type`].
pub type Check = fn(&Column, Value<'_>) -> Result<(), Misfit>;

/// The nearest value that a column can store, where its steps are not the powers of ten that its [`Type`] says.
pub type Round = for<'a> fn(Value<'a>) -> Value<'a>;

/// A column of a table, a query or a file.
#[derive(Clone, Debug)]
pub struct Column {
    pub name: String,
    pub ty: Type,
    /// The type as its database writes it.
    pub native: String,
    /// The type without its length or precision, where a connector needs that.
    pub base: String,
    /// Whether another database of the same engine knows the native type too.
    pub portable: bool,
    pub nullable: bool,
    pub fill: Fill,
    /// Whether the database takes some different values as equal, as a collation that ignores case does.
    pub loose: bool,
    /// The clause that gives another column the same looseness, such as ` collate nocase`, or nothing.
    pub collation: String,
    /// Whether one value can be stored in several ways, as SQLite's timestamps can.
    pub respelled: bool,
    /// Whether a time is a length of time, which may be negative or pass 24 hours.
    pub is_span: bool,
    pub refuses_nul: bool,
    pub check: Option<Check>,
    pub round: Option<Round>,
}

impl Column {
    /// A nullable column with no limits but its type's.
    pub fn new(name: &str, ty: Type, native: &str) -> Self {
        Self {
            name: name.to_owned(),
            ty,
            native: native.to_owned(),
            base: String::new(),
            portable: false,
            nullable: true,
            fill: Fill::Null,
            loose: false,
            collation: String::new(),
            respelled: false,
            is_span: false,
            refuses_nul: false,
            check: None,
            round: None,
        }
    }

    /// A column that belongs to no database, such as an expression's result.
    pub fn of(name: &str, ty: Type) -> Self {
        Self::new(name, ty, ty.noun())
    }

    #[must_use]
    pub fn named(&self, name: &str) -> Self {
        Self { name: name.to_owned(), ..self.clone() }
    }
}

/// The position of the column that `typed` means.
pub fn find_column(columns: &[Column], typed: &str) -> Option<usize> {
    crate::names::find(typed, column_names(columns))
}

pub fn column_names(columns: &[Column]) -> impl Iterator<Item = &str> {
    columns.iter().map(|column| column.name.as_str())
}
