//! Translates arithmetic, and casts to numbers.

use datafusion_expr::{Expr, Operator};

use super::{Kind, Term, Translator};
use crate::connectors::Function;
use crate::types::{Type, Value, convert};

impl Translator<'_> {
    fn number(&self, expr: &Expr) -> Option<Term> {
        let is_exact = |term: &Term| term.kind == Kind::Integer || self.dialect.has_exact_arithmetic();
        self.value(expr).filter(|term| term.kind.is_exact_number() && is_exact(term))
    }

    /// A double, or a constant or an integer as one.
    fn float(&self, expr: &Expr) -> Option<String> {
        let as_float = |value: Value<'_>, ty: Type| {
            let scratch = &mut String::new();
            let float = convert(value, Type::Float64, false, scratch).ok().filter(|_| ty.is_number())?;
            self.literal(float, Type::Float64)
        };
        let term = self.constant(expr, as_float).or_else(|| self.value(expr))?;
        match term.kind {
            Kind::Float => Some(term.sql),
            Kind::Integer => {
                Some(format!("({} * {})", term.sql, self.literal(Value::Float64(1.0), Type::Float64)?.sql))
            }
            _ => None,
        }
    }

    fn result(&self, kind: Kind, sql: &str) -> Option<Term> {
        kind.sql(match kind {
            Kind::Integer => self.call(Function::Integer, &[sql])?,
            Kind::Float => self.call(Function::Float, &[sql])?,
            _ => sql.to_owned(),
        })
    }

    pub(super) fn arithmetic(&self, whole: &Expr, left: &Expr, operator: Operator, right: &Expr) -> Option<Term> {
        let is_division = matches!(operator, Operator::Divide | Operator::Modulo);
        if !is_division && !matches!(operator, Operator::Plus | Operator::Minus | Operator::Multiply) {
            return None;
        }
        let ty = self.ty(whole)?;
        let (left, right, kind) = if ty == Type::Float64 {
            (self.float(left)?, self.float(right)?, Kind::Float)
        } else {
            let (left, right) = (self.number(left)?, self.number(right)?);
            (left.sql, right.sql, left.kind.with(right.kind)?)
        };
        if is_division {
            self.doubt(format!("{right} = 0"));
        }
        let sql = match (operator, kind, ty) {
            (Operator::Divide, Kind::Integer, _) => self.call(Function::Quotient, &[&left, &right])?,
            (Operator::Modulo, Kind::Integer, _) => self.call(Function::Remainder, &[&left, &right])?,
            // The quotient is cut at a number of places, where engines round at others.
            (Operator::Divide, Kind::Decimal, Type::Decimal { scale: scale @ ..=18, .. }) => {
                let scaled = format!("({left} * {})", 10i64.pow(scale as u32));
                let unit = Value::Decimal(1, scale as u8);
                format!("({} * {unit})", self.call(Function::DecimalQuotient, &[&scaled, &right])?)
            }
            (Operator::Divide, Kind::Decimal, _) | (Operator::Modulo, ..) => return None,
            _ => format!("({left} {operator} {right})"),
        };
        self.result(kind, &sql)
    }

    pub(super) fn negated(&self, expr: &Expr) -> Option<Term> {
        let Term { sql, kind } = self.number(expr)?;
        self.result(kind, &format!("(0 - {sql})"))
    }

    pub(super) fn of_number(&self, name: &str, args: &[Expr]) -> Option<Term> {
        let Term { sql, kind } = self.number(args.first()?)?;
        let places = |value: Value<'_>, _| matches!(value, Value::Int(0..=18)).then(|| value.to_string());
        kind.sql(match (name, kind, &args[1..]) {
            ("abs", ..) => format!("abs({sql})"),
            (_, Kind::Decimal, []) => self.call(Function::Round, &[&sql, "0"])?,
            (_, Kind::Decimal, [given]) => self.call(Function::Round, &[&sql, &self.constant(given, places)?])?,
            _ => return None,
        })
    }

    /// A cast. One that `is_lenient` gives NULL for what is no such number.
    pub(super) fn as_number(&self, expr: &Expr, to: Type, is_lenient: bool) -> Option<Term> {
        if to == Type::Float64 {
            return self.result(Kind::Float, &self.float(expr)?);
        }
        let (kind, most, places) = match to {
            // Smaller integers share one type here, which does not say their range.
            Type::Int { max, .. } if to != Type::INT16 => (Kind::Integer, max.to_string(), 0),
            Type::Decimal { precision, scale } if !self.dialect.column("", to).respelled => {
                (Kind::Decimal, Value::Decimal(10i128.pow(precision.into()) - 1, scale as u8).to_string(), scale)
            }
            _ => return None,
        };
        let term = self.value(expr)?;
        let sql = match term.kind {
            Kind::Text => return kind.sql(self.parsed(&term.sql, to, &most, is_lenient)?),
            Kind::Integer => term.sql,
            Kind::Decimal if kind == Kind::Decimal => self.call(Function::Round, &[&term.sql, &places.to_string()])?,
            _ => return None,
        };
        self.doubt(format!("{sql} not between -{most} and {most}"));
        kind.sql(sql)
    }

    /// Text as a number with fewer digits than `most`. Engines agree only on the plainest spelling.
    fn parsed(&self, text: &str, to: Type, most: &str, is_lenient: bool) -> Option<String> {
        let plain = match most.split_once('.') {
            Some(("0", _)) => return None,
            Some((whole, places)) => format!("^-?[0-9]{{1,{}}}([.][0-9]{{1,{}}})?$", whole.len(), places.len()),
            None => format!("^-?[0-9]{{1,{}}}$", (most.len() - 1).max(1)),
        };
        let matches = |pattern: &str| self.call(Function::Matches, &[text, &self.dialect.text(pattern)]);
        let is_plain = matches(&plain)?;
        let may_be_number = if is_lenient { matches("[0-9.]")? } else { "1 = 1".to_owned() };
        // In some engines `$` also matches before a last line break.
        self.doubt(format!("not {is_plain} and {may_be_number} or {}", matches("[0-9][^-0-9.]")?));
        let function = if to.is_narrow_decimal() { Function::Parse } else { Function::ParseInteger };
        Some(format!(
            "case when {is_plain} then {} end",
            self.call(function, &[text, &self.dialect.column("", to).native])?
        ))
    }
}
