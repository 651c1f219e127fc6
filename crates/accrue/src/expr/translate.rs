//! Expressions in a database's own SQL, so that rows can be mapped without leaving it.
//!
//! Only what every engine computes exactly as DataFusion does is translated. `upper`, for one,
//! depends on a database's locale.

use datafusion_common::ScalarValue;
use datafusion_expr::{BinaryExpr, Case, Expr, Operator};

use super::{Clock, Expression};
use crate::connectors::Operand;
use crate::source::{Source, SqlSource};
use crate::types::{Column, Type, find_column};

impl Expression {
    /// The expression in the source's SQL, if that is sure to give the same values.
    pub fn to_sql(&self, source: &SqlSource, clock: &Clock) -> Option<String> {
        match self {
            Self::Column(column) => Some(source.operand(*column).sql),
            Self::Formula(formula) => Translator { source, clock }.translate(&formula.logical).map(|(sql, _)| sql),
            Self::Null => Some("null".to_owned()),
        }
    }
}

struct Translator<'a> {
    source: &'a SqlSource,
    clock: &'a Clock,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Text,
    Integer,
    Decimal,
    Truth,
}

impl Translator<'_> {
    fn column(&self, expr: &Expr) -> Option<Operand<'_>> {
        let Expr::Column(column) = expr else { return None };
        Some(self.source.operand(find_column(&self.source.shape().columns, &column.name)?))
    }

    /// Translations of expressions that are all of one kind.
    fn alike<'e>(&self, exprs: impl IntoIterator<Item = &'e Expr>) -> Option<(Vec<String>, Kind)> {
        let (sql, kinds): (Vec<String>, Vec<Kind>) =
            exprs.into_iter().map(|expr| self.translate(expr)).collect::<Option<_>>()?;
        let kind = *kinds.first()?;
        let is_exact = kind != Kind::Decimal || self.source.dialect().has_exact_arithmetic();
        (is_exact && kinds.iter().all(|other| *other == kind)).then_some((sql, kind))
    }

    fn translate(&self, expr: &Expr) -> Option<(String, Kind)> {
        let dialect = self.source.dialect();
        // Where all text is loose, none is compared, and so any may be used.
        let compares_text = dialect.fitting_drops_collation() || !dialect.column("", Type::TEXT).loose;
        Some(match expr {
            Expr::Column(_) => {
                let is_exact = |column: &Column| {
                    !column.respelled && (!column.loose || dialect.fitting_drops_collation() || !compares_text)
                };
                let operand = self.column(expr).filter(|operand| is_exact(operand.column))?;
                let as_type = |ty| dialect.fitted(&operand, &dialect.column("", ty)).map(|fitted| fitted.value);
                match operand.column.ty {
                    Type::Text { padded: false, .. } => (as_type(Type::TEXT)?, Kind::Text),
                    Type::Int { .. } => (as_type(Type::INT64)?, Kind::Integer),
                    Type::Decimal { .. } | Type::Numeric if operand.column.base != "money" => {
                        (operand.sql, Kind::Decimal)
                    }
                    _ => return None,
                }
            }
            Expr::Literal(ScalarValue::Utf8(Some(text)), _) if !text.contains('\0') => (dialect.text(text), Kind::Text),
            Expr::Literal(ScalarValue::Int64(Some(number)), _) => (format!("({number})"), Kind::Integer),
            Expr::Literal(number @ ScalarValue::Decimal128(Some(digits), _, scale @ 0..), _)
                if !number.is_null() && !dialect.keeps_dates_as_text() =>
            {
                (format!("({})", crate::types::Value::Decimal(*digits, *scale as u8)), Kind::Decimal)
            }
            Expr::IsNull(inner) => (format!("({} is null)", self.translate(inner)?.0), Kind::Truth),
            Expr::IsNotNull(inner) => (format!("({} is not null)", self.translate(inner)?.0), Kind::Truth),
            Expr::BinaryExpr(BinaryExpr { left, op, right }) => {
                let ((left, a), (right, b)) = (self.translate(left)?, self.translate(right)?);
                let is_exact = dialect.has_exact_arithmetic() || [a, b] == [Kind::Integer; 2];
                let are_numbers = [a, b].iter().all(|kind| matches!(kind, Kind::Integer | Kind::Decimal));
                let kind = match op {
                    Operator::Plus | Operator::Minus | Operator::Multiply if are_numbers && is_exact => {
                        if a == b {
                            a
                        } else {
                            Kind::Decimal
                        }
                    }
                    Operator::Lt | Operator::LtEq | Operator::Gt | Operator::GtEq if are_numbers => Kind::Truth,
                    Operator::Eq | Operator::NotEq if are_numbers || a == b && a == Kind::Text && compares_text => {
                        Kind::Truth
                    }
                    Operator::And | Operator::Or => Kind::Truth,
                    _ => return None,
                };
                (format!("({left} {op} {right})"), kind)
            }
            Expr::Case(Case { expr: None, when_then_expr: arms, else_expr }) => {
                let (tests, _) = self.alike(arms.iter().map(|(test, _)| &**test))?;
                let (results, kind) =
                    self.alike(arms.iter().map(|(_, result)| &**result).chain(else_expr.as_deref()))?;
                let arms: String =
                    tests.iter().zip(&results).map(|(test, result)| format!("when {test} then {result} ")).collect();
                (format!("case {arms}else {} end", results.get(tests.len()).map_or("null", String::as_str)), kind)
            }
            Expr::ScalarFunction(call) => match (call.name(), &call.args[..]) {
                (part @ ("year" | "month" | "day"), [date]) => {
                    let date = self.column(date).filter(|date| date.column.ty.is_dated())?;
                    let date = Operand { sql: dialect.fitted(&date, date.column)?.value, ..date };
                    (dialect.date_part(part, &dialect.day(&date, self.clock.zone_name()))?, Kind::Integer)
                }
                (name @ "coalesce", args) => {
                    self.alike(args).map(|(args, kind)| (format!("{name}({})", args.join(", ")), kind))?
                }
                // Engines disagree on what a NULL separator does.
                ("concat_ws", [separator, ..]) if !matches!(separator, Expr::Literal(..)) => return None,
                (name @ ("concat" | "concat_ws"), args) => {
                    let (args, _) = self.alike(args).filter(|(_, kind)| *kind == Kind::Text)?;
                    let args = args.join(", ");
                    (if name == "concat" { dialect.concat(&args) } else { format!("{name}({args})") }, Kind::Text)
                }
                _ => return None,
            },
            _ => return None,
        })
    }
}
