//! Watches the clock and the project file, and starts the runs that the timetable says.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use accrue::Options;
use jiff::Timestamp;

use crate::history::Past;
use crate::runs::{self, Order};
use crate::timetable::{self, Due, Timetable};
use crate::{News, Server};

const TICK: Duration = Duration::from_millis(200);
/// How long to wait before asking a target that was down which runs it has missed.
const RETRY: Duration = Duration::from_secs(60);

pub fn keep_time(server: &Arc<Server>) {
    let (mut edition, started_at) = (server.workspace.edition(), Timestamp::now());
    let mut timetable = Timetable::new(&edition, started_at);
    let (sender, missed) = mpsc::channel();
    let searching = Arc::clone(server);
    std::thread::spawn(move || find_missed(&searching, started_at, &sender));

    while !server.is_stopping() {
        reload(server);
        let latest = server.workspace.edition();
        if !Arc::ptr_eq(&edition, &latest) {
            edition = latest;
            timetable.follow(&edition);
        }
        missed.try_iter().flatten().for_each(|due| timetable.owe(due));
        timetable.advance(Timestamp::now());
        while let Some((names, full)) = timetable.take(&edition, &server.runs.busy()) {
            let options = Options { full, jobs: server.config.jobs, ..Options::default() };
            runs::start(server, Order { project: edition.project.clone(), names, options, is_scheduled: true });
        }
        std::thread::sleep(TICK);
    }
}

/// Takes up a changed project file, and says so in the log.
pub fn reload(server: &Server) {
    let file = server.config.project.display().to_string();
    match server.workspace.refresh() {
        Some(Ok(())) => server.tell(News::Notice { about: &file, text: "read again" }),
        Some(Err(error)) => server.tell(News::Trouble(&error.help(format!("the last good {file} stays in force")))),
        None => {}
    }
}

/// Sends the runs that fell due while the server was down, as the history in each target shows them.
fn find_missed(server: &Server, started_at: Timestamp, found: &mpsc::Sender<Vec<Due>>) {
    let edition = server.workspace.edition();
    let mut unsettled: Vec<_> = timetable::schedules(&edition).collect();
    loop {
        server.history.read(&edition);
        let mut missed = Vec::new();
        unsettled.retain(|(due, schedule)| {
            let Past { runs, trouble: None, .. } = server.history.of(&due.pipeline) else { return true };
            let past: Vec<_> = runs.iter().map(|run| (run.started_at, run.report.status, run.report.full)).collect();
            let next = schedule.next_after(timetable::served_until(due, &past, edition.written_at));
            if let Some(time) = next.filter(|&time| time <= started_at) {
                server.tell(News::Notice { about: &due.pipeline, text: &format!("making up the run due at {time}") });
                missed.push(due.clone());
            }
            false
        });
        if found.send(missed).is_err() || unsettled.is_empty() {
            return;
        }
        std::thread::sleep(RETRY);
    }
}
