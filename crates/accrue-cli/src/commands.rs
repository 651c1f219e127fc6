//! What each command asks of the library.

use std::path::Path;

use accrue::{Action, Connection, Error, Options, Project, Result, Row, Status};
use clap::CommandFactory;

use crate::args::{self, Cli, Command, Listing, Load, Shared};
use crate::output::Output;
use crate::{Exit, demo, progress};

pub fn dispatch(command: Command, shared: &Shared, output: Output) -> Result<Exit> {
    let in_project = |names: &[String], action| run(&Project::open(shared.path())?, names, action, shared, output);
    match command {
        Command::Demo { dir } => return demo::show(&dir, shared, output),
        Command::Load(flags) => return load(&flags, shared, output),
        Command::Run(chosen) => return in_project(&chosen.names, Action::Run),
        Command::Plan(chosen) => return in_project(&chosen.names, Action::Plan),
        Command::Verify(chosen) => return in_project(&chosen.names, Action::Verify),
        Command::Init { from, to } => init(&from, &to, shared, output)?,
        Command::Check(chosen) => {
            let project = Project::open(shared.path())?;
            let problems = project.check(&chosen.names)?;
            if !problems.is_empty() {
                return Err(problems.into());
            }
            output.checked(shared.path());
        }
        Command::History(listing) => {
            let mut runs = list(&listing, shared, Connection::history)?;
            runs.sort_by_key(|run| std::cmp::Reverse(run.started_at));
            output.history(&runs[..runs.len().min(listing.limit)]);
        }
        Command::Rejects(listing) => output.rejects(&list(&listing, shared, Connection::rejects)?),
        Command::Tables { connection } => {
            output.tables(&accrue::tables(&shared.surroundings(None)?.connection(&connection)?)?)
        }
        Command::Preview { connection, reading, limit } => {
            output.preview(&accrue::preview(
                &shared.surroundings(None)?.connection(&connection)?,
                &args::given(&reading),
                limit,
            )?);
        }
        Command::Serve { port, host, allow_host } => {
            if shared.full || shared.since.is_some() || shared.until.is_some() || shared.now.is_some() {
                return Err(Error::invalid("--full, --since, --until and --now do not apply to serve"));
            }
            let config = accrue_server::Config {
                project: shared.path().to_owned(),
                address: (host, port).into(),
                hosts: allow_host,
                jobs: shared.jobs,
            };
            accrue_server::serve(config, move |news| output.news(news))?;
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "accrue", &mut script);
            output.line(String::from_utf8_lossy(&script).trim_end());
        }
    }
    Ok(Exit::Done)
}

impl Shared {
    fn path(&self) -> &Path {
        self.project.as_deref().unwrap_or(Path::new("accrue.toml"))
    }

    /// The project that lends its connections to a command which needs none, or else an empty one
    /// with the `.env` that is here or beside `job`.
    fn surroundings(&self, job: Option<&Path>) -> Result<Project> {
        match Project::open(self.path()) {
            Err(_) if self.project.is_none() => Project::empty(
                job.and_then(Path::parent).filter(|_| !Path::new(".env").exists()).unwrap_or(Path::new("")),
            ),
            project => project,
        }
    }

    fn options(&self, action: Action, project: &Project) -> Result<Options> {
        let now = self.now.as_ref().map(|text| project.instant(text)).transpose()?;
        Ok(Options {
            action,
            full: self.full,
            since: self.since.clone(),
            until: self.until.clone(),
            now,
            jobs: self.jobs,
        })
    }
}

pub fn run(project: &Project, names: &[String], action: Action, shared: &Shared, output: Output) -> Result<Exit> {
    let reports = project.run(names, &shared.options(action, project)?, &progress::watch(output, action))?;
    if reports.is_empty() {
        return Err(Error::invalid("the project has no pipelines").help("add a [pipelines.NAME] section"));
    }
    let exit = |report: &accrue::Report| match (&report.cause, report.status) {
        (Some(error), _) => Exit::of(error),
        (None, Status::Skipped) if action == Action::Run => Exit::Failed,
        _ if action == Action::Verify && report.has_differences() => Exit::Differs,
        _ => Exit::Done,
    };
    Ok(reports.iter().map(exit).max().unwrap_or(Exit::Done))
}

fn load(flags: &Load, shared: &Shared, output: Output) -> Result<Exit> {
    let read = |path: &Path| {
        let malformed = |error| Error::invalid(format!("{} is not a job: {error}", path.display()));
        accrue::job_settings(serde_json::from_str(&accrue::read_text(path)?).map_err(malformed)?)
    };
    let mut settings = flags.job.as_deref().map_or_else(|| Ok(Row::new()), read)?;
    flags.override_settings(&mut settings)?;
    let action = [(flags.plan, Action::Plan), (flags.verify, Action::Verify)].into_iter().find(|(is_set, _)| *is_set);
    let project = shared.surroundings(flags.job.as_deref())?.with_only(settings);
    run(&project, &[], action.map_or(Action::Run, |(_, action)| action), shared, output)
}

fn init(from: &str, to: &str, shared: &Shared, output: Output) -> Result<()> {
    let path = shared.path();
    if path.exists() {
        return Err(
            Error::invalid(format!("{} exists already", path.display())).help("name another file with --project")
        );
    }
    let (text, variables) = accrue::draft_project(path.parent().unwrap_or(Path::new("")), from, to)?;
    std::fs::write(path, &text).map_err(|error| Error::failed(format!("cannot write {}: {error}", path.display())))?;
    output.say(&format!("Wrote {}, with a pipeline for each table.", path.display()));
    variables.iter().for_each(|name| output.say(&format!("Set {name} in the environment or in .env.")));
    output.say("Next: accrue plan, then accrue run.");
    Ok(())
}

/// Reads from the target that `--to` names, or else from each of the project's.
fn list<T>(
    listing: &Listing,
    shared: &Shared,
    read: fn(&Connection, Option<&str>, usize) -> Result<Vec<T>>,
) -> Result<Vec<T>> {
    let mut targets = Vec::new();
    if let Some(to) = &listing.to {
        targets.push(shared.surroundings(None)?.connection(to)?);
    } else if shared.project.is_none()
        && !shared.path().exists()
        && let Ok(target) = Project::empty("")?.connection_from_variables("OLAP")
    {
        targets.push(target);
    } else {
        let hint = |error: Error| Error::invalid(error.message()).help("name the target with --to");
        let project = Project::open(shared.path()).map_err(hint)?;
        if project.pipelines().is_empty() && !project.problems().is_empty() {
            return Err(project.problems().into());
        }
        for pipeline in project.pipelines() {
            targets.extend((!targets.contains(&pipeline.to)).then(|| pipeline.to.clone()));
        }
    }
    let found: Result<Vec<_>> =
        targets.iter().map(|target| read(target, listing.name.as_deref(), listing.limit)).collect();
    Ok(found?.into_iter().flatten().collect())
}
