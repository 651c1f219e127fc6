//! A user's query inside a statement of ours. T-SQL allows no `with`, `option` or bare `order by` in a
//! derived table, and needs no semicolon to start another statement.

use std::borrow::Cow;

use sqlparser::dialect::MsSqlDialect;
use sqlparser::tokenizer::Token;

use crate::project::query::{Piece, pieces_in};
use crate::{Error, Result};

fn pieces(text: &str) -> Vec<Piece> {
    pieces_in(&[&MsSqlDialect {}], text)
}

/// Refuses text that could close the parenthesis around it. Inside one, anything but a query is a syntax error.
pub fn confine(query: &str) -> Result<()> {
    // The server may end a comment at a lone carriage return, where the tokenizer reads on.
    for reading in [query.to_owned(), query.replace('\r', "\n")] {
        let pieces = pieces(&format!("(\n{reading}\n)"));
        if pieces.iter().filter(|piece| piece.depth == 0).count() != 2 {
            return Err(Error::invalid("its parentheses, quotes or comments do not pair up"));
        }
    }
    Ok(())
}

/// The query as a derived table that keeps its order. It is valid once its statement is [hoisted].
pub fn derived(query: &str, alias: &str) -> String {
    let pieces = pieces(query);
    let find = |words: &[&str]| pieces.iter().position(|piece| piece.depth == 0 && piece.is_any(words));
    let mut query = query.to_owned();
    if find(&["order"]).is_some() && find(&["offset", "fetch"]) < find(&["order"]) {
        let top = find(&["top"]).filter(|_| find(&["union", "except", "intersect"]).is_none());
        let is_all = |top: usize, percent: usize| {
            pieces[top + 1..percent]
                .iter()
                .map(|piece| piece.token.to_string())
                .collect::<String>()
                .trim_matches(['(', ')'])
                == "100"
        };
        let idle_top = top.zip(find(&["percent"])).filter(|&(top, percent)| top < percent && is_all(top, percent));
        // The optimizer drops a sort that it can see to limit nothing, as with `top 100 percent`.
        if top.is_none() || idle_top.is_some() {
            let end = find(&["option"]).map_or(query.len(), |option| pieces[option].span.start);
            query.insert_str(end, &format!("\noffset 0 rows fetch next {} rows only ", i64::MAX));
        }
        if let Some((top, percent)) = idle_top {
            query.replace_range(pieces[top].span.start..pieces[percent].span.end, "");
        }
    }
    format!("({NESTED}\n{query}\n) as {alias}")
}

/// Marks the statements that are worth reading through.
const NESTED: &str = "/* query */";

/// A statement with the `with` clause of its derived table moved to its start, and `option` to its end.
pub fn hoisted(statement: &str) -> Cow<'_, str> {
    if !statement.contains(NESTED) {
        return statement.into();
    }
    let (pieces, mut statement) = (pieces(statement), statement.to_owned());
    let closes = |first: usize, n: usize| pieces[n].token == Token::RParen && pieces[n].depth == pieces[first].depth;
    let option = pieces.iter().position(|piece| piece.depth > 0 && piece.is("option"));
    if let Some((first, last)) =
        option.and_then(|first| Some((first, (first..pieces.len()).find(|&n| closes(first, n))?)))
    {
        let hints: String = statement.drain(pieces[first].span.start..pieces[last].span.end).collect();
        statement = format!("{statement}\n{hints}");
    }
    let with = (1..pieces.len()).find(|&n| pieces[n].is("with") && pieces[n - 1].token == Token::LParen);
    let ends_clause = |first: usize, n: usize| {
        closes(first, n) && pieces.get(n + 1).is_some_and(|next| next.token != Token::Comma && !next.is("as"))
    };
    if let Some((first, last)) =
        with.and_then(|first| Some((first, (first..pieces.len()).find(|&n| ends_clause(first, n))?)))
    {
        let clause: String = statement.drain(pieces[first].span.start..pieces[last].span.end).collect();
        statement = format!("{clause}\n{statement}");
    }
    statement.into()
}
