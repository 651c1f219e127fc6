//! Periods, and layers that follow them.

use std::collections::BTreeMap;

use jiff::ToSpan;
use jiff::civil::{Date, date};

use crate::engines::Can;
use crate::world::{Outcome, World};

cases![
    only_periods_that_differ_are_rewritten,
    a_moved_row_rewrites_both_periods,
    a_late_row_reaches_every_layer,
    an_emptied_month_is_emptied,
    a_purged_year_is_kept,
    periods_are_in_the_projects_zone,
    a_mart_recomputes_when_anything_else_changes,
    nights_equal_a_rebuild,
];

/// A detail layer with a key, one without, and a mart of each.
fn layers(w: &World, settings: &str) {
    w.source.run("create table sales (id int primary key, day date, amount int)");
    let common = |column: &str| format!("mode = 'partition'\npartition = {{ column = '{column}', every = 'month' }}");
    let layer = |name: &str, read: &str| {
        let query = w.target.fill_words(&format!(
            "select {{month_of_day}} as first, sum(amount) as total from {name} group by {{month_of_day}}"
        ));
        let deletes = if settings.contains("deletes") { "deletes = 'delete'" } else { "" };
        format!(
            "[pipelines.{name}]\n{read}\ninto = '{name}'\n{}\n{settings}\n[pipelines.{name}_mart]\nfrom = 'dw'\nquery = \"{query}\"\n{}\nfollows = '{name}'\n{deletes}\n",
            common("day"),
            common("first")
        )
    };
    w.project(
        &(layer("keyed", "table = 'sales'")
            + &layer("keyless", "table = 'sales'\ncolumns = { day = 'day', amount = 'amount' }")),
    );
}

fn three_months(w: &World, settings: &str) {
    layers(w, settings);
    w.source.run("insert into sales values (1, '2026-01-10', 1), (2, '2026-01-20', 2), (3, '2026-02-10', 4), (4, '2026-03-10', 8)");
    night(w, date(2026, 3, 31), "").rewrote("[2026-01-01,2026-02-01,2026-03-01]");
}

fn night(w: &World, day: Date, flags: &str) -> Outcome {
    w.accrue(&format!("run --now {day}T02:00:00Z {flags}"))
}

impl Outcome {
    #[track_caller]
    fn rewrote(&self, periods: &str) {
        for name in ["keyed", "keyed_mart", "keyless", "keyless_mart"] {
            self.exits(0).pipeline(name, &format!("partitions={periods}"));
        }
    }
}

#[track_caller]
fn marts_hold(w: &World, totals: &str) {
    for mart in ["keyed_mart", "keyless_mart"] {
        w.target.holds(
            &format!("select total from {mart} order by case when first is null then 0 else 1 end, first"),
            totals,
        );
    }
}

fn only_periods_that_differ_are_rewritten(w: &World) {
    three_months(w, "");
    night(w, date(2026, 4, 1), "").rewrote("[]");
    w.source.run("update sales set amount = 5 where id = 3");
    let outcome = night(w, date(2026, 4, 2), "");
    outcome.rewrote("[2026-02-01]");
    outcome.pipeline("keyed_mart", "strategy=follows extracted=1 transferred=0");
    outcome.pipeline("keyless", &w.transferred(if w.source.can(Can::BeACatalog) { 4 } else { 1 }));
    night(w, date(2026, 4, 3), "--full").rewrote("[]");
    w.accrue("verify").exits(0);
    marts_hold(w, "3; 5; 8");
}

fn a_moved_row_rewrites_both_periods(w: &World) {
    three_months(w, "lookback = '2 days'");
    w.source.run("update sales set day = '2026-03-15' where id = 2");
    let outcome = night(w, date(2026, 4, 1), "keyed+");
    outcome.exits(0).pipeline("keyed", "updated=1 partitions=[2026-01-01,2026-03-01]");
    w.target.holds("select total from keyed_mart order by first", "1; 4; 10");
    w.source.run("update sales set day = '2026-02-15' where id = 4");
    night(w, date(2026, 4, 2), "+keyed_mart").exits(0).pipeline("keyed_mart", "partitions=[2026-02-01,2026-03-01]");
    w.target.holds("select total from keyed_mart order by first", "1; 12; 2");
}

fn a_late_row_reaches_every_layer(w: &World) {
    three_months(w, "lookback = '2 days'");
    w.source.run("update sales set amount = 100 where id = 1");
    for day in [1, 2] {
        w.source.run(&format!("insert into sales values (1{day}, '2026-03-31', 16)"));
        night(w, date(2026, 4, day), "").rewrote("[2026-03-01]");
    }
    marts_hold(w, "3; 4; 40");
    night(w, date(2026, 4, 2), "--since 2026-01-05 --until 2026-01-06").rewrote("[2026-01-01]");
    marts_hold(w, "102; 4; 40");
}

fn an_emptied_month_is_emptied(w: &World) {
    three_months(w, "");
    w.source.run("delete from sales where id = 3; insert into sales values (5, null, 16)");
    night(w, date(2026, 4, 1), "").rewrote("[null,2026-02-01]");
    marts_hold(w, "16; 3; 8");
}

fn a_purged_year_is_kept(w: &World) {
    three_months(w, "");
    w.source.run("delete from sales where id = 1");
    night(w, date(2026, 4, 1), "").rewrote("[]");
    w.source.run("delete from sales where id = 2");
    night(w, date(2026, 4, 2), "--full").rewrote("[]");
    w.accrue("verify").exits(0).pipeline("keyed", "only_in_target=2").pipeline("keyless", "only_in_target=2");
    marts_hold(w, "3; 4; 8");
    // Only a warehouse that starts again forgets it.
    let text = std::fs::read_to_string(w.path("accrue.toml")).unwrap();
    w.write("accrue.toml", text.replace("follows =", "deletes = 'delete'\nfollows ="));
    night(w, date(2026, 4, 3), "").rewrote("[]");
    w.target.run("delete from keyed; delete from keyless");
    night(w, date(2026, 4, 4), "").exits(0);
    marts_hold(w, "4; 8");
}

fn periods_are_in_the_projects_zone(w: &World) {
    w.source.run("create table t (v int, at {instant}); insert into t values (1, '2026-03-01 05:59:59{utc}'), (2, '2026-03-02 06:00:00{utc}')");
    for (every, periods) in [
        ("day", "[2026-02-28,2026-03-02]"),
        ("week", "[2026-02-23,2026-03-02]"),
        ("month", "[2026-02-01,2026-03-01]"),
        ("year", "[2026-01-01]"),
    ] {
        let flags = format!(
            "--table t --into by_{every} --mode partition --partition at:{every} --timezone America/Tegucigalpa"
        );
        w.load(&flags).gives(&format!("partitions={periods}"));
        w.source.run("update t set v = v + 2");
        w.load(&flags).gives(&format!("inserted=2 deleted=2 partitions={periods}"));
    }
}

fn a_mart_recomputes_when_anything_else_changes(w: &World) {
    three_months(w, "");
    w.target.run("create table rate (r int); insert into rate values (1)");
    let text = std::fs::read_to_string(w.path("accrue.toml")).unwrap();
    w.write(
        "accrue.toml",
        text.replace("sum(amount)", "sum(amount * r)").replace(" group by", " cross join rate group by"),
    );
    night(w, date(2026, 4, 1), "").rewrote("[]");
    w.target.run("update rate set r = 2");
    night(w, date(2026, 4, 2), "").exits(0);
    w.target.run("update keyed_mart set total = 0; delete from keyless_mart where total = 8");
    night(w, date(2026, 4, 3), "").exits(0);
    marts_hold(w, "6; 8; 16");
    w.write("accrue.toml", text.replace("sum(amount)", "sum(sum(amount)) over (order by min(day))"));
    w.accrue("run").fails(2, &["reads across periods"]);
}

/// Walks over month ends, a leap day and failed nights, with rows that are late, moved and deleted.
fn nights_equal_a_rebuild(w: &World) {
    layers(w, "lookback = '2 days'\ndeletes = 'delete'");
    let (mut random, mut rows) = (fastrand::Rng::with_seed(6), BTreeMap::from([(0, (date(2023, 12, 1), 1))]));
    w.source.run("insert into sales values (0, '2023-12-01', 1)");
    let mut succeeded = None::<Date>;
    let days = [(1, 30), (1, 31), (2, 1), (2, 2), (2, 4), (2, 28), (2, 29), (3, 1), (3, 2), (3, 5), (4, 3), (4, 6)];
    for (step, (month, day)) in days.into_iter().enumerate() {
        let today = date(2024, month, day);
        for n in 1..6 {
            let id = if n < 3 {
                step * 10 + n
            } else {
                random.choice(rows.keys().skip(1).copied().collect::<Vec<_>>()).unwrap()
            };
            w.source.run(&format!("delete from sales where id = {id}"));
            rows.remove(&id);
            if n < 5 {
                let row = (today - random.i32(0..if n == 4 { 50 } else { 3 }).days(), random.i32(1..100));
                w.source.run(&format!("insert into sales values ({id}, '{}', {})", row.0, row.1));
                rows.insert(id, row);
            }
        }
        if step % 5 == 3 {
            Outcome::of(w.command(&format!("run --now {today}T02:00:00Z")).env("ACCRUE_FAILPOINT", "recorded"))
                .exits(137);
            continue;
        }
        let is_full = step % 6 == 5;
        night(w, today, if is_full { "--full" } else { "" }).exits(0);
        let open = succeeded
            .replace(today)
            .filter(|_| !is_full)
            .map_or(date(2000, 1, 1), |last| (last - 2.days()).first_of_month());
        let mut totals = BTreeMap::<Date, i32>::new();
        rows.values()
            .filter(|(day, _)| *day >= open)
            .for_each(|(day, amount)| *totals.entry(day.first_of_month()).or_default() += amount);
        let totals = totals.iter().map(|(first, total)| format!("{first}|{total}")).collect::<Vec<_>>().join("; ");
        let details = |table: &str| format!("select day, amount from {table} where day >= '{open}' order by 1, 2");
        for layer in ["keyed", "keyless"] {
            w.target.holds(&details(layer), &w.source.rows(&details("sales")));
            w.target
                .holds(&format!("select first, total from {layer}_mart where first >= '{open}' order by 1"), &totals);
        }
    }
}
