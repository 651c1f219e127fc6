use std::sync::Mutex;

use jiff::SignedDuration;
use jiff::civil::{DateTime, date};
use mssql_tds::connection::client_context::ClientContext;
use mssql_tds::connection::tds_client::{ResultSet, StatementResult, TdsClient};
use mssql_tds::connection_provider::tds_connection_provider::TdsConnectionProvider;
use mssql_tds::core::{EncryptionSetting, TdsResult};
use mssql_tds::datatypes::column_values::{ColumnValues, SqlDateTime2};
use tokio::runtime::Runtime;

use super::{Can, Engine, Session};

/// Holds `sqlserver://user:password@host:port`, for an account that may make databases.
const VARIABLE: &str = "ACCRUE_TEST_SQLSERVER";

/// Babelfish cannot make or drop two databases at once.
static CATALOG: Mutex<()> = Mutex::new(());

pub const SQLSERVER: Engine = Engine {
    name: "sqlserver",
    variable: Some(VARIABLE),
    abilities: &[Can::OverlapWriters, Can::CascadeDeletes],
    words: &[
        ("text", "nvarchar(max)"),
        ("double", "float"),
        ("timestamp", "datetime2"),
        ("instant", "datetimeoffset"),
        ("wide", "decimal(38,10)"),
        ("nocase", "nvarchar(50) collate Latin1_General_CI_AS"),
        ("identity", "int identity primary key"),
        (
            "insert_unknown_member",
            "set identity_insert t on; insert into t (sk, v) values (-1, 'unknown'); set identity_insert t off",
        ),
        ("month_of_day", "datefromparts(year(day), month(day), 1)"),
        ("utc", "+00:00"),
    ],
    create: |name, _| {
        let (mut master, _turn) = (connect(&url("master")), CATALOG.lock());
        master.run(&format!("create database {name}")).unwrap();
        // Babelfish always allows snapshots, and refuses to be told.
        let _ = master.run(&format!("alter database {name} set allow_snapshot_isolation on"));
        url(name)
    },
    connect,
    destroy: |name| {
        let (mut master, _turn) = (connect(&url("master")), CATALOG.lock());
        let _ = master.run(&format!("alter database {name} set single_user with rollback immediate"));
        let _ = master.run(&format!("drop database {name}"));
    },
};

fn url(database: &str) -> String {
    format!("{}/{database}?TrustServerCertificate=yes", std::env::var(VARIABLE).unwrap())
}

struct Client(TdsClient, Runtime);

fn connect(url: &str) -> Box<dyn Session> {
    let (account, place) = url.trim_start_matches("sqlserver://").rsplit_once('@').unwrap();
    let (host, database) = place.split('?').next().unwrap().split_once('/').unwrap();
    let (host, (user, password)) = (host.replace(':', ","), account.split_once(':').unwrap());
    let mut context = ClientContext::with_data_source(&host);
    (context.user_name, context.password, context.database) = (user.into(), password.into(), database.into());
    context.encryption_options.mode = EncryptionSetting::Required;
    context.encryption_options.trust_server_certificate = true;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let client = runtime.block_on(TdsConnectionProvider::new().create_client(context, &host, None)).unwrap();
    Box::new(Client(client, runtime))
}

/// The statements one by one, since some must start a batch, with `N` before each string that needs it.
fn statements(sql: &str) -> Vec<String> {
    let (mut statements, mut quote, mut start) = (vec![String::new()], None, None);
    for c in sql.chars() {
        let statement = statements.last_mut().unwrap();
        match (quote, c) {
            (None, ';') => {
                statements.push(String::new());
                continue;
            }
            (None, '\'' | '"') => {
                if !statement.ends_with(c) {
                    start = (c == '\'').then_some(statement.len());
                }
                quote = Some(c);
            }
            _ if quote == Some(c) => quote = None,
            (Some(_), _) if !c.is_ascii() => start.take().into_iter().for_each(|at| statement.insert(at, 'N')),
            _ => {}
        }
        statement.push(c);
    }
    statements
}

fn clock(first_year: i16, days: i64, nanos: i64) -> String {
    let start: DateTime = date(first_year, 1, 1).into();
    let clock = start + SignedDuration::from_hours(days * 24) + SignedDuration::from_nanos(nanos);
    clock.to_string().replace('T', " ")
}

fn text(value: ColumnValues) -> Option<String> {
    let datetime2 = |at: SqlDateTime2| clock(1, at.days.into(), at.time.time_nanoseconds as i64 * 100);
    Some(match value {
        ColumnValues::Null => return None,
        ColumnValues::Bit(x) => u8::from(x).to_string(),
        ColumnValues::TinyInt(x) => x.to_string(),
        ColumnValues::SmallInt(x) => x.to_string(),
        ColumnValues::Int(x) => x.to_string(),
        ColumnValues::BigInt(x) => x.to_string(),
        ColumnValues::Real(x) => x.to_string(),
        ColumnValues::Float(x) => x.to_string(),
        ColumnValues::Decimal(x) | ColumnValues::Numeric(x) => x.to_string(),
        ColumnValues::String(text) => text.to_utf8_string(),
        ColumnValues::Xml(xml) => xml.as_string(),
        ColumnValues::Uuid(uuid) => uuid.to_string(),
        ColumnValues::Date(day) => clock(1, day.get_days().into(), 0)[..10].to_owned(),
        ColumnValues::DateTime2(at) => datetime2(at),
        ColumnValues::DateTimeOffset(at) => datetime2(at.datetime2) + "+00",
        other => format!("{other:?}"),
    })
}

async fn run(client: &mut TdsClient, sql: &str) -> TdsResult<Vec<Vec<Option<String>>>> {
    let mut rows = Vec::new();
    for statement in statements(sql) {
        let mut has_rows = matches!(client.execute(statement, ()).await?, StatementResult::Rows);
        while has_rows || client.advance_to_rows().await? {
            while let Some(row) = client.next_row().await? {
                rows.push(row.into_iter().map(text).collect());
            }
            has_rows = false;
        }
    }
    Ok(rows)
}

impl Session for Client {
    fn run(&mut self, sql: &str) -> Result<Vec<Vec<Option<String>>>, String> {
        self.1.block_on(run(&mut self.0, sql)).map_err(|error| error.to_string())
    }
}
