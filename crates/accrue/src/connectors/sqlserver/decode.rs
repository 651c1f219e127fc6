//! The driver's values to ours.

use std::borrow::Cow;

use mssql_tds::datatypes::column_values::{
    SqlDate, SqlDateTime, SqlDateTime2, SqlDateTimeOffset, SqlMoney, SqlSmallDateTime, SqlSmallMoney, SqlTime, SqlXml,
};
use mssql_tds::datatypes::decoder::DecimalParts;
use mssql_tds::datatypes::row_writer::RowWriter;
use mssql_tds::datatypes::sql_json::SqlJson;
use mssql_tds::datatypes::sql_string::EncodingType;
use mssql_tds::datatypes::sql_vector::SqlVector;

use super::clock::{DAYS_BEFORE_1970, DAYS_FROM_1900, displayed, moment};
use crate::types::time::Moment;
use crate::types::{BatchBuilder, Column, Misfit, Type, Value};

/// Turns what the driver reads into rows of some columns.
pub struct Decoder {
    pub rows: BatchBuilder,
    pub is_full: bool,
    types: Vec<Type>,
    /// The length of the text and bytes in the row so far.
    bytes: usize,
}

impl Decoder {
    pub fn new(columns: &[Column]) -> Self {
        let types: Vec<Type> = columns.iter().map(|column| column.ty).collect();
        Self { rows: BatchBuilder::new(types.iter().copied()), is_full: false, types, bytes: 0 }
    }

    fn unreadable(&mut self, column: usize, reason: &str) {
        self.rows.fault(column, None, Misfit::Failed(reason.to_owned()));
    }
}

/// Despite its name, the driver's field counts steps of 100 ns.
fn nanos(time: &SqlTime) -> i64 {
    time.time_nanoseconds as i64 * 100
}

fn datetime2(value: &SqlDateTime2) -> Moment {
    moment(value.days as i32 - DAYS_BEFORE_1970, nanos(&value.time))
}

impl RowWriter for Decoder {
    fn write_null(&mut self, column: usize) {
        self.rows.push(column, Value::Null);
    }

    fn write_bool(&mut self, column: usize, value: bool) {
        self.rows.convert(column, Value::Bool(value));
    }

    fn write_u8(&mut self, column: usize, value: u8) {
        self.write_i64(column, value.into());
    }

    fn write_i16(&mut self, column: usize, value: i16) {
        self.write_i64(column, value.into());
    }

    fn write_i32(&mut self, column: usize, value: i32) {
        self.write_i64(column, value.into());
    }

    fn write_i64(&mut self, column: usize, value: i64) {
        self.rows.convert(column, Value::Int(value));
    }

    fn write_f32(&mut self, column: usize, value: f32) {
        self.rows.convert(column, Value::Float32(value));
    }

    fn write_f64(&mut self, column: usize, value: f64) {
        self.rows.convert(column, Value::Float64(value));
    }

    fn write_string(&mut self, column: usize, bytes: Cow<'_, [u8]>, encoding: EncodingType) {
        self.bytes += bytes.len();
        match encoding.resolved_encoding().map(|encoding| encoding.decode_without_bom_handling(&bytes)) {
            Some((text, false)) => self.rows.convert(column, Value::Text(&text)),
            _ => self.unreadable(column, "the text is not valid in its encoding"),
        }
    }

    fn write_bytes(&mut self, column: usize, bytes: Cow<'_, [u8]>) {
        self.bytes += bytes.len();
        match (self.types[column], <[u8; 8]>::try_from(&*bytes)) {
            // A rowversion that serves as a cursor, and bytes in a sql_variant.
            (Type::INT64, Ok(version)) => self.write_i64(column, i64::from_be_bytes(version)),
            (Type::TEXT, _) => self.rows.push(column, Value::Text(&format!("0x{}", hex::encode_upper(bytes)))),
            _ => self.rows.convert(column, Value::Bytes(&bytes)),
        }
    }

    fn write_decimal(&mut self, column: usize, value: DecimalParts) {
        let size = value.magnitude() as i128;
        self.rows.convert(column, Value::Decimal(if value.is_positive { size } else { -size }, value.scale));
    }

    fn write_numeric(&mut self, column: usize, value: DecimalParts) {
        self.write_decimal(column, value);
    }

    fn write_money(&mut self, column: usize, value: SqlMoney) {
        let units = i64::from(value.msb_part) << 32 | i64::from(value.lsb_part as u32);
        self.rows.convert(column, Value::Decimal(units.into(), 4));
    }

    fn write_smallmoney(&mut self, column: usize, value: SqlSmallMoney) {
        self.rows.convert(column, Value::Decimal(value.int_val.into(), 4));
    }

    fn write_date(&mut self, column: usize, value: SqlDate) {
        self.rows.convert(column, Value::Date(value.get_days() as i32 - DAYS_BEFORE_1970));
    }

    fn write_time(&mut self, column: usize, value: SqlTime) {
        self.rows.convert(column, Value::Time(nanos(&value)));
    }

    fn write_datetime(&mut self, column: usize, value: SqlDateTime) {
        let at = moment(value.days.saturating_sub(DAYS_FROM_1900), displayed(value.time.into()) as i64);
        self.rows.convert(column, Value::Timestamp(at));
    }

    fn write_smalldatetime(&mut self, column: usize, value: SqlSmallDateTime) {
        let at = moment(i32::from(value.days) - DAYS_FROM_1900, i64::from(value.time) * 60_000_000_000);
        self.rows.convert(column, Value::Timestamp(at));
    }

    fn write_datetime2(&mut self, column: usize, value: SqlDateTime2) {
        self.rows.convert(column, Value::Timestamp(datetime2(&value)));
    }

    /// The date and time are sent in UTC.
    fn write_datetimeoffset(&mut self, column: usize, value: SqlDateTimeOffset) {
        self.rows.convert(column, Value::Instant(datetime2(&value.datetime2)));
    }

    fn write_uuid(&mut self, column: usize, value: uuid::Uuid) {
        self.rows.convert(column, Value::Text(value.hyphenated().encode_lower(&mut [0; 36])));
    }

    fn write_xml(&mut self, column: usize, _: SqlXml) {
        self.unreadable(column, CHANGED);
    }

    fn write_json(&mut self, column: usize, _: SqlJson) {
        self.unreadable(column, CHANGED);
    }

    fn write_vector(&mut self, column: usize, _: SqlVector) {
        self.unreadable(column, CHANGED);
    }

    fn end_row(&mut self) {
        self.is_full = self.rows.end_row(std::mem::take(&mut self.bytes));
    }
}

/// The types that get this are selected as text.
const CHANGED: &str = "the column changed its type while it was being read";
