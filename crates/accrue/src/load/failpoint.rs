//! Named places at which tests make a run crash or lose its connection. Release builds have none.

use crate::{Error, ErrorKind, Result};

/// With `ACCRUE_FAILPOINT=name` the process dies here. With `name:lost` the connection is lost here, once.
pub fn failpoint(name: &str) -> Result<()> {
    use std::sync::atomic::{AtomicBool, Ordering};
    static WAS_LOST: AtomicBool = AtomicBool::new(false);
    if !cfg!(debug_assertions) {
        return Ok(());
    }
    match std::env::var("ACCRUE_FAILPOINT").unwrap_or_default().strip_prefix(name) {
        // As in a kill, no library gets to tidy up.
        Some("") => signal_hook::low_level::exit(137),
        Some(":lost") if !WAS_LOST.swap(true, Ordering::SeqCst) => {
            Err(Error::new(ErrorKind::Transient, "connection closed"))
        }
        _ => Ok(()),
    }
}
