//! Translates what is done to text.

use datafusion_expr::{Expr, Like};

use super::{Kind, Term, Translator};
use crate::connectors::{Function, Operand};
use crate::types::{Type, Value};

/// Matches a character whose case some engine may change in its own way. The rest are Latin and
/// Cyrillic letters that every version of Unicode maps one to one, and scripts and signs with no case.
const RARE_LETTER: &str = "[^\u{1}-\u{12f}\u{132}-\u{148}\u{14a}-\u{17e}\u{1a0}\u{1a1}\u{1af}\u{1b0}\u{218}-\u{21b}\
    \u{300}-\u{344}\u{39c}\u{400}-\u{45f}\u{490}\u{491}\u{590}-\u{fff}\u{1ea0}-\u{1ef9}\u{2000}-\u{2125}\u{2190}-\u{24b5}\
    \u{2500}-\u{2bff}\u{2e00}-\u{a63f}\u{ac00}-\u{d7a3}\u{fe00}-\u{ff20}\u{ff5b}-\u{fffd}\u{1f000}-\u{1faff}]";

impl Translator<'_> {
    /// Where all text is loose, none is compared, and so any may be used.
    pub(super) fn compares_text(&self) -> bool {
        self.dialect.fitting_drops_collation() || !self.dialect.column("", Type::TEXT).loose
    }

    /// Text that compares as that of a column does, and not by the connection's collation.
    pub(super) fn plain_text(&self, sql: String) -> Option<Term> {
        let column = self.dialect.column("", Type::TEXT);
        let operand = Operand { sql, column: &column };
        Kind::Text.sql(if self.dialect.fitting_drops_collation() {
            self.fitted(&operand, Type::TEXT)?
        } else {
            operand.sql
        })
    }

    pub(super) fn text_column(&self, operand: &Operand<'_>) -> Option<Term> {
        if operand.column.loose && self.compares_text() && !self.dialect.fitting_drops_collation() {
            return None;
        }
        match operand.column.ty {
            Type::Text { padded: true, max } => {
                let text = self.plain_text(self.call(Function::Text, &[&operand.sql])?)?.sql;
                Kind::Text.sql(self.call(Function::Pad, &[&text, &max?.to_string()])?)
            }
            _ => Kind::Text.sql(self.fitted(operand, Type::TEXT)?),
        }
    }

    fn text(&self, expr: &Expr) -> Option<String> {
        self.value(expr).filter(|term| term.kind == Kind::Text).map(|term| term.sql)
    }

    /// The text of a value, where every engine spells it alike.
    pub(super) fn as_text(&self, expr: &Expr) -> Option<Term> {
        let term = self.value(expr)?;
        // Not every engine writes a 0 before the point if the type has no room for it.
        let has_fixed_places = |operand: Operand<'_>| matches!(operand.column.ty, Type::Decimal { precision, scale } if (0..precision as i16).contains(&scale));
        match term.kind {
            Kind::Text => return Some(term),
            Kind::Integer => {}
            Kind::Decimal if self.operand(expr).is_some_and(has_fixed_places) => {}
            Kind::Date => self.doubt_far_dates(&term.sql),
            _ => return None,
        }
        self.plain_text(self.call(Function::Text, &[&term.sql])?)
    }

    /// `||`, which is NULL if either side is.
    pub(super) fn joined(&self, left: &Expr, right: &Expr) -> Option<Term> {
        let (left, right) = (self.as_text(left)?.sql, self.as_text(right)?.sql);
        let both = self.dialect.concat(&format!("{left}, {right}"));
        Kind::Text.sql(format!("case when {left} is not null and {right} is not null then {both} end"))
    }

    fn constant_text(&self, expr: &Expr) -> Option<String> {
        self.constant(expr, |value, _| if let Value::Text(text) = value { Some(text.to_owned()) } else { None })
    }

    /// A constant count of characters, of at least `least`.
    fn count(&self, expr: &Expr, least: i64) -> Option<String> {
        let is_usable = |count: i64| (least..1 << 30).contains(&count);
        self.constant(expr, |value, _| {
            matches!(value, Value::Int(count) if is_usable(count)).then(|| value.to_string())
        })
    }

    pub(super) fn like(&self, like: &Like) -> Option<String> {
        self.constant_text(&like.pattern).filter(|pattern| !pattern.contains(['\\', '[']))?;
        let is_plain = !like.case_insensitive && like.escape_char.is_none();
        is_plain.then(|| self.call(Function::Like, &[&self.text(&like.expr)?, &self.text(&like.pattern)?]))?
    }

    fn in_case(&self, function: Function, text: &Expr) -> Option<String> {
        let mut text = self.as_text(text)?.sql;
        // Few engines know the capitals of these two, which are too common to doubt.
        for (letter, capital) in [("ß", "SS"), ("µ", "\u{39c}")].into_iter().filter(|_| function == Function::Upper) {
            text = self.call(Function::Replace, &[&text, &self.dialect.text(letter), &self.dialect.text(capital)])?;
        }
        self.call(function, &[&text, &self.dialect.text(RARE_LETTER)])
    }

    pub(super) fn of_text(&self, name: &str, args: &[Expr]) -> Option<Term> {
        let texts = |args: &[Expr]| {
            Some(args.iter().map(|arg| Some(self.as_text(arg)?.sql)).collect::<Option<Vec<_>>>()?.join(", "))
        };
        let part =
            |text: &Expr, start: &str, len: &str| self.call(Function::Substring, &[&self.text(text)?, start, len]);
        let length = |text: &Expr| self.call(Function::Length, &[&self.text(text)?]);
        Kind::Text.sql(match (name, args) {
            ("upper", [text]) => self.in_case(Function::Upper, text)?,
            ("lower", [text]) => self.in_case(Function::Lower, text)?,
            ("btrim", [text]) => self.call(Function::Trim, &[&self.text(text)?])?,
            ("ltrim", [text]) => self.call(Function::TrimStart, &[&self.text(text)?])?,
            ("rtrim", [text]) => self.call(Function::TrimEnd, &[&self.text(text)?])?,
            ("character_length", [text]) => return Kind::Integer.sql(length(text)?),
            ("left", [text, len]) => part(text, "1", &self.count(len, 0)?)?,
            ("right", [text, len]) => {
                let (all, len) = (length(text)?, self.count(len, 0)?);
                part(text, &format!("case when {all} > {len} then {all} - {len} + 1 else 1 end"), &len)?
            }
            ("substr", [text, start]) => part(text, &self.count(start, 1)?, &length(text)?)?,
            ("substr", [text, start, len]) => part(text, &self.count(start, 1)?, &self.count(len, 0)?)?,
            // Engines disagree on what replacing nothing does, and on what a NULL separator does.
            ("replace", [text, old, new]) => {
                self.constant_text(old).filter(|old| !old.is_empty())?;
                self.call(Function::Replace, &[&self.text(text)?, &self.text(old)?, &self.text(new)?])?
            }
            ("concat_ws", [separator, _, ..]) => {
                self.constant_text(separator)?;
                format!("concat_ws({}, null)", texts(args)?)
            }
            ("concat", _) => self.dialect.concat(&format!("{}, {}", texts(args)?, self.dialect.text(""))),
            _ => return None,
        })
    }
}
