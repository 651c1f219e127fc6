//! The errors of real runs, in Spanish. Their catalogue follows the library's English word for word.

use serde_json::json;

use super::Served;
use crate::world::World;

cases![the_usual_errors_are_translated];

const FOLLOW: &str = "follow the new wording in crates/accrue-server/src/spanish_errors.toml";
const ENGLISH: [&str; 9] = [" the ", " is ", " and ", " or ", " not ", " has ", " map ", "cannot", "nothing"];

fn the_usual_errors_are_translated(w: &World) {
    w.source.run("create table t (id integer, v text); insert into t values (1, 'five'), (2, '1.234')");
    w.source.run("create table none (id integer)");
    w.target.run("create table short (id integer, v varchar(3)); create table whole (id integer, v integer)");
    w.target.run("create table exact (id integer, v decimal(4,1)); create table needed (id integer, v text not null)");
    w.target.run("create table kept (id integer); insert into kept values (1)");
    let query = |sql: &str, into: &str| format!("query = \"select {sql}\"\nkey = 'id'\ninto = '{into}'");
    let pipelines = [
        (query("* from t", "short"), "v es varchar(3), y el valor tiene 4 caracteres"),
        (query("* from t", "whole"), "el valor no es un número"),
        (query("* from t where id = 2", "exact"), "el valor tiene más decimales"),
        (query("id, nullif(v, v) as v from t", "needed"), "v no admite NULL"),
        (query("nullif(id, 1) as id from t", "a"), "id es parte de la llave"),
        (query("1 as id, v from t", "b"), "otra fila la repite"),
        (query("1 as id, v from t", "c") + "\nmode = 'upsert'", "sin un orden conocido"),
        (query("* from missing", "d"), "la tabla missing no existe"),
        ("table = 'missing'".to_owned(), "El origen no tiene la tabla \"missing\""),
        ("table = 'e'\nfrom = 'missing.db'".to_owned(), "missing.db: el archivo no existe"),
        ("table = 'none'\ninto = 'kept'\nmode = 'replace'".to_owned(), "quedaría vacía"),
        (query("* from t", "f") + "\nafter = 'p0'", "p0 no terminó bien"),
    ];
    w.project(
        &pipelines.iter().enumerate().map(|(n, (own, _))| format!("[pipelines.p{n}]\n{own}\n")).collect::<String>(),
    );
    let mut served = Served::start(w);
    served.language = "es";
    let (_, run) = served.send("POST", "/api/runs", &json!({ "pipelines": [] }));
    for (n, (_, phrase)) in pipelines.iter().enumerate() {
        let report = run["reports"].as_array().unwrap().iter().find(|report| report["pipeline"] == format!("p{n}"));
        let message = report.unwrap()["message"].as_str().unwrap();
        assert!(message.contains(phrase) && !ENGLISH.iter().any(|word| message.contains(word)), "{FOLLOW}:\n{message}");
    }
    let stored = &served.get("/api/pipelines/p0/history")[0];
    assert!(stored["message"].as_str().unwrap().contains(pipelines[0].1), "{stored}");
    assert!(stored["error"].as_str().unwrap().contains("nothing was written"), "{stored}");
}
