//! The periods that a partitioned target holds.

use jiff::civil::Date;

use crate::changes::periods::{Cut, digests};
use crate::connectors::Access;
use crate::layout::find_target;
use crate::types::find_column;
use crate::{Control, Pipeline, Result};

impl Pipeline {
    /// The first day of each period in the target, or `None` for rows with no date, and its number of rows.
    /// It counts the whole table.
    pub fn periods(&self, control: &Control) -> Result<Vec<(Option<Date>, u64)>> {
        let Some(partition) = &self.settings.partition else { return Ok(Vec::new()) };
        let mut database = self.to.open(Access::Preview)?;
        let interrupt = database.interrupt();
        control.watch(&interrupt);
        control.check()?;
        let (dialect, found) = (database.dialect(), find_target(&mut *database, &self.target())?);
        let columns = if found.exists { database.table(&found.name)?.columns } else { Vec::new() };
        let Some(column) = find_column(&columns, &partition.column) else { return Ok(Vec::new()) };
        let zone = self.zone.iana_name().unwrap_or("UTC");
        let cut = Cut { column: dialect.operand("", &columns[column]), every: partition.every, zone };
        let counted = digests(&mut *database, "0", &dialect.table(&found.name), Some(&cut))?;
        Ok(counted.into_iter().map(|(day, (rows, _))| (day.parse().ok(), rows)).collect())
    }
}
