//! Real data: Northwind for PostgreSQL, from the `northwind.sql` that `ACCRUE_TEST_NORTHWIND` names.

use std::path::Path;

use crate::engines::{Database, POSTGRES};
use crate::world::{Outcome, World};

cases![every_table_goes_there_and_back, customers_load_through_a_job];

/// Fills a PostgreSQL database, or skips the test.
fn fill(w: &World, database: &Database) -> Option<String> {
    let Some(path) = std::env::var_os("ACCRUE_TEST_NORTHWIND") else {
        w.skip("ACCRUE_TEST_NORTHWIND is not set");
        return None;
    };
    let script = std::fs::read_to_string(path).unwrap();
    database.session().run(&script).unwrap();
    Some(script)
}

fn every_table_goes_there_and_back(w: &World) {
    let Some(script) = fill(w, &w.source) else { return };
    let first = w.load("--table '*'");
    first.exits(0).pipeline("order_details", "loaded=2155");
    assert_eq!(first.objects.len(), 14);
    assert!(w.load("--table '*'").exits(0).objects.iter().all(|report| report["rows_loaded"] == 0));

    let back = Database::new(&POSTGRES, w.folder.path());
    back.session()
        .run(&script.lines().filter(|line| !line.starts_with("INSERT")).collect::<Vec<_>>().join("\n"))
        .unwrap();
    w.accrue(&format!("load --from $TARGET --to {} --table '*'", back.url)).exits(0);
    for report in &first.objects {
        let rows = format!("select t::text from {} t order by 1", report["pipeline"].as_str().unwrap());
        back.holds(&rows, &w.source.rows(&rows));
    }
}

fn customers_load_through_a_job(w: &World) {
    let Some(_) = fill(w, &w.source) else { return };
    let job = serde_json::json!({
        "source_table": "customers", "target_table": "dim", "business_key": "id",
        "column_mappings": [
            { "source_column": "customer_id", "transform_type": "none", "target_column": "id" },
            { "source_column": "company_name", "transform_type": "upper", "target_column": "name" },
            { "type": "concat", "column1": "region", "column2": "country", "target_column": "place" },
        ],
    });
    w.write("job.json", job.to_string());
    w.load("--job job.json").gives("extracted=91 loaded=91");
    w.load("--job job.json").gives("extracted=91 loaded=0");
    w.target.holds(
        "select name, place from dim where id in ('ANTON', 'COMMI') order by id",
        "ANTONIO MORENO TAQUERÍA|Mexico; COMÉRCIO MINEIRO|SP Brazil",
    );
}

pub mod example {
    use super::{Outcome, Path, World, fill};

    cases![totals_agree_and_no_fact_is_orphaned];

    fn totals_agree_and_no_fact_is_orphaned(w: &World) {
        let Some(_) = fill(w, &w.source) else { return };
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/northwind");
        let accrue = |line: &str| {
            Outcome::of(
                w.command(line).current_dir(&folder).env("OLTP_URL", &w.source.url).env("OLAP_URL", &w.target.url),
            )
        };
        accrue("check").exits(0);
        for (day, partitions) in [(0, ""), (1, "[1998-05-01]"), (2, "[1998-05-01]"), (3, "[1998-04-01,1998-05-01]")] {
            if day > 0 {
                w.source.run(&std::fs::read_to_string(folder.join(format!("day{day}.sql"))).unwrap());
            }
            let outcome = accrue(&format!("run --json --now 1998-05-{:02}", day + 7));
            outcome.gives(&if day > 0 {
                format!("pipeline=sales_by_month partitions={partitions}")
            } else {
                String::new()
            });
            let totals = "select date_trunc('month', order_date)::date, sum(round(unit_price::numeric * quantity * (1 - discount::numeric), 2))
                from order_details join orders using (order_id) group by 1 order by 1";
            w.target
                .holds("select month, sum(amount) from sales_by_month group by 1 order by 1", &w.source.rows(totals));
            let joined = "select count(*) from fact_lines join dim_customer using (customer_key, customer_id) join dim_product using (product_key, product_id)";
            w.target.holds(joined, &w.source.rows("select count(*) from order_details"));
        }
        let places = "select place, max(order_id) from fact_lines join dim_customer c using (customer_key) where c.customer_id = 'ALFKI' group by 1 order by 1";
        w.target.holds(places, "Berlin Germany|11011; Hamburg Germany|11079");
        accrue("verify").exits(0);
    }
}
