//! The driver's errors, as ours.

use mssql_tds::error::Error as Tds;

use crate::{Error, ErrorKind};

/// A repeated key: in an index, a constraint, or an index that is being made.
const CONFLICTS: [u32; 3] = [2601, 2627, 1505];
/// A deadlock, a table altered under a snapshot, a catalog that moved while it was read, a session that was killed, a
/// server that stops, and what Azure says while it moves or throttles a database.
const TRANSIENT: [u32; 14] = [1205, 3961, 601, 596, 6005, 4221, 10928, 10929, 40143, 40197, 40501, 40540, 40613, 49918];
/// From this severity on, the server closes the connection.
const FATAL: i32 = 20;

/// The TLS library tells a lost connection from a refused certificate only in words.
fn is_cut(reason: &str) -> bool {
    ["unexpected eof", "connection reset", "broken pipe"].iter().any(|words| reason.to_lowercase().contains(words))
}

impl From<Tds> for Error {
    fn from(error: Tds) -> Self {
        match &error {
            Tds::SqlServerError { diagnostics } if let Some(first) = diagnostics.errors.first() => {
                let kind = match first.number {
                    number if CONFLICTS.contains(&number) => ErrorKind::Conflict,
                    number if TRANSIENT.contains(&number) || first.class >= FATAL => ErrorKind::Transient,
                    _ => ErrorKind::Failed,
                };
                let details = diagnostics.errors.iter().skip(1).take(2);
                let error =
                    details.fold(Self::new(kind, &first.message), |error, next| error.note("detail", &next.message));
                match first.number {
                    3952 => error.help("set allow_snapshot_isolation on in every database that the source reads"),
                    41368 => error.help("set memory_optimized_elevate_to_snapshot on in that database"),
                    _ => error,
                }
            }
            Tds::OperationCancelledError(_) => Self::cancelled(),
            Tds::TlsError(source) | Tds::TlsHandshakeError { source, .. } if is_cut(&source.to_string()) => {
                Self::new(ErrorKind::Transient, format!("the connection closed while TLS was set up: {source}"))
            }
            Tds::TlsError(source) | Tds::TlsHandshakeError { source, .. } => {
                Self::failed(format!("TLS failed: {source}")).help(
                    "if the server made its own certificate, name a copy of it in ServerCertificate, \
                     or accept any with TrustServerCertificate=yes",
                )
            }
            Tds::Security(_) => Self::failed(format!("Windows sign-in failed: {error}"))
                .help("give a user and a password, or on Linux and macOS get a Kerberos ticket with kinit"),
            // To the driver, a reply that breaks off may be an error of protocol.
            Tds::Io(_)
            | Tds::ConnectionError(_)
            | Tds::ConnectionClosed(_)
            | Tds::TimeoutError(_)
            | Tds::ProtocolError(_)
            | Tds::SessionRecoveryFailed { .. }
            | Tds::BulkCopyError(_)
            | Tds::SessionNotRecoverable(_) => Self::new(ErrorKind::Transient, error.to_string()),
            _ => Self::failed(error.to_string()),
        }
    }
}
