//! Project files, jobs, queries and names. Nothing here opens a database.

use std::path::Path;

use super::{cases, mutated, noise, pick};
use crate::names::TableName;
use crate::project::query;
use crate::{Project, Row, job_settings};

const PROJECT: &str = r#"timezone = "America/Tegucigalpa"
[connections]
dw = "w.db"
[defaults]
from = "s.db"
to = "dw"
[pipelines.dim]
table = "dbo.[Order Details]"
into = "{schema}.{table}"
mode = "history"
surrogate_key = "sk"
cursor = "at"
lookback = "3 days"
schedule = "*/15 2 * * MON-FRI"
columns = { id = "id", name = "upper(name)" }
[pipelines.fact]
query = "select * from a join b on a.x = b.x"
mode = "partition"
partition = { column = "at", every = "month" }
lookups.sk = { pipeline = "dim", by = ["id"], as_of = "at", missing = -1 }
[pipelines.mart]
from = "dw"
query = "select at, sum(x) over (partition by at) from fact"
mode = "partition"
partition = { column = "at", every = "month" }
follows = "fact"
after = ["dim"]
[pipelines.file]
from = "in/*.csv"
to = "out.csv"
mode = "replace"
delimiter = ";"
date_format = "DD/MM/YYYY"
skip_rows = 2
extra_rows = "skip"
"#;

const JOB: &str = r#"{"from": "s.db", "to": "w.db", "source_table": "dbo.Customers", "sql_query": null, "target_table": "D",
"business_key": ["id"], "column_mappings": [{"source_column": "id", "transform_type": "none", "target_column": "id"},
{"type": "concat", "column1": "City", "column2": "Country", "target_column": "Place"}]}"#;

const QUERIES: [&str; 4] = [
    "with c as (select * from dw.detail d) select extract(year from x), 'a;''b' from c, \"Año\" left join (e join f on true) on true;",
    "select top 5 [Order Date], N'é' from dbo.[Order Details] with (nolock) order by 1 -- done",
    "select $q$;$q$::text, E'\\'', a[1], sum(x) over (partition by day order by y) from only t /* ; */ limit 3",
    "select `a``b` from t where x is distinct from y\r\nunion all select * from (values (1)) v window w as (order by 1)",
];

/// Does all that can be done with a project before a database is asked.
fn exercise(project: &Project) {
    assert!(project.problems().iter().all(|problem| !problem.to_string().is_empty()));
    let _ = project.select(&["+fact+".to_owned()]);
    for pipeline in project.pipelines() {
        let now = jiff::Timestamp::UNIX_EPOCH;
        assert!(pipeline.schedule(false).and_then(|schedule| schedule.next_after(now)).is_none_or(|next| next > now));
        let _ = (pipeline.target(), pipeline.lookback(), pipeline.reads(), pipeline.pattern());
    }
}

#[test]
fn any_project_file_gives_pipelines_or_problems() {
    let path = Path::new("nowhere/accrue.toml");
    assert_eq!(Project::parse(PROJECT, path).unwrap().problems(), []);
    cases(5, |random| mutated(random, &[PROJECT]), |text| Project::parse(text, path).iter().for_each(exercise));
}

#[test]
fn any_job_gives_a_pipeline_or_problems() {
    let empty = Project::empty("nowhere").unwrap();
    let project = |text: &str| Some(empty.with_only(job_settings(serde_json::from_str::<Row>(text).ok()?).ok()?));
    assert_eq!(project(JOB).unwrap().problems(), []);
    let values = ["null", "1", "-1.5", "true", "[]", "[[1]]", "{}", "\"\"", "[\"\"]", "{\"a\": {}}"];
    let make = |random: &mut fastrand::Rng| {
        let other_kind = JOB.replacen(
            pick(random, &["null", "\"D\"", "[\"id\"]", "\"none\"", "\"s.db\""]),
            pick(random, &values),
            1,
        );
        if random.bool() { other_kind } else { mutated(random, &[JOB]) }
    };
    cases(1, make, |text| project(text).iter().for_each(exercise));
}

#[test]
fn any_query_is_cut_into_pieces_that_lie_in_order() {
    cases(
        2,
        |random| mutated(random, &QUERIES),
        |text| {
            let pieces = query::pieces(text);
            assert!(pieces.windows(2).all(|pair| pair[0].span.end <= pair[1].span.start), "pieces overlap");
            assert!(pieces.iter().all(|piece| text.get(piece.span.clone()).is_some_and(|own| !own.is_empty())));
            assert!(
                query::tables(text).iter().all(|table| text[table.span.clone()].ends_with(&text[table.own.clone()]))
            );
            assert!(text.contains(query::trimmed(text)));
            let _ = query::reads_across_periods(text, &TableName::parse("t"), ["day", "month"]);
            let two = format!("{text}\n; delete from t");
            assert!(query::writes(&two) || !query::pieces(&two).iter().any(|piece| piece.is("delete")), "it writes");
        },
    );
}

#[test]
fn any_name_of_a_table_can_be_typed() {
    cases(
        1,
        |random| TableName { schema: random.bool().then(|| noise(random, 3)), name: noise(random, 4) },
        |name| assert_eq!(TableName::parse(&name.typed()), *name),
    );
}
