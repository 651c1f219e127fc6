//! Tests of the built `accrue` command, against real databases.
//!
//! The conformance suite is written once, and runs for each route from one engine to another. An
//! engine whose server is not named by its variable has its tests reported as ignored.

/// Lists a module's tests.
macro_rules! cases {
    ($($name:ident),* $(,)?) => {
        pub const CASES: &[crate::Case] = &[$((concat!(module_path!(), "::", stringify!($name)), $name)),*];
    };
}

mod campaign;
mod commands;
mod conformance;
mod constraints;
mod duckdb;
mod engines;
mod expressions;
mod files;
mod manual;
mod mysql;
mod northwind;
mod postgres;
mod project;
mod released;
mod serve;
mod sqlite;
mod sqlserver;
mod trino;
mod types;
mod world;

use std::sync::RwLock;

use libtest_mimic::{Arguments, Trial};

use crate::engines::{Can, DUCKDB, ENGINES, Engine, ICEBERG, MYSQL, POSTGRES, SQLITE, SQLSERVER, TRINO};
use crate::world::World;

type Case = (&'static str, fn(&World));

/// Held alone by a test that must not meet the transactions of others.
static SERVER: RwLock<()> = RwLock::new(());

fn trials(cases: &'static [Case], from: &'static Engine, to: &'static Engine) -> impl Iterator<Item = Trial> {
    cases.iter().map(move |(name, test)| {
        let name = format!("{}::{}_to_{}", name.trim_start_matches("suite::"), from.name, to.name);
        let needs_quiet = name.contains("cursor") && from.abilities.contains(&Can::SeeEveryDatabase);
        let disturbs = [from, to].iter().any(|engine| engine.abilities.contains(&Can::SeeEveryDatabase));
        let trial = Trial::ignorable_test(name, move || {
            let _turn = (needs_quiet.then(|| SERVER.write()), (disturbs && !needs_quiet).then(|| SERVER.read()));
            let is_run = World::try_with(from, to, *test);
            Ok(is_run.map_or_else(libtest_mimic::Completion::ignored_with, |()| libtest_mimic::Completion::Completed))
        });
        trial.with_ignored_flag(!from.is_available() || !to.is_available())
    })
}

fn main() -> std::process::ExitCode {
    let mut all = Vec::new();
    for engine in ENGINES {
        if let Some(variable) = engine.variable.filter(|_| !engine.is_available()) {
            eprintln!("skipping the tests of {}, because {variable} is not set", engine.name);
        }
        all.extend(trials(northwind::CASES, &POSTGRES, engine));
        all.extend(files::INTO_EACH.iter().flat_map(|cases| trials(cases, &SQLITE, engine)));
        all.extend(trials(conformance::inside::CASES, engine, engine));
        let mut routes = vec![(*engine, *engine)];
        routes
            .extend([(*engine, &POSTGRES), (&POSTGRES, *engine)].into_iter().filter(|(from, to)| from.name != to.name));
        for (from, to) in routes {
            all.extend(conformance::ALL.iter().flat_map(|cases| trials(cases, from, to)));
        }
    }
    for to in [&ICEBERG, &POSTGRES] {
        all.extend(conformance::ALL.iter().flat_map(|cases| trials(cases, &TRINO, to)));
    }
    all.extend(
        [conformance::inside::CASES, trino::CASES, campaign::CASES]
            .into_iter()
            .flat_map(|cases| trials(cases, &TRINO, &ICEBERG)),
    );
    for cases in [commands::CASES, expressions::CASES, project::CASES, released::CASES, sqlite::CASES] {
        all.extend(trials(cases, &SQLITE, &SQLITE));
    }
    all.extend(files::INTO_ONE.iter().flat_map(|cases| trials(cases, &SQLITE, &SQLITE)));
    all.extend(trials(postgres::CASES, &POSTGRES, &POSTGRES));
    all.extend(trials(northwind::example::CASES, &POSTGRES, &POSTGRES));
    all.extend(trials(mysql::CASES, &MYSQL, &MYSQL).chain(trials(mysql::to_postgres::CASES, &MYSQL, &POSTGRES)));
    all.extend(trials(sqlserver::CASES, &SQLSERVER, &SQLSERVER));
    all.extend(trials(duckdb::CASES, &DUCKDB, &DUCKDB));
    for engine in [&POSTGRES, &SQLITE, &MYSQL, &DUCKDB] {
        all.extend(trials(types::CASES, engine, engine));
    }
    all.extend(serve::ALL.iter().flat_map(|cases| trials(cases, &SQLITE, &SQLITE)));
    all.extend(ENGINES.iter().flat_map(|engine| trials(serve::targets::CASES, &SQLITE, engine)));
    for engine in ENGINES {
        all.extend(trials(constraints::CASES, &SQLITE, engine));
        let other = if engine.name == POSTGRES.name { &MYSQL } else { &POSTGRES };
        all.extend([*engine, other].into_iter().flat_map(|from| trials(campaign::CASES, from, engine)));
    }
    all.extend([&POSTGRES, &SQLITE].into_iter().flat_map(|from| trials(campaign::exports::CASES, from, &DUCKDB)));
    all.extend(trials(campaign::findings::CASES, &MYSQL, &POSTGRES));
    all.extend(trials(manual::CASES, &POSTGRES, &POSTGRES));
    all.extend(trials(manual::servers::sql_server::CASES, &SQLSERVER, &SQLSERVER));
    all.extend(trials(manual::servers::trino::CASES, &TRINO, &ICEBERG));
    libtest_mimic::run(&Arguments::from_args(), all).exit_code()
}
