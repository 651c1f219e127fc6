//! The commands and their flags.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use accrue::{Error, Result, Row};
use clap::{Args, Parser, Subcommand};
use serde::Serialize;
use serde_json::json;

/// Moves rows from operational databases into a warehouse, again and again, with no row duplicated
/// or lost and no value changed in silence.
#[derive(Parser)]
#[command(
    name = "accrue",
    version,
    max_term_width = 110,
    after_help = "\
Examples:
  accrue demo
  accrue load --from postgres://ana@db/shop --table orders --to warehouse.db
  accrue init --from postgres://ana@db/shop --to warehouse.db && accrue run

Exit codes: 0 done, 1 a run failed, 2 the command or project is invalid, 3 verify found a difference"
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub shared: Shared,
}

#[derive(Args)]
#[command(next_help_heading = "Shared options")]
pub struct Shared {
    /// The project file [default: accrue.toml]
    #[arg(long, global = true, value_name = "FILE")]
    pub project: Option<PathBuf>,
    /// Print one JSON object a line
    #[arg(long, global = true)]
    pub json: bool,
    /// Print nothing but errors and JSON
    #[arg(long, short, global = true)]
    pub quiet: bool,
    /// Ignore saved state, and examine everything
    #[arg(long, global = true)]
    pub full: bool,
    /// Backfill from this value of the cursor or partition column
    #[arg(long, global = true, value_name = "D")]
    pub since: Option<String>,
    /// Backfill up to and including this value
    #[arg(long, global = true, value_name = "D")]
    pub until: Option<String>,
    /// The clock for windows and versions, such as 2026-04-02T02:00:00Z
    #[arg(long, global = true, value_name = "TIMESTAMP")]
    pub now: Option<String>,
    /// How many pipelines may run at once [default: 4, and 12 while small ones wait on a slow link]
    #[arg(long, global = true, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Make a sample shop and a project, load it, change it, and load it again
    Demo {
        #[arg(default_value = "accrue-demo")]
        dir: PathBuf,
    },
    /// Run one pipeline from flags or a job, with no project file
    #[command(after_help = "\
Examples:
  accrue load --from shop.db --table customers --to postgres://ana@dw/bi
  accrue load --from \"$OLTP_URL\" --table 'sales.*' --to warehouse.db --mode upsert --deletes delete
  accrue load --from shop.db --table customers --to warehouse.db --into DimCustomers --key id \\
      --map id=id --map 'Name=upper(name)' --map \"Place=concat_ws(' ', city, country)\"
  accrue load --job customers.json")]
    Load(Box<Load>),
    /// Write a project file with a pipeline for each table of a source
    #[command(after_help = "Example:\n  accrue init --from postgres://ana@db/shop --to warehouse.db")]
    Init {
        /// The source
        #[arg(long, value_name = "CONNECTION")]
        from: String,
        /// The warehouse
        #[arg(long, value_name = "CONNECTION")]
        to: String,
    },
    /// Check the project against the live schemas, and report every problem
    Check(Names),
    /// Run pipelines, each after those that it depends on
    #[command(
        after_help = "Examples:\n  accrue run\n  accrue run orders+ --full\n  accrue run orders --since 2026-01-01 --until 2026-01-31"
    )]
    Run(Names),
    /// Show what a run would insert, update, delete and reject
    Plan(Names),
    /// Compare every row of the source with the target, trusting no saved state
    Verify(Names),
    /// List past runs, newest first
    History(Listing),
    /// List the bad rows that are set aside
    Rejects(Listing),
    /// List a database's tables and their columns
    #[command(after_help = "Example:\n  accrue tables postgres://ana@db/shop")]
    Tables {
        /// A name in [connections], a URL or a path
        connection: String,
    },
    /// Show the first rows of a table or a query
    #[command(after_help = "Example:\n  accrue preview shop.db --table orders")]
    Preview {
        /// A name in [connections], a URL or a path
        connection: String,
        #[command(flatten)]
        reading: Reading,
        /// How many rows to show
        #[arg(long, default_value_t = 10, value_name = "N")]
        limit: usize,
    },
    /// Run pipelines on their schedules, and serve the dashboard and the HTTP API
    #[command(
        after_help = "Examples:\n  accrue serve\n  ACCRUE_TOKEN=... accrue serve --host 0.0.0.0 --allow-host etl.example.com"
    )]
    Serve {
        /// The port to listen on, or 0 for any that is free
        #[arg(long, default_value_t = 8417, value_name = "N")]
        port: u16,
        /// The address to listen on
        #[arg(long, default_value = "127.0.0.1", value_name = "ADDRESS")]
        host: std::net::IpAddr,
        /// A name by which browsers may reach the server, beside localhost. May be repeated
        #[arg(long, value_name = "NAME")]
        allow_host: Vec<String>,
    },
    /// Print a script that completes commands in a shell
    #[command(after_help = "Example:\n  accrue completions bash > ~/.local/share/bash-completion/completions/accrue")]
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct Names {
    /// Pipelines, or all if none is named. NAME+ adds those downstream, and +NAME those upstream
    #[arg(value_name = "NAME")]
    pub names: Vec<String>,
}

#[derive(Args)]
pub struct Listing {
    /// A pipeline, or all if none is named. One that `load` ran is called after its target table
    pub name: Option<String>,
    /// The target to look in, in place of the project's
    #[arg(long, value_name = "CONNECTION")]
    pub to: Option<String>,
    /// How many to list
    #[arg(long, default_value_t = 100, value_name = "N")]
    pub limit: usize,
}

/// The flags that say what to read. Each is the setting of the same name.
#[derive(Args, Serialize)]
pub struct Reading {
    /// The table or sheet to read. '*' or 'sales.*' stands for many
    #[arg(long)]
    table: Option<String>,
    /// A query to read, in the source's own SQL
    #[arg(long, value_name = "SQL", allow_hyphen_values = true)]
    query: Option<String>,
    /// A filter: in the source's own SQL, or an expression for a file
    #[arg(long = "where", value_name = "SQL", allow_hyphen_values = true)]
    #[serde(rename = "where")]
    filter: Option<String>,
    /// What parts the fields of a CSV file, such as ';' or tab [default: found from the file]
    #[arg(long, value_name = "CHARACTER")]
    delimiter: Option<String>,
    /// The encoding of a text file, such as windows-1252 [default: UTF-8, or what a byte-order mark says]
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// How dates are written in text, such as %d/%m/%Y [default: found from the values]
    #[arg(long, value_name = "FORMAT")]
    date_format: Option<String>,
    /// The decimal mark of a file, '.' or ',' [default: found from the values]
    #[arg(long, value_name = "MARK")]
    decimal: Option<String>,
    /// How many lines are above a file's header [default: found from the file]
    #[arg(long, value_name = "N")]
    skip_rows: Option<u64>,
    /// What to do with a file's totals, notes and units [default: skip the sure ones, and stop at others]
    #[arg(long, value_name = "skip|keep")]
    extra_rows: Option<String>,
}

/// The flags of `load`. Those that are not skipped are the settings of the same name.
#[derive(Args, Serialize)]
pub struct Load {
    /// A job in JSON. Other flags override what it says
    #[arg(long, value_name = "FILE")]
    #[serde(skip)]
    pub job: Option<PathBuf>,
    /// Show what would happen, and write nothing
    #[arg(long, conflicts_with = "verify")]
    #[serde(skip)]
    pub plan: bool,
    /// Compare every row, and write nothing
    #[arg(long)]
    #[serde(skip)]
    pub verify: bool,

    /// The source: a URL, a path or a name in [connections] [default: $OLTP_URL]
    #[arg(long, value_name = "CONNECTION")]
    from: Option<String>,
    /// The target [default: $OLAP_URL]
    #[arg(long, value_name = "CONNECTION")]
    to: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    reading: Reading,
    /// The target table. {schema} and {table} stand for the source's [default: the source's name]
    #[arg(long, value_name = "TABLE")]
    into: Option<String>,
    /// A target column, and the SQL expression that fills it. May be repeated
    #[arg(long, value_name = "TARGET=EXPR")]
    #[serde(skip)]
    map: Vec<String>,
    /// Load every source column, with --map overriding or adding
    #[arg(long)]
    all_columns: bool,
    /// The business key: target columns, with commas [default: the source's primary key]
    #[arg(long, value_delimiter = ',', value_name = "COLUMNS", value_parser = trimmed)]
    key: Vec<String>,
    /// What a run does to the target [default: insert]
    #[arg(long, value_parser = ["insert", "upsert", "replace", "append", "partition", "history"])]
    mode: Option<String>,
    /// What happens to rows that have gone from the source [default: keep]
    #[arg(long, value_parser = ["keep", "delete", "flag", "on_full"])]
    deletes: Option<String>,
    /// A source column or expression that grows when a row changes
    #[arg(long, value_name = "SQL")]
    cursor: Option<String>,
    /// Also examine this far back, such as '3 days'
    #[arg(long, value_name = "TIME")]
    lookback: Option<String>,
    /// The column and period of mode partition, such as created_at:month
    #[arg(long, value_name = "COLUMN:PERIOD")]
    #[serde(skip)]
    partition: Option<String>,
    /// An integer column that the target generates
    #[arg(long, value_name = "COLUMN")]
    surrogate_key: Option<String>,
    /// The columns in which a change opens a version [default: all]
    #[arg(long, value_delimiter = ',', value_name = "COLUMNS", value_parser = trimmed)]
    track: Vec<String>,
    /// Another name for the column valid_from
    #[arg(long, value_name = "COLUMN")]
    valid_from: Option<String>,
    /// Another name for the column valid_to
    #[arg(long, value_name = "COLUMN")]
    valid_to: Option<String>,
    /// Another name for the column is_current
    #[arg(long, value_name = "COLUMN")]
    is_current: Option<String>,
    /// Another name for the column deleted_at
    #[arg(long, value_name = "COLUMN")]
    deleted_at: Option<String>,
    /// Stop at a bad row, or set it aside and load the rest [default: fail]
    #[arg(long, value_parser = ["fail", "reject"])]
    on_bad_row: Option<String>,
    /// Let a source with no rows empty the target
    #[arg(long)]
    allow_empty: bool,
    /// Round decimals and fractions of a second to the target's precision
    #[arg(long)]
    allow_rounding: bool,
    /// Write text to a CSV file as it is, even where a spreadsheet would run it as a formula
    #[arg(long)]
    allow_formulas: bool,
    /// The zone in which zoned values have their days and months [default: UTC]
    #[arg(long, value_name = "ZONE")]
    timezone: Option<String>,
}

#[expect(clippy::unnecessary_wraps, reason = "clap takes a parser that may fail")]
fn trimmed(text: &str) -> Result<String> {
    Ok(text.trim().to_owned())
}

/// The settings that flags give. A flag that is absent gives none.
pub fn given(flags: &impl Serialize) -> Row {
    let mut settings = json!(flags).as_object().cloned().unwrap_or_default();
    settings.retain(|_, value| ![json!(null), json!(false), json!([])].contains(value));
    settings
}

impl Load {
    /// Puts the flags' settings over `settings`.
    pub fn override_settings(&self, settings: &mut Row) -> Result<()> {
        settings.extend(given(self));
        for (n, mapping) in self.map.iter().enumerate() {
            let target =
                |mapping: &'_ str| mapping.split('=').next().unwrap_or_default().trim().trim_matches('"').to_owned();
            if self.map[..n].iter().any(|earlier| target(earlier) == target(mapping)) {
                return Err(Error::invalid(format!("the column \"{}\" is mapped twice", target(mapping))));
            }
            // A name alone loads the column as it is.
            let expression = mapping.split_once('=').map_or(mapping.as_str(), |(_, expression)| expression);
            if let Some(columns) = settings.entry("columns").or_insert(json!({})).as_object_mut() {
                columns.insert(target(mapping), expression.into());
            }
        }
        if let Some(partition) = &self.partition {
            let (column, every) = partition
                .rsplit_once(':')
                .ok_or_else(|| Error::invalid("--partition takes a column and a period, such as created_at:month"))?;
            settings.insert("partition".to_owned(), json!({ "column": column, "every": every }));
        }
        Ok(())
    }
}
