//! From an expression's text to something that runs, with DataFusion's lossy defaults turned off.

use std::ops::ControlFlow;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, TimeUnit};
use datafusion_common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion_common::{DFSchema, DataFusionError, Result, ScalarValue, plan_datafusion_err, plan_err};
use datafusion_expr::execution_props::ExecutionProps;
use datafusion_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion_expr::{BinaryExpr, Cast, Expr, ExprSchemable, Operator, TryCast, Volatility, lit};
use datafusion_optimizer::simplify_expressions::ExprSimplifier;
use datafusion_physical_expr::{PhysicalExpr, create_physical_expr, expressions};
use datafusion_sql::planner::{PlannerContext, SqlToRel};
use sqlparser::ast;
use sqlparser::dialect::{GenericDialect, MsSqlDialect};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Token, Tokenizer};

use super::functions::Functions;
use super::input::{Input, View};
use super::{Clock, Expression, Formula, type_of};
use crate::Problem;
use crate::problem::problem;
use crate::types::{Batch, Column, column_names, find_column};

/// Expressions are walked by recursion, so their size is bounded.
const MOST_TOKENS: usize = 5000;
const MOST_DEPTH: usize = 100;

pub fn compile(text: &str, columns: &[Column], clock: &Clock, setting: &str) -> Result<Expression, Vec<Problem>> {
    let invalid = |reason: String| {
        vec![problem!(setting, "the expression {text} is not valid: {reason}", text = text, reason = reason)]
    };
    let mut syntax = parse(text).map_err(invalid)?;
    let unknown = resolve_names(&mut syntax, columns);
    if !unknown.is_empty() {
        let problem = |name: &String| {
            problem!(setting, "the source has no column \"{name}\"", name = name).suggest(name, column_names(columns))
        };
        return Err(unknown.iter().map(problem).collect());
    }
    match syntax {
        ast::Expr::Identifier(name) => Ok(Expression::Column(position(columns, &name.value))),
        ast::Expr::Value(ast::ValueWithSpan { value: ast::Value::Null, .. }) => Ok(Expression::Null),
        _ => match plan(syntax, columns, clock) {
            Ok(formula) => Ok(Expression::Formula(Arc::new(formula))),
            Err(error) => Err(invalid(reason(&error))),
        },
    }
}

fn position(columns: &[Column], name: &str) -> usize {
    find_column(columns, name).expect("names were resolved")
}

fn parse(text: &str) -> Result<ast::Expr, String> {
    // SQL Server's tokens, because its users write [Order Date].
    let tokens = Tokenizer::new(&MsSqlDialect {}, text).tokenize_with_location().map_err(|error| error.to_string())?;
    if tokens.len() > MOST_TOKENS {
        return Err(format!("it has more than {MOST_TOKENS} words and symbols"));
    }
    let mut parser = Parser::new(&GenericDialect).with_tokens_with_locations(tokens);
    let syntax = parser.parse_expr().map_err(|error| error.to_string().replace("sql parser error: ", ""))?;
    if parser.peek_token().token != Token::EOF {
        return Err(format!("{} was not expected; put a name with spaces in double quotes", parser.peek_token()));
    }
    match ast::Visit::visit(&syntax, &mut Depth(0)) {
        ControlFlow::Continue(()) => Ok(syntax),
        ControlFlow::Break(()) => Err(format!("it nests more than {MOST_DEPTH} operations")),
    }
}

struct Depth(usize);

impl ast::Visitor for Depth {
    type Break = ();

    fn pre_visit_expr(&mut self, _: &ast::Expr) -> ControlFlow<()> {
        self.0 += 1;
        if self.0 > MOST_DEPTH { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn post_visit_expr(&mut self, _: &ast::Expr) -> ControlFlow<()> {
        self.0 -= 1;
        ControlFlow::Continue(())
    }
}

/// Gives each name the source's spelling, and returns those that the source lacks.
fn resolve_names(syntax: &mut ast::Expr, columns: &[Column]) -> Vec<String> {
    let mut unknown = Vec::new();
    let _ = ast::visit_expressions_mut(syntax, |expr| {
        match expr {
            ast::Expr::Identifier(name) => match find_column(columns, &name.value) {
                Some(column) => *name = ast::Ident::with_quote('"', &columns[column].name),
                None if unknown.contains(&name.value) => {}
                None => unknown.push(name.value.clone()),
            },
            ast::Expr::Value(ast::ValueWithSpan { value, .. }) => {
                if let ast::Value::NationalStringLiteral(text) = value {
                    *value = ast::Value::SingleQuotedString(std::mem::take(text));
                }
            }
            _ => {}
        }
        ControlFlow::<()>::Continue(())
    });
    unknown
}

fn plan(syntax: ast::Expr, columns: &[Column], clock: &Clock) -> Result<Formula> {
    let zone = clock.zone_name();
    let functions = Functions::of(zone);
    let exact =
        |column: &Column| Field::new(&column.name, Input::new(0, column.ty, View::Exact, false, zone).arrow, true);
    let source = DFSchema::try_from(Schema::new(columns.iter().map(exact).collect::<Vec<_>>()))?;
    let logical = SqlToRel::new(&*functions).sql_to_expr(syntax, &source, &mut PlannerContext::new())?;
    formula(logical, source, columns, clock)
}

/// The one value of an expression that reads no column, unless it fails.
pub fn evaluate_constant(expr: &Expr, clock: &Clock) -> Option<Batch> {
    let formula = formula(expr.clone(), DFSchema::empty(), &[], clock).ok()?;
    formula.evaluate(&Batch::empty(1), |column| column).ok().filter(|result| result.faults.is_empty())
}

fn formula(logical: Expr, source: DFSchema, columns: &[Column], clock: &Clock) -> Result<Formula> {
    let zone = clock.zone_name();
    let options = Functions::of(zone).options.clone();
    let volatile = logical.exists(|expr| {
        Ok(matches!(expr, Expr::ScalarFunction(call) if call.func.signature().volatility != Volatility::Immutable))
    })?;

    let (written, mut inputs) = (logical.clone(), Vec::new());
    let logical = bind(logical, View::Exact, false, &mut |name, view, lenient| {
        let column = position(columns, name);
        let input = Input::new(column, columns[column].ty, view, lenient, zone);
        let known = inputs.iter().position(|known| *known == input);
        inputs.extend(known.is_none().then_some(input));
        format!("{name} {}", known.unwrap_or(inputs.len() - 1))
    })?;
    let field = |(n, input): (usize, &Input)| {
        Field::new(format!("{} {n}", columns[input.column].name), input.arrow.clone(), true)
    };
    let schema = Arc::new(Schema::new(inputs.iter().enumerate().map(field).collect::<Vec<_>>()));
    let bound = Arc::new(DFSchema::try_from(schema.clone())?);

    let now = arrow::temporal_conversions::timestamp_us_to_datetime(clock.now.as_microsecond());
    let context = SimplifyContext::builder()
        .with_schema(bound.clone())
        .with_config_options(options.clone())
        .with_query_execution_start_time(now.map(|now| now.and_utc()))
        .build();
    let simplifier = ExprSimplifier::new(context.clone());
    let logical = simplifier.coerce(logical.transform_up(|expr| make_exact(expr, &bound)).data()?, &bound)?;
    // The full simplifier would fold constants with arithmetic that wraps.
    let logical = simplifier.coerce(logical.transform_up(|expr| expand(expr, &context)).data()?, &bound)?;

    let arrow = logical.get_type(&bound)?;
    let ty = type_of(&arrow).ok_or_else(|| plan_datafusion_err!("a database cannot store its result, {arrow}"))?;
    let mut properties = ExecutionProps::new();
    properties.mark_start_execution(options);
    let physical = create_physical_expr(&logical, &bound, &properties, &Default::default())?;
    Ok(Formula {
        logical: written,
        source,
        inputs,
        schema,
        physical: physical.transform_up(check_overflow).data()?,
        ty,
        volatile,
    })
}

/// Replaces each column by the input that `input` names for it, given what its parent wants of it.
fn bind(expr: Expr, view: View, lenient: bool, input: &mut dyn FnMut(&str, View, bool) -> String) -> Result<Expr> {
    let wanted = match &expr {
        Expr::Column(column) => return Ok(datafusion_expr::ident(input(&column.name, view, lenient))),
        Expr::ScalarFunction(call) => match call.name() {
            "concat" | "concat_ws" | "upper" | "lower" => View::Text,
            "year" | "month" | "day" | "date_trunc" => View::Calendar,
            _ => View::Exact,
        },
        Expr::BinaryExpr(BinaryExpr { op: Operator::StringConcat, .. }) | Expr::IsNull(_) | Expr::IsNotNull(_) => {
            View::Text
        }
        Expr::Cast(Cast { field, .. }) | Expr::TryCast(TryCast { field, .. }) => match field.data_type() {
            DataType::Utf8 => View::Text,
            DataType::Date32 | DataType::Timestamp(..) => View::Calendar,
            _ => View::Exact,
        },
        _ => View::Exact,
    };
    let lenient = matches!(expr, Expr::TryCast(_));
    expr.map_children(|child| bind(child, wanted, lenient, input).map(Transformed::yes)).data()
}

/// Rewrites what DataFusion would compute with a loss that nobody asked for.
fn make_exact(expr: Expr, schema: &DFSchema) -> Result<Transformed<Expr>> {
    // Nanoseconds reach only from 1677 to 2262.
    let micros = |to: &DataType| match to {
        DataType::Timestamp(TimeUnit::Nanosecond, zone) => DataType::Timestamp(TimeUnit::Microsecond, zone.clone()),
        other => other.clone(),
    };
    Ok(Transformed::yes(match expr {
        Expr::Cast(Cast { expr, field }) => Expr::Cast(Cast::new(expr, micros(field.data_type()))),
        Expr::TryCast(TryCast { expr, field }) => Expr::TryCast(TryCast::new(expr, micros(field.data_type()))),
        // Negation wraps, and has no setting to stop that.
        Expr::Negative(inner) if inner.get_type(schema)?.is_integer() => lit(ScalarValue::Int64(Some(0))) - *inner,
        Expr::Placeholder(_) | Expr::ScalarSubquery(_) | Expr::InSubquery(_) | Expr::Exists(_) => {
            return plan_err!("a mapping reads only the columns of its own row");
        }
        other => other,
    }))
}

/// Some functions, such as `coalesce` and `now`, exist only as what they simplify to.
fn expand(expr: Expr, context: &SimplifyContext) -> Result<Transformed<Expr>> {
    let Expr::ScalarFunction(mut call) = expr else { return Ok(Transformed::no(expr)) };
    match call.func.simplify(std::mem::take(&mut call.args), context)? {
        ExprSimplifyResult::Simplified(simpler) => Ok(Transformed::yes(simpler)),
        ExprSimplifyResult::Original(args) => {
            call.args = args;
            Ok(Transformed::no(Expr::ScalarFunction(call)))
        }
    }
}

fn check_overflow(expr: Arc<dyn PhysicalExpr>) -> Result<Transformed<Arc<dyn PhysicalExpr>>> {
    Ok(match expr.downcast_ref::<expressions::BinaryExpr>() {
        Some(binary) => {
            let copy = expressions::BinaryExpr::new(binary.left().clone(), *binary.op(), binary.right().clone());
            Transformed::yes(Arc::new(copy.with_fail_on_overflow(true)))
        }
        None => Transformed::no(expr),
    })
}

/// DataFusion's message without the names of the layers that it passed through.
pub fn reason(error: &DataFusionError) -> String {
    let message = error.find_root().strip_backtrace();
    let lines: Vec<_> = message.lines().take_while(|line| !line.contains("Candidate functions")).take(2).collect();
    let mut reason = lines.join(" ");
    let layers = ["Arrow error: ", "Error during planning: ", "Execution error: ", "Cast error: ", "Internal error: "];
    for layer in layers {
        reason = reason.replace(layer, "");
    }
    reason.chars().take(300).collect()
}
