//! Which rows were written since an earlier run, from a `rowversion` column, and who may still write.
//!
//! The greatest version seen would miss a transaction that commits late. A mark therefore holds the
//! least version that is not yet committed.

use super::SqlServer;
use super::catalog::{object_id, rows};
use crate::connectors::{Access, Dialect, Mark, Table};
use crate::types::{Fill, Value};
use crate::{ErrorKind, Result};

pub fn mark(server: &mut SqlServer, table: &Table, previous: Option<&str>) -> Result<Option<Mark>> {
    let computed: Vec<_> = table.columns.iter().filter(|column| column.fill == Fill::Computed).collect();
    // Another computed column may change with no write. In a target, a run's own writes would count.
    let ([version], Access::Source, false) = (&computed[..], server.access, server.is_read_only) else {
        return Ok(None);
    };
    if version.base != "rowversion" {
        return Ok(None);
    }
    // A restore starts a new fork. Altering the table or switching a partition moves its date.
    let about = if server.sql.is_babelfish {
        "pg_catalog.txid_snapshot_xmin(pg_catalog.txid_current_snapshot()), null"
    } else if !server.has_forks {
        "cast(min_active_rowversion() as bigint), null"
    } else {
        "cast(min_active_rowversion() as bigint),
            (select recovery_fork_guid from sys.database_recovery_status where database_id = db_id())"
    };
    let query = format!(
        "select {about}, object_id, modify_date from sys.objects where object_id = {} and type = 'U'",
        object_id(server, &table.name)
    );
    let Some([least, fork, id, altered]) = rows(server, &query)?.pop() else { return Ok(None) };
    let identity = xxhash_rust::xxh3::xxh3_128(format!("{} {fork} {id} {altered}", server.identity).as_bytes());
    let identity = format!("{identity:x} ");
    let earlier = previous.and_then(|token| token.strip_prefix(&identity)?.parse::<i64>().ok());
    let earlier = earlier.filter(|earlier| least.parse().is_ok_and(|least| *earlier <= least));
    let since = |earlier| {
        format!("{} >= {}", server.sql.quote(&version.name), server.sql.literal(Value::Int(earlier), version))
    };
    Ok(Some(Mark { name: "rowversion", written: earlier.map(since), token: identity + &least }))
}

pub fn open_transactions(server: &mut SqlServer) -> Result<Result<Vec<String>, String>> {
    if server.is_read_only {
        return Ok(Err("a read-only copy cannot see the transactions that are open on its primary".to_owned()));
    }
    // A transaction counts before it has written, since it may have read the clock. A statement outside
    // any is listed only among the requests, and a distributed transaction may have no session.
    let query = if server.sql.is_babelfish {
        "select l.virtualxid from pg_catalog.pg_locks l join sys.dm_exec_sessions s on s.session_id = l.pid
        where l.locktype = 'virtualxid' and s.program_name <> 'accrue' and s.database_id = db_id()"
    } else {
        "select transaction_id from (
            select transaction_id, session_id from sys.dm_tran_session_transactions
            union select transaction_id, session_id from sys.dm_exec_requests where transaction_id <> 0
        ) as t join sys.dm_exec_sessions s on s.session_id = t.session_id
        where s.is_user_process = 1 and isnull(s.program_name, '') <> 'accrue' and (s.database_id = db_id()
            or transaction_id in (select transaction_id from sys.dm_tran_database_transactions where database_id = db_id()))
        union select transaction_id from sys.dm_tran_active_transactions where transaction_type = 4"
    };
    match rows(server, query) {
        Ok(open) => Ok(Ok(open.into_iter().map(|[id]| id).collect())),
        Err(error) if error.kind() == ErrorKind::Failed => Ok(Err(format!(
            "the account cannot see open transactions, which GRANT VIEW SERVER STATE would allow, or in Azure VIEW DATABASE STATE ({})",
            error.message()
        ))),
        Err(error) => Err(error),
    }
}
