//! Which rows were written since an earlier run, from the transaction id that each row version carries.
//!
//! The greatest id seen would miss a transaction that commits late. A mark therefore holds the next
//! id to be given out, and every earlier one that had not finished, subtransactions included.

use serde::{Deserialize, Serialize};

use super::Postgres;
use super::catalog::{oid, rows};
use crate::Result;
use crate::connectors::{Access, Database, Mark, Table, Written, count_written, list, parse_counts};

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

pub fn mark(postgres: &mut Postgres, table: &Table, previous: Option<&str>) -> Result<Option<Mark>> {
    let oid = oid(&table.name);
    // The target's own transaction counts as finished, so that the rows which it writes count as old.
    let own = if postgres.access == Access::Target { "txid_current()" } else { "0" };
    let query = format!(
        "with recursive family(oid) as (
            select {oid}::oid union all select inhrelid from pg_inherits join family on inhparent = family.oid
        )
        select bool_and(relkind in ('r', 'p') and not relrowsecurity) and has_table_privilege({oid}, 'select'),
            concat_ws(' ', (select oid from pg_database where datname = current_database()),
                string_agg(c.oid::text, ' ' order by c.oid),
                (select sum(xmin::text::bigint) from pg_inherits where inhrelid = any(array(table family))),
                (select string_agg(attnum || ':' || xmin, ' ' order by attnum) from pg_attribute where attrelid = {oid}),
                (select sum(hashtext(oid || enumlabel)) from pg_enum))
        from pg_class c where c.oid = any(array(table family));
        select low, high, case when high - low <= {MOST_ASKED} then
            (select concat(string_agg(id::text, ' ' order by id)) from generate_series(low, high - 1) id
             where txid_status(id) = 'in progress' and id <> {own}) else low::text end
        from txid_current_snapshot() now, txid_snapshot_xmin(now) low, greatest(txid_snapshot_xmax(now), {own} + 1) high"
    );
    let [[usable, identity, _], [low, high, unfinished]] = &rows(postgres, &query)?[..] else { return Ok(None) };
    let (Ok(low), Ok(high), "t") = (low.parse::<u64>(), high.parse::<u64>(), usable.as_str()) else { return Ok(None) };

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
    // The server holds the whole list in memory before it can tell that it is too long.
    if estimate.is_none_or(|rows| rows > 20 * MOST_PLACES) {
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
