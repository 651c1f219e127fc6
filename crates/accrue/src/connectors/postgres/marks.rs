//! Which rows were written since an earlier run, from the transaction id that each row version carries.
//!
//! The greatest id seen would miss a transaction that commits late. A mark therefore holds the next
//! id to be given out, and every earlier one that had not finished, subtransactions included.

use serde::{Deserialize, Serialize};

use super::catalog::fields;
use super::{Postgres, Sql};
use crate::Result;
use crate::connectors::catalog::rows;
use crate::connectors::{Access, Database, Dialect, Mark, Table, Written, count_written, list, parse_counts};

/// Rows hold only the low 32 bits of an id, which can be compared while they are this close.
const FURTHEST: u64 = 1_000_000_000;
/// The most ids to ask the status of, and the most unfinished ones to list.
const MOST_ASKED: u64 = 100_000;
const MOST_LISTED: usize = 500;
/// The most rows to find again by their places.
const MOST_PLACES: u64 = 250_000;

#[derive(Serialize, Deserialize)]
struct Token {
    /// Changes whenever ids stop telling the whole story: a restart, which any restore or failover
    /// needs; a swapped table or partition; an altered column; a renamed enum label.
    identity: String,
    next: u64,
    unfinished: Vec<u64>,
}

/// Whether ids can tell what is written to the table `$1`, what they depend on, and which are unfinished if no more
/// than `$3` may be. With `$2`, the transaction's own counts as finished, so that the rows which it writes count as old.
pub const MARK: &str = "with recursive own as materialized (select $1::text::regclass::oid),
    family(oid) as (table own union all select inhrelid from pg_inherits join family on inhparent = family.oid),
    ids as materialized (
        select own, txid_snapshot_xmin(now) as low, greatest(txid_snapshot_xmax(now), own + 1) as high
        from txid_current_snapshot() now, (select case when $2 then txid_current() else 0 end) as t(own)
    )
    select ((select bool_and((select relkind in ('r', 'p') and not relrowsecurity from pg_class where oid = f.oid))
            from family f) and has_table_privilege((table own), 'select'))::text,
        concat_ws(' ', (select oid from pg_database where datname = current_database()),
            (select string_agg(oid::text, ' ' order by oid) from family),
            (select sum(xmin::text::bigint) from pg_inherits where inhrelid = any(array(table family))),
            (select string_agg(attnum || ':' || xmin, ' ' order by attnum) from pg_attribute where attrelid = (table own)),
            (select sum(hashtext(oid || enumlabel)) from pg_enum)),
        low::text, high::text,
        case when high - low <= $3::bigint then (select string_agg(id::text, ' ' order by id)
            from generate_series(low, high - 1) id where txid_status(id) = 'in progress' and id <> own) end
    from ids";

pub fn mark(postgres: &mut Postgres, table: &Table, previous: Option<&str>) -> Result<Option<Mark>> {
    let (name, is_target) = (Sql.table(&table.name), postgres.access == Access::Target);
    let question = postgres.questions.mark.clone();
    let answer =
        postgres.ask(async |client| client.query_one(&question, &[&name, &is_target, &(MOST_ASKED as i64)]).await)?;
    let [usable, identity, low, high, unfinished] = fields(&answer);
    let (Ok(low), Ok(high), "true") = (low.parse::<u64>(), high.parse::<u64>(), &*usable) else { return Ok(None) };

    let mut unfinished: Vec<u64> = unfinished.split(' ').filter_map(|id| id.parse().ok()).collect();
    let mut next = high;
    if high - low > MOST_ASKED || unfinished.len() > MOST_LISTED {
        (next, unfinished) = (low, Vec::new());
    }
    let identity = xxhash_rust::xxh3::xxh3_128(format!("{} {identity}", postgres.identity).as_bytes());
    let token = Token { identity: format!("{identity:x}"), next, unfinished };
    let earlier = previous.and_then(|text| serde_json::from_str::<Token>(text).ok());
    let earlier = earlier.filter(|earlier| {
        earlier.identity == token.identity && high.checked_sub(earlier.next).is_some_and(|age| age < FURTHEST)
    });
    Ok(Some(Mark {
        name: "xmin",
        token: serde_json::to_string(&token).expect("a token is plain data"),
        written: earlier.map(|earlier| written_since(&earlier)),
    }))
}

fn written_since(token: &Token) -> String {
    let xid = |id: u64| format!("'{}'::xid", id as u32);
    // A frozen row keeps its id, which may have wrapped around and so seem to lie far in the future.
    let mut condition = format!("age(xmin) <= (select age({})) and age(xmin) > -{}", xid(token.next), FURTHEST / 100);
    if !token.unfinished.is_empty() {
        condition += &format!(" or xmin in ({})", list(&token.unfinished, |id| xid(*id)));
    }
    format!("({condition})")
}

/// Notes where the written rows lie while counting them, which spares a second scan to read them.
pub fn find_written(postgres: &mut Postgres, table: &str, written: &str, estimate: Option<u64>) -> Result<Written> {
    // The server holds the whole list in memory before it can tell that it is too long, so a large table is sampled.
    let sample = format!("select 1000 * count(*) from {table} tablesample system (0.1) where {written}");
    let is_short = match estimate {
        Some(rows) => rows <= 20 * MOST_PLACES || parse_counts(postgres.query(&sample)?)? <= [2 * MOST_PLACES],
        None => false,
    };
    if !is_short {
        return count_written(postgres, table, written);
    }
    let query = format!(
        "select n, coalesce(cardinality(places), 0), case when cardinality(places) <= {MOST_PLACES} then places end
        from (select count(*) as n, array_agg(ctid) filter (where {written}) as places from {table}) as found"
    );
    let [all, count, places] = rows(postgres, &query)?.remove(0);
    let [all, count] = parse_counts(vec![vec![Some(all), Some(count)]])?;
    // Those pages have just been read, and the planner would scan the table sooner than read them again.
    postgres.defer("set local random_page_cost = 0.1")?;
    // Partitions have places in common.
    let condition =
        if places.is_empty() { written.to_owned() } else { format!("ctid = any('{places}'::tid[]) and {written}") };
    Ok(Written { rows: all, written: count, condition })
}

/// Rows that were appended last lie at the end, and the server can scan from a given page on.
pub fn locate(postgres: &mut Postgres, table: &Table, condition: &str) -> Result<(u64, String)> {
    let is_stored = mark(postgres, table, None)?.is_some();
    let page = if is_stored { "(t.ctid::text::point)[0]::bigint" } else { "0" };
    let query = format!("select count(*), min({page}) filter (where {condition}) from {} as t", Sql.table(&table.name));
    let [rows, first] = parse_counts(postgres.query(&query)?)?;
    Ok((rows, if first > 0 { format!("t.ctid >= '({first},0)'") } else { "1 = 1".to_owned() }))
}

/// Every account may read pg_locks. A transaction counts before it has written, since its now() is
/// already fixed; once prepared it goes by its id alone.
pub const OPEN_TRANSACTIONS: &str = "select 'standby' where pg_is_in_recovery()
    union all
    select coalesce(l.virtualxid, l.transactionid::text) from pg_locks l join pg_stat_activity a using (pid)
    where l.locktype in ('virtualxid', 'transactionid') and l.granted and l.mode = 'ExclusiveLock'
      and a.datname = current_database() and a.usesysid is not null and a.application_name <> 'accrue'
      and pid <> pg_backend_pid()
    union all
    select transaction::text from pg_prepared_xacts where database = current_database()";

pub fn open_transactions(postgres: &mut Postgres) -> Result<Result<Vec<String>, String>> {
    Ok(unless_standby(rows(postgres, OPEN_TRANSACTIONS)?.into_iter().map(|[id]| id).collect()))
}

/// What [`OPEN_TRANSACTIONS`] gave, if it can be believed.
pub fn unless_standby(open: Vec<String>) -> Result<Vec<String>, String> {
    if open.iter().any(|id| id == "standby") {
        return Err("a standby cannot see the transactions that are open on its primary".to_owned());
    }
    Ok(open)
}
