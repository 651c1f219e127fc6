//! Files in each mode, and what a second run reads of them.

use crate::world::World;

cases![
    an_unchanged_file_is_not_read_unless_the_target_changed,
    the_last_row_wins_across_files,
    a_cursor_outranks_the_order_of_lines,
    append_takes_each_row_of_each_file_once,
    append_compares_when_a_file_or_the_target_was_edited,
    append_adds_a_new_row_that_equals_an_archived_one,
    append_tells_an_edit_from_a_new_file_under_the_same_name,
    append_leaves_a_file_that_another_pipeline_loaded,
    a_restored_target_gets_the_files_that_it_lacks,
    a_table_grows_with_its_files,
    history_and_partitions_follow_a_file,
    where_is_an_expression,
];

fn an_unchanged_file_is_not_read_unless_the_target_changed(world: &World) {
    world.write("a.csv", "id,name,price,at\n1,a,1.50,2026-01-01 10:00\n2,b,2,2026-01-02\n");
    for flags in ["--key id --mode upsert", "--key id --mode replace", "--mode replace", "--mode append"] {
        let load = || world.load_file("a.csv", flags);
        load().gives("inserted=2");
        load().gives("unchanged=2 transferred=0 strategy=unchanged");
        for edit in ["update t set name = 'x' where id = 1", "delete from t where id = 2", "delete from t"] {
            world.target.run(edit);
            assert!(load().exits(0).count("loaded") > 0, "{flags} after {edit}");
            world.target.holds("select id from t where name <> 'x' order by id", "1; 2");
            load().gives("loaded=0 transferred=0");
        }
        world.load_file("a.csv", &format!("{flags} --verify")).gives("unchanged=2");
        world.target.run("drop table t");
    }

    // An edit that keeps the file's size and time.
    let long_ago = |text: &str| {
        world.write("a.csv", text);
        let file = std::fs::File::options().write(true).open(world.path("a.csv")).unwrap();
        file.set_modified(std::time::UNIX_EPOCH + std::time::Duration::from_secs(1 << 30)).unwrap();
        world.load_file("a.csv", "--key id --mode upsert")
    };
    long_ago("id,name\n1,a\n").gives("inserted=1");
    long_ago("id,name\n1,b\n").gives("updated=1");
}

fn the_last_row_wins_across_files(world: &World) {
    let load = || world.load_file("day*.csv", "--key id --mode upsert");
    world.write("day1.csv", "id,name\n1,a\n2,b\n1,c\n");
    world.write("day3.csv", "NAME;ID\nd;2\n");
    load().gives("inserted=2 duplicate=2");
    world.write("day4.csv", "id,name\n1,e\n3,f\n");
    load().gives("extracted=6 inserted=1 updated=1 transferred=2");
    world.write("day2.csv", "id,name\n1,late\n4,g\n");
    load().gives("inserted=1 updated=0");
    world.target.holds("select name from t order by id", "e; d; f; g");
    std::fs::remove_file(world.path("day4.csv")).unwrap();
    load().gives("updated=1");
    world.write("day5.csv", "id,title\n1,h\n");
    load().fails(2, &["day5.csv has no column \"name\""]);
    world.load_file("day1.csv", "--key id --plan").exits(0);
    world.accrue("load --from day1.csv --to $TARGET --key id").fails(1, &["id = 1, at day1.csv line 2", "another row"]);
}

fn a_cursor_outranks_the_order_of_lines(world: &World) {
    world.write("a.csv", "id,name,at\n1,new,2026-02-01\n1,old,2026-01-01\n1,none,\n2,a,2026-01-01\n2,b,2026-01-01\n");
    world.load_file("a.csv", "--key id --mode upsert --cursor at").gives("inserted=2 duplicate=3");
    world.target.holds("select name from t order by id", "new; b");
    world.load_file("a.csv", "--key id --mode upsert --cursor '0 - month(at)'").gives("updated=1");
    world.load_file("a.csv", "--key id --mode upsert --cursor name").fails(2, &["no safe order"]);
}

fn append_takes_each_row_of_each_file_once(world: &World) {
    let load = || world.load_file("day*.csv", "--mode append");
    world.write("day1.csv", "n,v\n1,a\n1,a");
    world.write("day1 copy.csv", "n,v\n1,a\n1,a");
    load().gives("inserted=2");
    std::fs::remove_file(world.path("day1 copy.csv")).unwrap();
    world.write("day1.csv", "n,v\n1,a\n1,a\n1,a\n2,b\n");
    load().gives("inserted=2 transferred=2");
    std::fs::rename(world.path("day1.csv"), world.path("archived.csv")).unwrap();
    world.write("day2.csv", "n,v\n2,b\n");
    load().gives("inserted=1");
    world.load_file("archived.csv", "--mode append").gives("inserted=0");
    load().gives("inserted=0");
    world.load_file("*.csv", "--mode append --full").gives("inserted=0");
    world.target.holds("select n, count(*) from t group by n order by n", "1|3; 2|2");
}

fn append_compares_when_a_file_or_the_target_was_edited(world: &World) {
    let load = || world.load_file("a.csv", "--mode append");
    world.write("a.csv", "v,n\na,1\nb,2");
    load().gives("inserted=2");
    world.write("a.csv", "v,n\na,1\nb,23\n");
    load().gives("inserted=1 unchanged=1");
    world.target.run("delete from t where n = 1");
    world.write("a.csv", "v,n\na,1\nb,23\nc,4\n");
    load().gives("inserted=2");
}

fn append_adds_a_new_row_that_equals_an_archived_one(world: &World) {
    let mut day = 0;
    let mut next_day = |rows: &str, expected: &str| {
        let _ = std::fs::remove_file(world.path(&format!("day{day}.csv")));
        day += 1;
        world.write(&format!("day{day}.csv"), format!("v,n\nday{day},1\ntea,1\n{rows}"));
        let flags = "--mode append --on-bad-row reject";
        world.load_file("day*.csv", flags).gives(expected);
        world.load_file("day*.csv", flags).gives("inserted=0");
        world.target.holds("select count(*) from t where v = 'tea'", &day.to_string());
    };
    world.write("days.csv", "v,n\na,1\nb,1\n");
    next_day("", "inserted=4");
    world.target.run("delete from t where v = 'a'");
    next_day("", "inserted=3");
    world.write("days.csv", "v,n\nc,1\na,1\nb,1\n");
    next_day("", "inserted=3");
    next_day("d,2.5\n", "inserted=3");
    world.target.run("insert into t (v, n) values ('by hand', 1), ('by hand', 2)");
    next_day("", "inserted=2");
    world.write("days.csv", "v,n\nc,1\na,1\nb,1\ntoo,many,fields\n");
    next_day("", "inserted=2 rejected=1");
    next_day("", "inserted=2 rejected=1");

    // A file that comes back is known, however often the target was compared meanwhile.
    world.write("day1.csv", "v,n\nday1,1\ntea,1\n");
    world.load_file("day*.csv", "--mode append --on-bad-row reject").gives("inserted=0");
}

fn append_tells_an_edit_from_a_new_file_under_the_same_name(world: &World) {
    let write = |name: &str, rows: &str| world.write(name, format!("v\n{}\n", rows.replace(' ', "\n")));
    let load = |rows: &str| {
        write("a.csv", rows);
        let planned = world.load_file("a*.csv", "--mode append --plan").exits(0).count("inserted");
        let outcome = world.load_file("a*.csv", "--mode append");
        assert_eq!(outcome.exits(0).count("inserted"), planned);
        outcome
    };
    load("a b c d e").gives("inserted=5");
    assert!(load("g b h i j").gives("inserted=5").stderr.contains("had 1 of its 5 rows before; taking it as a new"));
    // An edit, which gains a row of the first day.
    assert!(load("g b a i j").gives("inserted=1").stderr.contains("taking it as an edit"));
    load("j i g b a").gives("inserted=0");
    // Windows that overlap, with the newest row last and first.
    load("a k l m n").gives("inserted=4");
    load("o p q r a").gives("inserted=4");
    // The lines that were added last are corrected.
    load("o p q r a s t").gives("inserted=2");
    load("o p q r a s u").gives("inserted=1");
    // A log is rotated after it has grown.
    write("a1.csv", "o p q r a s u v");
    load("u v").gives("inserted=3");
    world.target.holds("select v, count(*) from t group by v having count(*) > 1 order by v", "a|2; b|2; u|2; v|2");

    world.target.run("delete from _accrue_hashes");
    load("u w v").gives("inserted=1");
}

fn append_leaves_a_file_that_another_pipeline_loaded(world: &World) {
    world.write("day1.csv", "v\na\nb\n");
    world.load_file("day*.csv", "--mode append").gives("inserted=2");
    std::fs::remove_file(world.path("day1.csv")).unwrap();
    world.write("day2.csv", "v\nc\nd\n");
    world.load_file("day2.csv", "--mode append").gives("inserted=2");
    world.write("day3.csv", "v\ne\na\n");
    world.load_file("day*.csv", "--mode append").gives("inserted=2");
    world.target.holds("select v from t order by v", "a; a; b; c; d; e");
}

fn a_restored_target_gets_the_files_that_it_lacks(world: &World) {
    let (all, alone) = (&["t", "_accrue_state", "_accrue_hashes"][..], &["t"][..]);
    let modes = ["--mode append", "--key id --mode insert", "--key id --mode upsert", "--mode replace"];
    for (flags, tables) in modes.into_iter().flat_map(|flags| [(flags, all), (flags, alone), (flags, &all[1..])]) {
        let load = || world.load_file("day*.csv", flags);
        let _ = std::fs::remove_file(world.path("day2.csv"));
        world.write("day1.csv", "id,v\n1,a\n");
        load().gives("inserted=1");
        for table in tables {
            world.target.run(&match world.target.url.starts_with("sqlserver") {
                true => format!("select * into old{table} from {table}"),
                false => format!("create table old{table} as select * from {table}"),
            });
        }
        world.write("day1.csv", "id,v\n1,a\n2,b\n");
        world.write("day2.csv", "id,v\n3,c\n");
        load().exits(0);
        for table in tables {
            world.target.run(&format!("delete from {table}"));
            world.target.run(&format!("insert into {table} select * from old{table}"));
            world.target.run(&format!("drop table old{table}"));
        }
        load().exits(0);
        world.target.holds("select id, v from t order by id", "1|a; 2|b; 3|c");
        load().gives("strategy=unchanged");
        world.target.run("drop table t");
    }
}

fn a_table_grows_with_its_files(world: &World) {
    let load = |text: &str| {
        world.write("a.csv", text);
        world.load_file("a.csv", "--key id --mode upsert")
    };
    load("id,zip,n\n1,00501,3\n").gives("inserted=1");
    load("id,zip,n,more\n1,00501,3,\n2,10001,2.6,x\n").gives("inserted=1 unchanged=1");
    load("id,zip,n,more\n3,123,4,5\n").gives("inserted=1");
    world.target.holds("select zip, more from t where n = 2.6 or id = 3 order by id", "10001|x; 123|5");
    load("id,zip,n,more\n4,1,many,5\n").fails(1, &["a.csv line 2", "'many'"]);
    load("id,zip,n,more\n04,1,1,5\n").fails(1, &["no leading zeros"]);
    load("id,zip,more\n4,1,5\n").fails(2, &["no longer has \"n\""]);
}

fn history_and_partitions_follow_a_file(world: &World) {
    world.project(
        r#"[pipelines.versions]
           from = "a.csv"
           into = "versions"
           key = "id"
           mode = "history"
           cursor = "sold"
           deletes = "delete"
           [pipelines.months]
           from = "a*.csv"
           mode = "partition"
           partition = { column = "sold", every = "month" }"#,
    );
    world.write("a.csv", "id,v,sold\n1,a,15/01/2026\n2,b,01/02/2026\n3,c,01/03/2026\n");
    world.accrue("run").exits(0).pipeline("versions", "inserted=3").pipeline("months", "inserted=3");
    world.write("a.csv", "id,v,sold\n1,a,15/01/2026\n2,x,02/02/2026\n");
    let second = world.accrue("run");
    second
        .exits(0)
        .pipeline("versions", "updated=1 deleted=1")
        .pipeline("months", "partitions=[2026-02-01,2026-03-01]");
    world.target.holds("select v from versions where valid_to is null order by id", "a; x");
    world.accrue("run").exits(0).pipeline("versions", "strategy=unchanged").pipeline("months", "strategy=unchanged");
    world.accrue("verify").exits(0);
    world.write("a.csv", "id,v,sold\n");
    world.accrue("run").fails(1, &["would be emptied"]);
    world.target.holds("select count(*) from months", "2");
}

fn where_is_an_expression(world: &World) {
    world.write("a.csv", "id,n\n1,5\n2,0\n3,50\n4,\n");
    world.load_file("a.csv", "--key id --where n").fails(2, &["where must be a condition"]);
    world.load_file("a.csv", "--key id --where '10 / n > 1'").fails(1, &["a.csv line 3", "where fails"]);
    world.load_file("a.csv", "--key id --where 'n < 10' --map id --map 'twice=n * 2'").gives("extracted=2 inserted=2");
    world.target.holds("select twice from t order by id", "10; 0");
}
