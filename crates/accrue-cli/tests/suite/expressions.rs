//! What mappings compute, and that they fail where they would lose something.

use crate::world::{Outcome, World};

cases![expressions_give_exact_values, failures_name_their_row, mistakes_are_found_before_any_row];

fn evaluate(w: &World, expression: &str) -> Outcome {
    if !w.source.has_table("t") {
        w.source.run(
            "create table t (id int primary key, big int, price decimal(10,2), free numeric, f real, s text, day text, at timestamptz, nothing_ text);
            insert into t values (1, 1, 1, 1, 1, '1', '2024-01-01', '2024-01-01 00:00:00Z', null),
                (2, 9223372036854775807, 19.99, 0.000042, 1e20, 'año', '2024-12-31 23:30', '2025-01-01 03:00:00.1234567Z', null)",
        );
    }
    Outcome::of(
        w.load_command("--table t --map id --timezone America/Tegucigalpa --now 2026-05-01T02:00:00Z --plan --map")
            .arg(format!("x={expression}")),
    )
}

fn expressions_give_exact_values(w: &World) {
    for (expression, expected) in [
        ("price * 1.21", "\"24.1879\""),
        ("round(price * 1.21, 2)", "\"24.19\""),
        ("free * free * 2", "\"0.000000003528\""),
        ("round(free, 5)", "\"0.00004\""),
        ("f * 1.5", "1.5e+20"),
        ("big - 1", "9223372036854775806"),
        ("coalesce(nothing_, s, 'z')", "\"año\""),
        ("s || '-' || free || '-' || price", "\"año-0.000042-19.99\""),
        ("UPPER(left(s, 2))", "\"AÑ\""),
        ("substring(s from 2 for 1)", "\"ñ\""),
        ("trim(N'  a ')", "\"a\""),
        ("case when price > 10 and s like 'a%' then 'dear' else 'cheap' end", "\"dear\""),
        ("try_cast(s as int)", "null"),
        ("nullif(id, 2)", "null"),
        ("year(day) * 100 + month(day)", "202412"),
        ("year(at) * 100 + day(at)", "202431"),
        ("cast(at as date)", "\"2024-12-31\""),
        ("date_trunc('month', at)", "\"2024-12-01 06:00:00+00:00\""),
        ("cast('9999-12-31 10:00:00' as timestamp)", "\"9999-12-31 10:00:00\""),
        ("cast(day as timestamp) + interval '1 day'", "\"2025-01-01 23:30:00\""),
        ("current_date", "\"2026-04-30\""),
        ("md5(s) = md5('año')", "true"),
        ("regexp_replace(s, '[^a-z]', '_')", "\"a_o\""),
        ("'constant'", "\"constant\""),
        ("null", "null"),
    ] {
        let outcome = evaluate(w, expression);
        assert_eq!(outcome.gives("inserted=2").objects[0]["sample_data"][1]["x"].to_string(), expected, "{expression}");
    }
}

fn failures_name_their_row(w: &World) {
    for expression in [
        "big + 1",
        "big * big",
        "-(-big - 1)",
        "10 / (id - 2)",
        "cast(s as int)",
        "cast(big as int)",
        "year(s || '')",
        "id - 1 + 9223372036854775807",
    ] {
        let outcome = evaluate(w, expression);
        outcome.fails(1, &["x has no value", if expression.starts_with("year") { "id = 1" } else { "id = 2" }]);
    }
    evaluate(w, "9223372036854775807 + 1").fails(1, &["2 rows do not fit"]);
}

fn mistakes_are_found_before_any_row(w: &World) {
    let (deep, long) = (format!("{}id{}", "(".repeat(200), ")".repeat(200)), format!("id{}", " + 1".repeat(1000)));
    for expression in ["", "id +", "id name", "sum(id)", "(select 1)", "year(id)", "t.id", "id + s + day", &deep, &long]
    {
        evaluate(w, expression).fails(2, &["is not valid"]);
    }
}
