//! Translates what is done to dates and timestamps.

use datafusion_expr::Expr;

use super::{Kind, Term, Translator};
use crate::connectors::{Function, Operand};
use crate::types::time::YEARS_1_TO_9999;
use crate::types::{Type, Value, time};

impl Translator<'_> {
    /// The day of a date, a timestamp or an ISO date in text, as [`Dialect::day`](crate::connectors::Dialect::day) gives it.
    fn day(&self, expr: &Expr) -> Option<String> {
        let day = |sql: String, column: &_| self.dialect.day(&Operand { sql, column }, self.clock.zone_name());
        if let Some(own) = self.operand(expr).filter(|own| own.column.ty.is_dated()) {
            let fitted = self.dialect.fitted(&own, own.column)?;
            fitted.misfit.into_iter().for_each(|misfit| self.doubt(misfit));
            return Some(day(self.call(Function::Finite, &[&fitted.value])?, own.column));
        }
        let term = self.value(expr)?;
        let (sql, ty) = match term.kind {
            Kind::Text => {
                let iso = self.dialect.text("^[1-9][0-9]{3}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])$");
                let is_iso = self.call(Function::Matches, &[&term.sql, &iso])?;
                self.doubt(format!("not {is_iso}"));
                (
                    format!("case when {is_iso} then {} end", self.call(Function::Parse, &[&term.sql, "date"])?),
                    Type::Date,
                )
            }
            Kind::Date => (term.sql, Type::Date),
            Kind::Clock | Kind::Instant => (term.sql, Type::Timestamp { digits: 6, zoned: term.kind == Kind::Instant }),
            _ => return None,
        };
        Some(day(sql, &self.dialect.column("", ty)))
    }

    pub(super) fn as_date(&self, expr: &Expr) -> Option<Term> {
        Kind::Date.sql(self.call(Function::Date, &[&self.day(expr)?])?)
    }

    /// Engines spell the years before 1 and after 9999 in their own ways.
    pub(super) fn doubt_far_dates(&self, date: &str) {
        let column = self.dialect.column("", Type::Date);
        let [first, last] = [YEARS_1_TO_9999.start(), YEARS_1_TO_9999.end()]
            .map(|days| self.dialect.literal(Value::Date(*days), &column));
        self.doubt(format!("{date} not between {first} and {last}"));
    }

    /// A value that is compared with `other`. Beside a date, constant text is a date.
    pub(super) fn compared_with(&self, expr: &Expr, other: &Expr) -> Option<Term> {
        let Some(ty @ (Type::Date | Type::Timestamp { zoned: false, .. })) = self.ty(other) else {
            return self.value(expr);
        };
        let as_time =
            |value: Value<'_>, _| match (if let Value::Text(text) = value { time::parse(text)? } else { value }, ty) {
                (date @ Value::Date(_), Type::Date) => self.literal(date, ty),
                (Value::Date(days), _) => self.literal(Value::Timestamp(time::Moment::from_days(days)?), ty),
                (clock @ Value::Timestamp(at), Type::Timestamp { .. }) if at.nanos == 0 => self.literal(clock, ty),
                _ => None,
            };
        self.constant(expr, as_time).or_else(|| self.value(expr))
    }

    pub(super) fn of_time(&self, name: &str, args: &[Expr]) -> Option<Term> {
        match args {
            [time] => Kind::Integer.sql(self.dialect.date_part(name, &self.day(time)?)?),
            [unit, time] if matches!(self.ty(time)?, Type::Date | Type::Timestamp { zoned: false, .. }) => {
                let unit = self.constant(unit, |unit, _| Some(unit.to_string().to_lowercase()))?;
                let unit = ["year", "month", "day"].contains(&unit.as_str()).then(|| self.dialect.text(&unit))?;
                Kind::Clock.sql(self.call(Function::StartOf, &[&self.as_date(time)?.sql, &unit])?)
            }
            _ => None,
        }
    }
}
