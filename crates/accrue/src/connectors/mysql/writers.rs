//! The transactions that are open and may yet write, from InnoDB's own report.
//!
//! `information_schema.innodb_trx` would be easier to read, but it is a copy that is renewed only once
//! nobody has looked at it for a tenth of a second.

use std::time::Duration;

use super::MySql;
use crate::Result;
use crate::connectors::catalog::rows;

/// How many times to look for a running statement's transaction.
const LOOKS: usize = 50;
/// The server's code for a missing privilege.
const DENIED: u16 = 1227;

pub fn open_transactions(mysql: &mut MySql) -> Result<Result<Vec<String>, String>> {
    let statements = "select id, user = 'system user' from information_schema.processlist
        where user = 'system user' and command <> 'Daemon'
            or info is not null and info not rlike '^[[:space:](]*(select|show|do|set|create|alter|drop)[[:space:]]'";
    let (mut open, mut unnamed) = (Vec::new(), None::<Vec<String>>);
    for _ in 0..LOOKS {
        let running: Vec<[String; 2]> = rows(mysql, statements)?;
        if running.iter().any(|[_, is_replica]| is_replica == "1") {
            return Ok(Err("a replica cannot see the transactions that are open on its primary".to_owned()));
        }
        let Some(report) = report(mysql)? else {
            let [account] = rows(mysql, "select current_user()")?.remove(0);
            let (user, host) = account.rsplit_once('@').unwrap_or((&account, "%"));
            return Ok(Err(format!(
                "open transactions cannot be seen without GRANT PROCESS ON *.* TO '{user}'@'{host}'"
            )));
        };
        if report.contains("... truncated...") {
            return Ok(Err("the server has more transactions than it can list".to_owned()));
        }
        let writers = writers(&report);
        open.extend(writers.iter().map(|(id, _)| id.to_string()));
        // A statement's now() is fixed when it starts, and its transaction has no id until it first writes.
        let is_unnamed = |connection: &String| {
            unnamed.as_ref().is_none_or(|before| before.contains(connection))
                && !writers.iter().any(|(_, its)| *its == Some(connection))
        };
        let still: Vec<String> = running.into_iter().map(|[connection, _]| connection).filter(is_unnamed).collect();
        if still.is_empty() {
            open.sort_unstable();
            open.dedup();
            return Ok(Ok(open));
        }
        unnamed = Some(still);
        std::thread::sleep(Duration::from_millis(20));
    }
    Ok(Err("a statement is running that has not written yet, and may".to_owned()))
}

/// InnoDB's report, if the account may see it.
fn report(mysql: &mut MySql) -> Result<Option<String>> {
    use mysql_async::prelude::Queryable;
    mysql.call(async |connection| {
        match connection.query_first::<(String, String, Vec<u8>), _>("show engine innodb status").await {
            Err(mysql_async::Error::Server(error)) if error.code == DENIED => Ok(None),
            row => Ok(row?.map(|(_, _, report)| String::from_utf8_lossy_owned(report))),
        }
    })
}

/// The id of each transaction that has written, and that of its connection if it has one.
fn writers(report: &str) -> Vec<(u64, Option<&str>)> {
    let entries = report.split("\n---TRANSACTION ").skip(1).filter_map(|entry| {
        let (id, rest) = entry.split_once(", ")?;
        let connection = rest.split_once(" thread id ").and_then(|(_, rest)| rest.split(',').next());
        // One that has only read shows an address, or a number too large for an id.
        let id = id.parse().ok().filter(|id| *id < 1 << 48 && !rest.starts_with("not started"))?;
        Some((id, connection))
    });
    entries.collect()
}
