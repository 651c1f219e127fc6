//! Expressions in a database's own SQL, so that rows can be mapped without leaving it.
//!
//! A translation must give what DataFusion gives. Where an engine may differ for some values, as
//! `upper` does for rare letters, the translation comes with a doubt: a condition that holds for them.

mod numbers;
mod text;
mod times;

use std::cell::RefCell;

use datafusion_common::tree_node::TreeNode;
use datafusion_expr::expr::{InList, ScalarFunction};
use datafusion_expr::{Between, BinaryExpr, Case, Cast, Expr, ExprSchemable, Operator, TryCast, Volatility};

use super::{Clock, Expression, Formula, plan, type_of};
use crate::connectors::{Dialect, Fitted, Function, Operand, any_of, fill};
use crate::source::{Source, SqlSource};
use crate::types::{Type, Value, find_column};

/// Some spellings repeat an argument, so nesting them could double the text each time.
const LONGEST: usize = 100_000;

impl Expression {
    /// The expression in the source's SQL, if the engine has the means to give the same values.
    pub fn to_sql(&self, source: &SqlSource, clock: &Clock) -> Option<Fitted> {
        let formula = match self {
            Self::Column(column) => return Some(Fitted { value: source.operand(*column).sql, misfit: None }),
            Self::Null => return Some(Fitted { value: "null".to_owned(), misfit: None }),
            Self::Formula(formula) => formula,
        };
        let translator = Translator { source, dialect: source.dialect(), clock, formula, doubts: RefCell::default() };
        let value = translator.value(&formula.logical)?.sql;
        let doubts = translator.doubts.into_inner();
        Some(Fitted { value, misfit: (!doubts.is_empty()).then(|| any_of(doubts)) })
    }
}

struct Translator<'a> {
    source: &'a SqlSource,
    dialect: &'static dyn Dialect,
    clock: &'a Clock,
    formula: &'a Formula,
    doubts: RefCell<Vec<String>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Null,
    /// A condition. Not every engine can use one as a value, or a boolean as a condition.
    Truth,
    Bool,
    Text,
    Integer,
    Decimal,
    Float,
    Date,
    Clock,
    Instant,
}

impl Kind {
    fn of(ty: Type) -> Option<Self> {
        Some(match ty {
            Type::Bool => Self::Bool,
            Type::Text { .. } => Self::Text,
            Type::Int { .. } => Self::Integer,
            Type::Decimal { .. } | Type::Numeric => Self::Decimal,
            Type::Float64 => Self::Float,
            Type::Date => Self::Date,
            Type::Timestamp { zoned: false, .. } => Self::Clock,
            Type::Timestamp { zoned: true, .. } => Self::Instant,
            _ => return None,
        })
    }

    fn is_exact_number(self) -> bool {
        matches!(self, Self::Integer | Self::Decimal)
    }

    /// The kind that values of both take together.
    fn with(self, other: Self) -> Option<Self> {
        match (self, other) {
            (Self::Null, kind) | (kind, Self::Null) => Some(kind),
            _ if self == other => Some(self),
            _ => (self.is_exact_number() && other.is_exact_number()).then_some(Self::Decimal),
        }
    }

    fn sql(self, sql: String) -> Option<Term> {
        (sql.len() <= LONGEST).then_some(Term { sql, kind: self })
    }
}

#[derive(Clone)]
struct Term {
    sql: String,
    kind: Kind,
}

impl Translator<'_> {
    fn doubt(&self, condition: String) {
        let mut doubts = self.doubts.borrow_mut();
        if !doubts.contains(&condition) {
            doubts.push(condition);
        }
    }

    fn call(&self, function: Function, arguments: &[&str]) -> Option<String> {
        let spelling = self.dialect.spelling(function)?;
        spelling.doubt.into_iter().for_each(|doubt| self.doubt(fill(doubt, arguments)));
        Some(fill(spelling.value, arguments))
    }

    /// An operand as a value of the engine's own column for `ty`, which holds it unless it is no real date.
    fn fitted(&self, operand: &Operand<'_>, ty: Type) -> Option<String> {
        let Fitted { value, misfit } = self.dialect.fitted(operand, &self.dialect.column("", ty))?;
        misfit.filter(|_| ty.is_dated()).into_iter().for_each(|misfit| self.doubt(misfit));
        Some(value)
    }

    fn operand(&self, expr: &Expr) -> Option<Operand<'_>> {
        let Expr::Column(column) = expr else { return None };
        Some(self.source.operand(find_column(&self.source.shape().columns, &column.name)?))
    }

    /// The type that DataFusion gives an expression.
    fn ty(&self, expr: &Expr) -> Option<Type> {
        type_of(&expr.get_type(&self.formula.source).ok()?)
    }

    /// Hands over the value of an expression that reads no column. `now()` is one, and `random()` is not.
    fn constant<T>(&self, expr: &Expr, take: impl FnOnce(Value<'_>, Type) -> Option<T>) -> Option<T> {
        let varies = |expr: &Expr| match expr {
            Expr::ScalarFunction(call) => Ok(call.func.signature().volatility == Volatility::Volatile),
            other => Ok(matches!(other, Expr::Column(_))),
        };
        let result = (!expr.exists(varies).ok()?).then(|| plan::evaluate_constant(expr, self.clock))??;
        take(result.column(0).get(0), result.types[0])
    }

    fn literal(&self, value: Value<'_>, ty: Type) -> Option<Term> {
        let (kind, column) = (Kind::of(ty)?, self.dialect.column("", ty));
        match value {
            Value::Null => Kind::Null.sql("null".to_owned()),
            Value::Text(text) if text.contains('\0') && column.refuses_nul => None,
            Value::Text(text) => self.plain_text(self.dialect.text(text)),
            Value::Int(_) => kind.sql(format!("({value})")),
            Value::Decimal(..) if !column.respelled => kind.sql(format!("({value})")),
            _ if column.check.is_some_and(|check| check(&column, value).is_err()) || kind == Kind::Decimal => None,
            _ => kind.sql(self.dialect.literal(value, &column)),
        }
    }

    fn column(&self, operand: &Operand<'_>) -> Option<Term> {
        let (column, kind) = (operand.column, Kind::of(operand.column.ty)?);
        match column.ty {
            _ if column.respelled => None,
            Type::Text { .. } => self.text_column(operand),
            Type::Int { .. } => kind.sql(self.fitted(operand, Type::INT64)?),
            Type::Timestamp { digits: 7.., .. } => None,
            // Such as money, which has an arithmetic of its own.
            ty if self.dialect.fitted(operand, &self.dialect.column("", ty)).is_none() => None,
            Type::Bool | Type::Float64 => kind.sql(operand.sql.clone()),
            Type::Numeric => kind.sql(self.call(Function::Finite, &[&operand.sql])?),
            ty => kind.sql(self.call(Function::Finite, &[&self.fitted(operand, ty)?])?),
        }
    }

    /// A translation that can be used as a value.
    fn value(&self, expr: &Expr) -> Option<Term> {
        let term = self.translate(expr)?;
        if term.kind != Kind::Truth {
            return Some(term);
        }
        let [yes, no] = [true, false].map(|truth| self.boolean(truth));
        Kind::Bool.sql(format!("case when {0} then {yes} when not {0} then {no} end", term.sql))
    }

    fn boolean(&self, truth: bool) -> String {
        self.dialect.literal(Value::Bool(truth), &self.dialect.column("", Type::Bool))
    }

    /// A translation that can be used as a condition.
    fn condition(&self, expr: &Expr) -> Option<String> {
        match self.translate(expr)? {
            Term { sql, kind: Kind::Truth } => Some(sql),
            Term { sql, kind: Kind::Bool } => Some(format!("({sql} = {})", self.boolean(true))),
            _ => None,
        }
    }

    /// Translations of values that go together, with the kind that they take.
    fn alike<'e>(&self, exprs: impl IntoIterator<Item = &'e Expr>) -> Option<(Vec<String>, Kind)> {
        let terms: Vec<Term> = exprs.into_iter().map(|expr| self.value(expr)).collect::<Option<_>>()?;
        let kind = terms.iter().try_fold(Kind::Null, |kind, term| kind.with(term.kind))?;
        let is_exact = kind != Kind::Decimal || self.dialect.has_exact_arithmetic();
        is_exact.then(|| (terms.into_iter().map(|term| term.sql).collect(), kind))
    }

    fn compare(&self, left: &Expr, operator: Operator, right: &Expr) -> Option<String> {
        let is_equality = matches!(operator, Operator::Eq | Operator::NotEq);
        let (left, right) = (self.value(left)?, self.compared_with(right, left)?);
        let is_alike = match left.kind.with(right.kind)? {
            Kind::Text => is_equality && self.compares_text(),
            Kind::Bool => is_equality,
            // Engines disagree on where NaN stands.
            Kind::Float => false,
            _ => true,
        };
        is_alike.then(|| format!("({} {operator} {})", left.sql, right.sql))
    }

    fn case(&self, Case { expr: subject, when_then_expr: arms, else_expr }: &Case) -> Option<Term> {
        let (results, kind) = self.alike(arms.iter().map(|(_, result)| &**result).chain(else_expr.as_deref()))?;
        let mut sql = "case".to_owned();
        for ((test, _), result) in arms.iter().zip(&results) {
            let test = match subject {
                Some(subject) => self.compare(subject, Operator::Eq, test)?,
                None => self.condition(test)?,
            };
            sql += &format!(" when {test} then {result}");
        }
        kind.sql(format!("{sql} else {} end", results.get(arms.len()).map_or("null", String::as_str)))
    }

    fn function(&self, call: &ScalarFunction) -> Option<Term> {
        match (call.name(), &call.args[..]) {
            ("coalesce" | "nvl", args) => {
                let (args, kind) = self.alike(args)?;
                kind.sql(format!("coalesce({}, null)", args.join(", ")))
            }
            ("nullif", [value, other]) => {
                let (is_equal, Term { sql, kind }) = (self.compare(value, Operator::Eq, other)?, self.value(value)?);
                kind.sql(format!("case when {is_equal} then null else {sql} end"))
            }
            (name @ ("abs" | "round"), args) => self.of_number(name, args),
            (name @ ("year" | "month" | "day" | "date_trunc"), args) => self.of_time(name, args),
            (name, args) => self.of_text(name, args),
        }
    }

    fn translate(&self, expr: &Expr) -> Option<Term> {
        if let Some(constant) = self.constant(expr, |value, ty| Some(self.literal(value, ty))) {
            return constant;
        }
        let truth =
            |is_negated: bool, sql: String| Kind::Truth.sql(if is_negated { format!("(not {sql})") } else { sql });
        match expr {
            Expr::Column(_) => self.column(&self.operand(expr)?),
            Expr::IsNull(inner) | Expr::IsNotNull(inner) => {
                let sql = self.operand(inner).map(|column| column.sql).or_else(|| Some(self.value(inner)?.sql))?;
                truth(matches!(expr, Expr::IsNotNull(_)), format!("({sql} is null)"))
            }
            // A function that is called by another of its names.
            Expr::Alias(alias) => self.translate(&alias.expr),
            Expr::Not(inner) => truth(true, self.condition(inner)?),
            Expr::BinaryExpr(BinaryExpr { left, op, right }) => match op {
                Operator::And | Operator::Or => {
                    truth(false, format!("({} {op} {})", self.condition(left)?, self.condition(right)?))
                }
                Operator::Eq | Operator::NotEq | Operator::Lt | Operator::LtEq | Operator::Gt | Operator::GtEq => {
                    truth(false, self.compare(left, *op, right)?)
                }
                Operator::StringConcat => self.joined(left, right),
                _ => self.arithmetic(expr, left, *op, right),
            },
            Expr::Negative(inner) => self.negated(inner),
            Expr::Between(Between { expr, negated, low, high }) => {
                let (low, high) = (self.compare(expr, Operator::GtEq, low)?, self.compare(expr, Operator::LtEq, high)?);
                truth(*negated, format!("({low} and {high})"))
            }
            Expr::InList(InList { expr, list, negated }) => {
                let each: Option<Vec<_>> = list.iter().map(|item| self.compare(expr, Operator::Eq, item)).collect();
                truth(*negated, any_of(each?))
            }
            Expr::Like(like) => truth(like.negated, self.like(like)?),
            Expr::Case(case) => self.case(case),
            Expr::Cast(Cast { expr: inner, .. }) | Expr::TryCast(TryCast { expr: inner, .. }) => {
                let (to, is_lenient) = (self.ty(expr)?, matches!(expr, Expr::TryCast(_)));
                match to {
                    Type::Text { .. } => self.as_text(inner),
                    Type::Date => self.as_date(inner),
                    _ => self.as_number(inner, to, is_lenient),
                }
            }
            Expr::ScalarFunction(call) => self.function(call),
            _ => None,
        }
    }
}
