//! A table or a query in a database, with the pipeline's filter on it.

use super::{Read, Source};
use crate::connectors::{Database, Dialect, Mark, Operand, Sink, Table, find_table, list, unknown_table};
use crate::names::TableName;
use crate::problem::problem;
use crate::project::query;
use crate::types::{Column, Type, column_names, find_column};
use crate::{Error, ErrorKind, Problem, Result, Settings};

pub struct SqlSource {
    pub database: Box<dyn Database>,
    shape: Table,
    /// The user's query. Without one, the shape is a real table or view.
    query: Option<String>,
    filter: Option<String>,
    cursor: Option<usize>,
    /// The SQL of a cursor that is not a column.
    computed_cursor: Option<String>,
    /// The number of a row in the query's order, if it has one.
    order: Option<String>,
}

/// A statement that the database refuses is the user's to fix. A lost connection is not.
fn refused(error: Error, problem: impl FnOnce(&str) -> Problem) -> Error {
    if matches!(error.kind(), ErrorKind::Failed | ErrorKind::Invalid) { problem(error.message()).into() } else { error }
}

impl SqlSource {
    /// Finds the table or checks the query. Problems that leave its columns known go to `problems`.
    pub fn open(
        mut database: Box<dyn Database>,
        name: &str,
        settings: &Settings,
        problems: &mut Vec<Problem>,
    ) -> Result<Self> {
        let query = settings.query.as_deref().map(|text| query::trimmed(text).to_owned());
        let shape = match (&query, &settings.table) {
            (Some(text), _) => {
                Table::new(TableName { schema: None, name: name.to_owned() }, describe(&mut *database, text)?)
            }
            (None, Some(typed)) => {
                let tables = database.tables_for(typed, &[])?;
                database.table(&find_table(&tables, typed).ok_or_else(|| unknown_table(&tables, typed))?.name)?
            }
            (None, None) => return Err(problem!("table", "set table or query, to say what to read").into()),
        };
        if shape.columns.is_empty() {
            return Err(Error::invalid("the source has no columns"));
        }
        let mut source =
            Self { database, shape, query, filter: None, cursor: None, computed_cursor: None, order: None };
        source.order = source.find_order()?;
        let mut keep = |result: Result<()>| match result {
            Err(error) if error.problems().is_empty() => Err(error),
            other => {
                problems.extend(other.err().iter().flat_map(|error| error.problems().to_vec()));
                Ok(())
            }
        };
        keep(settings.filter.as_deref().map_or(Ok(()), |filter| source.set_filter(filter)))?;
        keep(settings.cursor.as_deref().map_or(Ok(()), |cursor| source.set_cursor(cursor)))?;
        let computed =
            source.computed_cursor.as_ref().map(|sql| format!(", {sql} as _accrue_cursor")).unwrap_or_default();
        let relation = format!("(select *{computed} from {}) as q", source.from(None));
        source.database.settle_types(&relation, &mut source.shape.columns)?;
        Ok(source)
    }

    /// An engine that drops a nested query's order is given it again, which works if it is by the query's columns.
    fn find_order(&mut self) -> Result<Option<String>> {
        let Some(text) = self.query.as_deref().filter(|text| query::is_ordered(text)) else { return Ok(None) };
        if self.dialect().keeps_order() {
            return Ok(Some(self.dialect().row_number().to_owned()));
        }
        let pieces = query::pieces(text);
        let mut outer = pieces.iter().filter(|piece| piece.depth == 0).skip_while(|piece| !piece.is("order"));
        let start = outer.next().map_or(0, |order| order.span.start);
        let end = outer
            .find(|piece| piece.is_any(&["limit", "offset", "fetch"]))
            .map_or(text.len(), |piece| piece.span.start);
        let number = format!("dense_rank() over ({}\n)", &text[start..end]);
        match self.database.describe(&format!("select {number} as n from {}", self.relation())) {
            Err(error) if error.kind() == ErrorKind::Failed => Ok(None),
            described => described.map(|_| Some(number)),
        }
    }

    fn set_filter(&mut self, filter: &str) -> Result<()> {
        let filter = format!("({filter}\n)");
        let invalid = |reason: &str| problem!("where", "where is not valid: {reason}", reason = reason);
        let probe = format!("select 1 as one from {} where {filter}", self.relation());
        if query::pieces(&filter).iter().filter(|piece| piece.depth == 0).count() > 2 {
            return Err(invalid("its parentheses do not pair up").into());
        }
        self.database.describe(&probe).map_err(|error| refused(error, invalid))?;
        self.filter = Some(filter);
        Ok(())
    }

    fn set_cursor(&mut self, cursor: &str) -> Result<()> {
        self.cursor = find_column(&self.shape.columns, cursor);
        if let Some(counter) = self.cursor.and_then(|column| self.dialect().as_cursor(&self.shape.columns[column])) {
            (self.cursor, self.computed_cursor) =
                (Some(self.shape.columns.len()), Some(self.dialect().quote(&counter.name)));
            self.shape.columns.push(counter.named("_accrue_cursor"));
        } else if self.cursor.is_none() {
            let sql = format!("({cursor}\n)");
            let described = self.database.describe(&format!("select {sql} as _accrue_cursor from {}", self.relation()));
            let invalid = |reason: &str| {
                problem!("cursor", "cursor is not valid: {reason}", reason = reason)
                    .suggest(cursor, column_names(&self.shape.columns))
            };
            let column = described.map_err(|error| refused(error, invalid))?.remove(0);
            (self.cursor, self.computed_cursor) = (Some(self.shape.columns.len()), Some(sql));
            self.shape.columns.push(column);
        }
        Ok(())
    }

    pub fn dialect(&self) -> &'static dyn Dialect {
        self.database.dialect()
    }

    /// Whether it is a table or view, and not a query.
    pub fn is_table(&self) -> bool {
        self.query.is_none()
    }

    fn relation(&self) -> String {
        let dialect = self.dialect();
        self.query.as_ref().map_or_else(|| dialect.table(&self.shape.name), |query| dialect.derived(query, "q"))
    }

    fn filtered(&self, relation: String, filter: Option<&str>) -> String {
        match (self.filter.as_deref(), filter) {
            (Some(own), Some(more)) => format!("{relation} where {own} and ({more})"),
            (Some(only), None) | (None, Some(only)) => format!("{relation} where ({only})"),
            (None, None) => relation,
        }
    }

    /// What follows `from` to give the source's rows, or those of them for which `filter` holds.
    pub fn from(&self, filter: Option<&str>) -> String {
        self.filtered(self.relation(), filter)
    }

    fn operand_of<'a>(&self, column: &'a Column) -> Operand<'a> {
        match &self.computed_cursor {
            Some(sql) if column.name == "_accrue_cursor" => Operand { sql: sql.clone(), column },
            _ => self.dialect().operand("", column),
        }
    }

    pub fn operand(&self, column: usize) -> Operand<'_> {
        self.operand_of(&self.shape.columns[column])
    }

    pub fn operands(&self, columns: &[usize]) -> Vec<Operand<'_>> {
        columns.iter().map(|&column| self.operand(column)).collect()
    }

    /// Has the query see only those rows of a table for which `condition` holds.
    pub fn restrict(&mut self, is_table: impl Fn(&TableName) -> bool, condition: &str) {
        let Some(text) = &mut self.query else { return };
        for named in query::tables(text).into_iter().rev().filter(|named| is_table(&named.name)) {
            let written = &text[named.span.clone()];
            let alias = if named.has_alias { "" } else { &text[named.own.clone()] };
            let restricted = format!("(select * from {written} where {condition}) {alias}");
            text.replace_range(named.span, &restricted);
        }
    }

    /// Marks the present, if the rows that are in scope can change only by being written.
    pub fn mark(&mut self, previous: Option<&str>) -> Result<Option<Mark>> {
        if self.is_table() && self.filter.is_none() { self.database.mark(&self.shape, previous) } else { Ok(None) }
    }

    /// The least or greatest value of a column that is not NULL, as text.
    pub fn extreme(&mut self, column: usize, greatest: bool, filter: Option<&str>) -> Result<Option<String>> {
        let column = self.shape.columns[column].clone();
        let (operand, from) = (self.operand_of(&column), self.from(Some(filter.unwrap_or("1 = 1"))));
        self.database.extreme(operand, greatest, &from)
    }

    /// The first rows, with every column.
    pub fn first_rows(&mut self, rows: usize, each: Sink<'_>) -> Result<()> {
        let (operands, from) = (self.dialect().operands("", &self.shape.columns), self.from(None));
        self.database.select(&operands, &from, Some(rows), each)
    }

    /// As [`from`](Self::from), and if `ranked` with the integer that orders its rows.
    pub fn ranked_from(&self, ranked: bool, filter: Option<&str>) -> (Option<String>, String) {
        let (rank, relation) = ranked.then(|| self.rank()).unzip();
        (rank, self.filtered(relation.unwrap_or_else(|| self.relation()), filter))
    }

    /// The integer that orders rows, and the relation in which it can be computed.
    fn rank(&self) -> (String, String) {
        let dialect = self.dialect();
        let mut relation = self.relation();
        let mut order: Vec<String> = Vec::new();
        if let Some(cursor) = self.cursor {
            let cursor = dialect.ordered(&self.operand(cursor));
            order.extend([dialect.flag(&format!("{cursor} is not null")), cursor]);
        }
        let mut is_integer = true;
        if let Some(number) = &self.order {
            relation = format!("(select q.*, {number} as _accrue_order from {relation}) as q");
            order.push("_accrue_order".to_owned());
        } else if self.shape.primary_key.is_empty() {
            order.extend(self.shape.row_order.clone());
        } else {
            let key = self.operands(&self.shape.primary_key);
            is_integer = key[0].column.ty == Type::INT64 && !key[0].column.nullable;
            order.extend(key.into_iter().map(|operand| operand.sql));
        }
        match &order[..] {
            [only] if is_integer => (only.clone(), relation),
            _ => (format!("dense_rank() over (order by {})", list(order, |part| part)), relation),
        }
    }
}

fn describe(database: &mut dyn Database, text: &str) -> Result<Vec<Column>> {
    if query::writes(text) {
        return Err(problem!("query", "query must be one statement that only reads").into());
    }
    let invalid = |reason: &str| problem!("query", "query is not valid: {reason}", reason = reason);
    let columns = database.describe(text).map_err(|error| refused(error, invalid))?;
    if let Some((_, repeated)) =
        columns.iter().enumerate().find(|(n, column)| columns[..*n].iter().any(|other| other.name == column.name))
    {
        return Err(problem!(
            "query",
            "the query has two columns called \"{name}\"; rename one with AS",
            name = repeated.name
        )
        .into());
    }
    // It must also stand inside another, which no statement that writes can.
    let nested = format!("select * from {}", database.dialect().derived(text, "q"));
    database.describe(&nested).map_err(|error| refused(error, invalid))
}

impl Source for SqlSource {
    fn shape(&self) -> &Table {
        &self.shape
    }

    fn cursor(&self) -> Option<usize> {
        self.cursor
    }

    fn is_ordered(&self) -> bool {
        self.cursor.is_some()
            || self.order.is_some()
            || !self.shape.primary_key.is_empty()
            || self.shape.row_order.is_some()
    }

    fn begin(&mut self) -> Result<()> {
        self.database.begin_reading()
    }

    fn read(&mut self, read: Read<'_>, each: Sink<'_>) -> Result<()> {
        let (rank, from) = self.ranked_from(read.ranked, read.filter);
        let columns: Vec<Column> = read.columns.iter().map(|&column| self.shape.columns[column].clone()).collect();
        let integer = self.dialect().column("", Type::INT64);
        let extras = read.extras.iter().chain(&rank);
        let mut operands: Vec<Operand<'_>> = columns.iter().map(|column| self.operand_of(column)).collect();
        operands.extend(extras.map(|sql| Operand { sql: sql.clone(), column: &integer }));
        let hashed = match read.hashed {
            Some(hashed) => hashed,
            None if read.is_few => return self.database.select_few(&operands, &from, each),
            None => return self.database.select(&operands, &from, None, each),
        };
        let inputs: Vec<Column> = hashed.iter().map(|&column| self.shape.columns[column].clone()).collect();
        let hashed: Vec<Operand<'_>> = inputs.iter().map(|column| self.operand_of(column)).collect();
        self.database.select_hashed(&operands, (columns.len() + read.extras.len(), &hashed), &from, each)
    }

    fn end(&mut self) -> Result<()> {
        self.database.rollback()
    }

    fn sql(&mut self) -> Option<&mut SqlSource> {
        Some(self)
    }

    fn into_database(self: Box<Self>) -> Option<Box<dyn Database>> {
        Some(self.database)
    }
}
