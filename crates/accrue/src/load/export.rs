//! A run whose target is a file. There is no stage and no state: the rows are written afresh, and replace the
//! file if they differ from it.

use super::Load;
use super::bad_rows::explain;
use super::failpoint::failpoint;
use super::sample::Sample;
use crate::connectors::Sink;
use crate::expr::Expression;
use crate::files::{self, Draft, Files, Options};
use crate::layout::{Field, Mapper, Role, outputs};
use crate::problem::problem;
use crate::source::{self, Read, Setting, Source};
use crate::threads::pipe;
use crate::types::{Column, Fault, Value};
use crate::{Action, Error, ErrorKind, Phase, Report, Result};

pub struct Export<'a> {
    load: &'a Load<'a>,
    source: Box<dyn Source>,
    /// What gives each column of the file, and what that is like.
    values: Vec<(Expression, Column)>,
    _interrupt: super::Watch,
}

impl<'a> Export<'a> {
    pub fn open(load: &'a Load<'a>) -> Result<Self> {
        let (pipeline, mut problems) = (load.pipeline, Vec::new());
        load.progress.phase(Phase::Connecting, None)?;
        let (mut source, interrupt) = load.open_source(&mut problems)?;
        if let Some(flat) = source.flat() {
            problems.extend(flat.settle(&Setting {
                known: &[],
                target: None,
                clock: &load.clock,
                progress: load.progress,
            })?);
        }
        if pipeline.from.path().zip(pipeline.to.path()).is_some_and(|(from, to)| files::takes_in(from, to)) {
            problems.push(problem!("to", "the source and the target are one file"));
        }
        let values = outputs::values(&pipeline.settings, &load.clock, &mut *source, problems)?;
        Ok(Self { load, source, values, _interrupt: interrupt })
    }

    pub fn run(mut self) -> Result<Report> {
        let (load, settings) = (self.load, &self.load.pipeline.settings);
        let path = load.pipeline.to.path().expect("a target is not in memory");
        // Where both are files, the settings describe the one that is read.
        let options = if load.pipeline.from.path().is_some() && load.pipeline.from.is_flat() {
            Options::default()
        } else {
            Options::read(settings, &mut Vec::new())
        };
        let given: Vec<Column> = self.values.iter().map(|(_, given)| given.clone()).collect();
        let mut draft = Draft::new(path, &given, &options, settings)?;
        let mut report = Report {
            strategy: "rewrite".to_owned(),
            awaits_table: !path.exists() && load.options.action != Action::Run,
            ..load.report()
        };
        let rows = self.write(&mut draft, &mut report)?;
        (report.counts.rows_extracted, report.counts.rows_transferred) = (rows, rows);

        if draft.close()? {
            report.sample_data.clear();
        } else {
            let quiet = crate::control::Progress { control: &crate::Control::default(), ..load.progress };
            let old = Files::open(path, options.verbatim(), &[], quiet).map_or(0, |old| old.rows());
            if rows == 0 && old > 0 && !settings.allow_empty && load.options.action != Action::Verify {
                return Err(super::safeguards::would_be_emptied(&report.table_destination));
            }
            (report.counts.rows_inserted, report.counts.rows_deleted) = (rows, old);
            if draft.guarded > 0 {
                load.progress.notice(&format!(
                    "a ' is put before {} of the values, which a spreadsheet would run as formulas; set allow_formulas to write them as they are",
                    draft.guarded
                ));
            }
            if load.options.action == Action::Run {
                failpoint("transferred")?;
                load.progress.control.check()?;
                draft.publish()?;
            }
        }
        report.counts.settle();
        Ok(report)
    }

    fn write(&mut self, draft: &mut Draft<'_>, report: &mut Report) -> Result<u64> {
        let (load, source) = (self.load, &mut *self.source);
        let field = |((expression, given), column): (&(Expression, Column), &Column)| Field {
            column: column.clone(),
            expression: expression.clone(),
            given: given.clone(),
            fallback: None,
            role: Role::Tracked,
            needs_vetting: false,
        };
        let fields: Vec<Field> = self.values.iter().zip(&draft.columns).map(field).collect();
        let (mapper, mut written) = (Mapper::of(fields.iter().collect(), load.pipeline.settings.allow_rounding), 0);
        source.begin()?;
        source::settle_dates(source, fields.iter().map(|field| &field.expression), &load.pipeline.settings)?;
        load.progress.phase(Phase::Loading, source.shape().estimate)?;
        let places = source.flat().map(|flat| flat.places());
        let (columns, file, mut sample) = (draft.columns.clone(), &report.table_destination, Sample::default());
        let produce = |send: Sink<'_>| {
            source.read(Read { columns: &mapper.reads, placed: places.is_some(), ..Read::default() }, &mut |rows| {
                let mapped = mapper.map(&rows)?;
                if let Some(fault) = mapped.faults.iter().min_by_key(|fault| fault.row) {
                    let field = &fields[fault.column];
                    let place = match &places {
                        Some(places) => {
                            places.describe(rows.integers(mapper.reads.len())[fault.row], field.expression.as_column())
                        }
                        None => format!("number {}", written + fault.row as u64 + 1),
                    };
                    return Err(does_not_fit(file, place, field, fault));
                }
                sample.add(&mapped, &columns);
                written += rows.len as u64;
                send(mapped)?;
                load.progress.advance(rows.len)
            })
        };
        pipe(produce, |mut batches| (&mut batches).try_for_each(|rows| draft.add(&rows?)))?;
        source.end()?;
        report.sample_data = sample.rows;
        Ok(written)
    }
}

fn does_not_fit(file: &str, place: String, field: &Field, fault: &Fault) -> Error {
    let (reason, help) = explain(field, &fault.misfit);
    let error = Error::new(ErrorKind::BadRow, format!("a row does not fit \"{file}\"; nothing was written"))
        .note("row", place)
        .note("column", format!("{} {reason}", field.column.name));
    fault.value.iter().fold(error, |error, value| error.note("value", Value::Text(value).shown())).help(help)
}
