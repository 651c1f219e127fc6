//! What can be told from the text of a user's query, in whichever dialect it is written.
//!
//! It works on words and brackets, because no parser knows every dialect.

use std::ops::Range;

use sqlparser::dialect::{Dialect, GenericDialect, MsSqlDialect, PostgreSqlDialect};
use sqlparser::tokenizer::{Token, Tokenizer};

use crate::names::TableName;

/// A word or symbol of a query.
pub struct Piece {
    pub token: Token,
    pub span: Range<usize>,
    /// How many parentheses are open around it.
    pub depth: usize,
}

impl Piece {
    pub fn is(&self, keyword: &str) -> bool {
        matches!(&self.token, Token::Word(word) if word.quote_style.is_none() && word.value.eq_ignore_ascii_case(keyword))
    }

    pub fn is_any(&self, keywords: &[&str]) -> bool {
        keywords.iter().any(|keyword| self.is(keyword))
    }

    pub fn word(&self) -> Option<&str> {
        if let Token::Word(word) = &self.token { Some(&word.value) } else { None }
    }
}

/// The query's pieces, without spaces and comments. Text that no dialect can read has none.
pub fn pieces(query: &str) -> Vec<Piece> {
    let dialects: [&dyn Dialect; 3] = match query {
        _ if query.contains('[') && !query.contains("::") && !query.contains('`') => {
            [&MsSqlDialect {}, &GenericDialect, &PostgreSqlDialect {}]
        }
        _ => [&GenericDialect, &PostgreSqlDialect {}, &MsSqlDialect {}],
    };
    pieces_in(&dialects, query)
}

/// The pieces as the first of `dialects` that can read the query sees them.
pub fn pieces_in(dialects: &[&dyn Dialect], query: &str) -> Vec<Piece> {
    let tokens = dialects.iter().find_map(|dialect| Tokenizer::new(*dialect, query).tokenize_with_location().ok());
    let (mut chars, mut place) = (query.char_indices().peekable(), (1, 1));
    let mut offset = |to: sqlparser::tokenizer::Location| {
        while place < (to.line, to.column)
            && let Some((_, c)) = chars.next()
        {
            place = if c == '\n' { (place.0 + 1, 1) } else { (place.0, place.1 + 1) };
        }
        chars.peek().map_or(query.len(), |(at, _)| *at)
    };
    let mut depth = 0usize;
    let tokens = tokens.into_iter().flatten().filter(|token| !matches!(token.token, Token::Whitespace(_)));
    let piece = |token: sqlparser::tokenizer::TokenWithSpan| {
        depth = depth.saturating_sub(usize::from(token.token == Token::RParen));
        let piece = Piece { span: offset(token.span.start)..offset(token.span.end), depth, token: token.token };
        depth += usize::from(piece.token == Token::LParen);
        piece
    };
    tokens.map(piece).collect()
}

/// The query without the semicolon that ends it, so that it can be nested.
pub fn trimmed(query: &str) -> &str {
    let pieces = pieces(query);
    let end = pieces.iter().rev().take_while(|piece| piece.token == Token::SemiColon).last();
    query[..end.map_or(query.len(), |piece| piece.span.start)].trim()
}

/// Whether the text is plainly not one query. The database has the last word, through a connection
/// that cannot write.
pub fn writes(query: &str) -> bool {
    let pieces = pieces(trimmed(query));
    let changes =
        ["insert", "update", "delete", "merge", "drop", "create", "alter", "truncate", "call", "exec", "execute"];
    let starts_statement = |n: usize| n == 0 || n > 1 && pieces[n - 1].token == Token::LParen && pieces[n - 2].is("as");
    pieces
        .iter()
        .enumerate()
        .any(|(n, piece)| piece.token == Token::SemiColon || starts_statement(n) && piece.is_any(&changes))
}

/// Whether the query says in which order its rows come.
pub fn is_ordered(query: &str) -> bool {
    pieces(query).windows(2).any(|pair| pair[0].depth == 0 && pair[0].is("order") && pair[1].is("by"))
}

/// A table that a query names.
pub struct Named {
    pub name: TableName,
    pub span: Range<usize>,
    /// Where the name stands without its schema.
    pub own: Range<usize>,
    pub has_alias: bool,
}

/// The tables that a query reads.
pub fn tables(query: &str) -> Vec<Named> {
    const AFTER_FROM: [&str; 14] = [
        "where",
        "group",
        "having",
        "order",
        "limit",
        "union",
        "except",
        "intersect",
        "window",
        "select",
        "offset",
        "fetch",
        "for",
        "qualify",
    ];
    const JOINS: [&str; 11] =
        ["join", "on", "using", "inner", "left", "right", "full", "cross", "natural", "with", "tablesample"];
    let pieces = pieces(query);
    let token = |n: usize| pieces.get(n).map(|piece| &piece.token);
    let is_defined_here = |name: &str| {
        let defines = |(n, piece): (usize, &Piece)| {
            n > 0
                && piece.word().is_some_and(|word| word.eq_ignore_ascii_case(name))
                && (pieces[n - 1].is_any(&["with", "recursive"])
                    || token(n - 1) == Some(&Token::Comma)
                        && pieces.get(n + 1).is_some_and(|next| next.is("as"))
                        && token(n + 2) == Some(&Token::LParen))
        };
        pieces.iter().enumerate().any(defines)
    };
    // For each open parenthesis: whether it holds a select, and whether that is in its from clause.
    let mut levels = vec![(false, false)];
    let (mut found, mut expects_table) = (Vec::new(), false);
    for (n, piece) in pieces.iter().enumerate() {
        levels.resize(piece.depth + 1, (expects_table, expects_table));
        let (is_select, in_from) = &mut levels[piece.depth];
        if std::mem::take(&mut expects_table) && !piece.is_any(&["select", "with", "values"]) {
            if piece.token == Token::LParen || piece.is_any(&["only", "lateral"]) {
                expects_table = true;
                continue;
            }
            let mut last = n;
            while token(last + 1) == Some(&Token::Period)
                && pieces.get(last + 2).is_some_and(|part| part.word().is_some())
            {
                last += 2;
            }
            let Some(own) = pieces[last].word().filter(|_| token(last + 1) != Some(&Token::LParen)) else { continue };
            let schema: Vec<&str> = pieces[n..last].iter().filter_map(Piece::word).collect();
            if !schema.is_empty() || !is_defined_here(own) {
                let next = pieces.get(last + 1).filter(|next| next.word().is_some());
                found.push(Named {
                    name: TableName { schema: (!schema.is_empty()).then(|| schema.join(".")), name: own.to_owned() },
                    span: piece.span.start..pieces[last].span.end,
                    own: pieces[last].span.clone(),
                    has_alias: next.is_some_and(|next| !next.is_any(&AFTER_FROM) && !next.is_any(&JOINS)),
                });
            }
        } else if piece.is_any(&AFTER_FROM)
            || piece.is_any(&["values", "with"]) && token(n.wrapping_sub(1)) == Some(&Token::LParen)
        {
            (*is_select, *in_from) = (*is_select || piece.is("select"), false);
        } else if piece.is("from") && *is_select && !pieces[n - 1].is("distinct") || piece.is("join") {
            (*in_from, expects_table) = (true, true);
        } else {
            expects_table = *in_from && piece.token == Token::Comma;
        }
    }
    found
}

/// What in a query shows that its rows for one period depend on `table`'s rows of another. `columns`
/// are the names of the period in the table and in the result.
pub fn reads_across_periods(query: &str, table: &TableName, columns: [&str; 2]) -> Option<&'static str> {
    let pieces = pieces(query);
    let names_period =
        |piece: &Piece| piece.word().is_some_and(|word| columns.iter().any(|column| column.eq_ignore_ascii_case(word)));
    let defines_window = |n: usize| pieces[n].is("over") || n > 1 && pieces[n].is("as") && pieces[n - 2].is("window");
    for (n, piece) in pieces.iter().enumerate() {
        if defines_window(n) && pieces.get(n + 1).is_some_and(|next| next.token == Token::LParen) {
            let inside = pieces[n + 2..].iter().take_while(|inner| inner.depth > piece.depth);
            if !inside.take_while(|inner| !inner.is("order")).any(names_period) {
                return Some("a window function that is not partitioned by the period");
            }
        }
        let counts_rows =
            || pieces.get(n + 1).is_some_and(|next| matches!(next.token, Token::Number(..)) || next.is("first"));
        if piece.depth == 0 && piece.is_any(&["limit", "top", "fetch"]) && counts_rows() {
            return Some("a limit on the number of rows");
        }
    }
    let reads = tables(query).iter().filter(|named| super::graph::is_same_table(&named.name, table)).count();
    let unions = pieces.iter().filter(|piece| piece.is("union")).count();
    (reads > unions + 1).then_some("a second reading of the table")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tables_are_found_in_joins_lists_and_subqueries() {
        let query = "with c as (select * from dw.detail d) select extract(year from x), a is distinct from b
            from c, \"Año\" left join (e join f on e.a = f.a) on true, generate_series(1, 2) g
            where x in (select y from h) group by i, j";
        let found: Vec<_> = tables(query).iter().map(|t| (query[t.span.clone()].to_owned(), t.has_alias)).collect();
        let expected = [("dw.detail", true), ("\"Año\"", false), ("e", false), ("f", false), ("h", false)];
        assert_eq!(found, expected.map(|(name, has_alias)| (name.to_owned(), has_alias)));
        assert_eq!(tables("select * from dbo.[Order Details]")[0].name.name, "Order Details");
    }

    #[test]
    fn only_the_last_semicolon_is_trimmed() {
        assert_eq!(trimmed("select ';' ; -- done"), "select ';'");
        assert!(writes("select 1; drop table t") && writes("with d as (delete from t returning *) table d"));
        assert!(!writes("select ';', \"update\" from t;"));
        assert!(is_ordered("select 1 order by 1") && !is_ordered("select rank() over (order by x) from t"));
    }
}
