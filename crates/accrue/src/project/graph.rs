//! How a project's pipelines bear on each other: their order, and the pairs that cannot both run.

use super::{Mode, Pipeline, query};
use crate::Problem;
use crate::names::{self, TableName};
use crate::problem::problem;

/// Whether two typed names can mean one table of one database.
pub fn is_same_table(a: &TableName, b: &TableName) -> bool {
    let schema = |name: &TableName| {
        name.schema
            .as_deref()
            .map(str::to_lowercase)
            .filter(|schema| !["public", "dbo", "main"].contains(&schema.as_str()))
    };
    a.name.to_lowercase() == b.name.to_lowercase() && schema(a) == schema(b)
}

pub fn find(pipelines: &[Pipeline], name: &str) -> Option<usize> {
    names::find(name, pipelines.iter().map(|pipeline| pipeline.name.as_str()))
}

/// The pipelines that a pipeline names, each with the setting that does.
fn named(pipeline: &Pipeline) -> Vec<(String, &String)> {
    let settings = &pipeline.settings;
    let after = settings.after.iter().map(|name| ("after".to_owned(), name));
    let follows = settings.follows.iter().map(|name| ("follows".to_owned(), name));
    let lookups = settings.lookups.iter().map(|(column, lookup)| (format!("lookups.{column}"), &lookup.pipeline));
    after.chain(follows).chain(lookups).collect()
}

/// For each pipeline, those that must succeed before it.
pub fn needs(pipelines: &[Pipeline]) -> Vec<Vec<usize>> {
    let targets: Vec<TableName> = pipelines.iter().map(|pipeline| TableName::parse(&pipeline.target())).collect();
    let needs_of = |(own, pipeline): (usize, &Pipeline)| {
        let (reads, named) = (pipeline.reads(), named(pipeline));
        let found: Vec<usize> = named.iter().filter_map(|(_, name)| find(pipelines, name)).collect();
        let feeds = |other: usize| {
            let writes_what_is_read = || reads.iter().any(|read| is_same_table(read, &targets[other]));
            let to = &pipelines[other].to;
            other != own
                && match pipeline.from.path().zip(to.path()).filter(|_| to.is_flat()) {
                    Some((from, to)) => crate::files::takes_in(from, to),
                    None => to.is_same_place(&pipeline.from) && writes_what_is_read(),
                }
        };
        let is_named = |other: usize| {
            found.contains(&other) || named.iter().any(|(_, name)| pipelines[other].written_as.as_ref() == Some(name))
        };
        (0..pipelines.len()).filter(|&other| feeds(other) || is_named(other)).collect()
    };
    pipelines.iter().enumerate().map(needs_of).collect()
}

/// A path of needs from `from` to `to`, both included.
pub fn path(needs: &[Vec<usize>], from: usize, to: usize) -> Option<Vec<usize>> {
    let mut came_from = vec![None; needs.len()];
    let mut queue = std::collections::VecDeque::from([from]);
    while let Some(current) = queue.pop_front() {
        for &next in &needs[current] {
            if next == to {
                let mut path: Vec<usize> = std::iter::successors(Some(current), |&step| came_from[step]).collect();
                path.reverse();
                path.push(to);
                return Some(path);
            }
            if next != from && came_from[next].is_none() {
                came_from[next] = Some(current);
                queue.push_back(next);
            }
        }
    }
    None
}

/// Problems between pipelines, each with the position of the one at fault. `written` has the name
/// of every pipeline in the project, also of those that are too broken to be among `pipelines`.
pub fn check(pipelines: &[Pipeline], written: &[String]) -> Vec<(usize, Problem)> {
    let mut problems = Vec::new();
    let needs = needs(pipelines);
    let targets: Vec<TableName> = pipelines.iter().map(|pipeline| TableName::parse(&pipeline.target())).collect();
    for (own, pipeline) in pipelines.iter().enumerate() {
        let mut report = |problem| problems.push((own, problem));
        for (setting, name) in named(pipeline) {
            match find(pipelines, name) {
                Some(other) => check_named(pipeline, &setting, &pipelines[other]).into_iter().for_each(&mut report),
                None if written.contains(name) => {}
                None => report(
                    problem!(setting, "there is no pipeline \"{name}\"", name = name)
                        .suggest(name, written.iter().map(String::as_str)),
                ),
            }
        }
        if let Some(cycle) = path(&needs, own, own).filter(|cycle| cycle.iter().all(|&member| member >= own)) {
            let names: Vec<&str> = cycle.iter().map(|&member| pipelines[member].name.as_str()).collect();
            report(problem!("after", "pipelines wait for each other in a cycle: {cycle}", cycle = names.join(" → ")));
        }
        let shares = |other: &usize| {
            is_same_table(&targets[own], &targets[*other]) && pipelines[*other].to.is_same_place(&pipeline.to)
        };
        for other in (0..own).filter(|_| pipeline.pattern().is_none()).filter(shares).map(|other| &pipelines[other]) {
            let (table, name) = (&targets[own], &other.name);
            let is_chosen =
                |pipeline: &Pipeline| pipeline.settings.into.as_ref().is_some_and(|into| !into.contains('{'));
            if pipeline.settings.removes_rows() || other.settings.removes_rows() {
                report(problem!(
                    "into",
                    "{other} also writes \"{table}\", and one would delete the other's rows",
                    other = name,
                    table = table
                ));
            } else if !is_chosen(pipeline) && !is_chosen(other) {
                report(problem!(
                    "into",
                    "{other} also writes \"{table}\"; set into, for example to \"{schema}_{table_}\"",
                    other = name,
                    table = table,
                    table_ = "{table}"
                ));
            }
        }
    }
    problems
}

fn check_named(pipeline: &Pipeline, setting: &str, other: &Pipeline) -> Option<Problem> {
    let name = &other.name;
    match setting {
        "after" => None,
        "follows" if other.settings.mode != Mode::Partition => {
            Some(problem!(setting, "{name} is not in mode \"partition\", so it has no periods to follow", name = name))
        }
        "follows"
            if !other.to.is_same_place(&pipeline.from)
                || !pipeline.reads().iter().any(|read| is_same_table(read, &TableName::parse(&other.target()))) =>
        {
            Some(problem!(
                setting,
                "the pipeline does not read \"{table}\", which {name} writes",
                table = other.target(),
                name = name
            ))
        }
        "follows" => {
            let columns = [&other.settings.partition.as_ref()?.column, &pipeline.settings.partition.as_ref()?.column];
            let table = TableName::parse(&other.target());
            let sign =
                query::reads_across_periods(pipeline.settings.query.as_ref()?, &table, columns.map(String::as_str))?;
            Some(problem!(setting, "the query reads across periods, with {sign}; remove follows", sign = sign))
        }
        _ if other.settings.surrogate_key.is_none() => {
            Some(problem!(setting, "{name} has no surrogate_key to look up", name = name))
        }
        _ if !other.to.is_same_place(&pipeline.to) => {
            Some(problem!(setting, "{name} writes to another database", name = name))
        }
        _ => None,
    }
}
