//! Follows a run: a bar for each pipeline on a terminal, its report when it ends, and Ctrl-C.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use accrue::{Action, Control, Event, Phase};
use indicatif::{HumanCount, MultiProgress, ProgressBar, ProgressState, ProgressStyle};

use crate::output::Output;

/// The run that Ctrl-C cancels. A process has one handler, and `demo` has two runs.
static CURRENT: Mutex<Option<Control>> = Mutex::new(None);

pub fn watch(output: Output, action: Action) -> Control {
    let (display, bars) = (MultiProgress::new(), Mutex::new(HashMap::<String, ProgressBar>::new()));
    let has_bars = !output.quiet && !display.is_hidden();
    let control = Control::new(move |event| {
        let mut bars = bars.lock().unwrap_or_else(PoisonError::into_inner);
        match event {
            Event::Phase { pipeline, phase, total } if has_bars => {
                let bar = bars
                    .entry(pipeline.to_owned())
                    .or_insert_with(|| display.add(ProgressBar::no_length().with_prefix(pipeline.to_owned())));
                restyle(bar, phase, total);
            }
            Event::Progress { pipeline, rows } => bars.get(pipeline).into_iter().for_each(|bar| bar.inc(rows)),
            Event::Notice { pipeline, text } => display.suspend(|| output.notice(pipeline, text)),
            Event::Finished(report) => {
                if let Some(bar) = bars.remove(&report.pipeline) {
                    bar.finish_and_clear();
                    display.remove(&bar);
                }
                display.suspend(|| output.report(report, action));
            }
            _ => {}
        }
    });
    if CURRENT.lock().unwrap_or_else(PoisonError::into_inner).replace(control.clone()).is_none() {
        // Without a handler, Ctrl-C ends the process, which rolls the run back just as well.
        let _ = ctrlc::set_handler(interrupt);
    }
    control
}

fn interrupt() {
    static IS_SECOND: AtomicBool = AtomicBool::new(false);
    if IS_SECOND.swap(true, Ordering::SeqCst) {
        crate::Exit::Failed.end_process();
    }
    let control = CURRENT.lock().unwrap_or_else(PoisonError::into_inner).clone();
    std::thread::spawn(move || control.as_ref().map(Control::cancel));
}

fn restyle(bar: &ProgressBar, phase: Phase, total: Option<u64>) {
    let (verb, template) = match (phase, total) {
        (Phase::Connecting, _) => {
            ("connecting, or waiting for another run", "{spinner} {prefix:.bold} {msg} {elapsed}")
        }
        (Phase::Writing, _) => ("writing", "{spinner} {prefix:.bold} {msg} {elapsed}"),
        (phase, total) => (
            if phase == Phase::Loading { "loading" } else { "comparing" },
            match total {
                Some(_) => "{spinner} {prefix:.bold} {msg} {bar:24.cyan} {human_pos} rows, {rate}/s, {eta} left",
                None => "{spinner} {prefix:.bold} {msg} {human_pos} rows, {rate}/s",
            },
        ),
    };
    let rate = |state: &ProgressState, out: &mut dyn std::fmt::Write| {
        let _ = write!(out, "{}", HumanCount(state.per_sec() as u64));
    };
    bar.set_style(ProgressStyle::with_template(template).expect("the template is valid").with_key("rate", rate));
    bar.reset();
    bar.set_length(total.unwrap_or(u64::MAX));
    bar.set_message(verb);
    bar.enable_steady_tick(Duration::from_millis(100));
}
