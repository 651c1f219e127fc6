// Each validation message of the library, shown in Spanish where its setting is.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { launch, World } from "./world.js";

const CATALOGUE = readFileSync(join(import.meta.dirname, "../src/spanish.toml"), "utf8")
  .split("\n")
  .filter((line) => line.startsWith('"'))
  .map((line) => JSON.parse(`[${line.replace('" = "', '", "')}]`));
const unseen = new Set(CATALOGUE.map(([english]) => english));

/** Waits for the Spanish of the template that is `start`, or else of the first that starts so. */
async function says(selector, start) {
  const [english, spanish] =
    CATALOGUE.find(([own]) => own === start) ?? CATALOGUE.find(([own]) => own.startsWith(start));
  const words = spanish.split(/\{\w+\}/).map((part) => part.replace(/[^\p{L}\d ]/gu, "."));
  await w.shows(selector, new RegExp(words.join(".+")));
  unseen.delete(english);
}

const PIPELINES = `
[pipelines.dim]
table = "t"
into = "dim"
surrogate_key = "sk"
[pipelines.plain]
table = "t"
[pipelines.months]
table = "t"
into = "months"
mode = "partition"
partition = { column = "day", every = "month" }
[pipelines.unmade]
table = "t"
into = "unmade"
surrogate_key = "sk"
[pipelines.elsewhere]
table = "t"
to = "other.db"
surrogate_key = "sk"
[pipelines.shrunk]
table = "shrunk"
`;

const WORKBOOK = `import zipfile
with zipfile.ZipFile("book.xlsx", "w") as book:
    link = '<Relationships><Relationship Id="1" Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/{}" Target="{}"/></Relationships>'
    book.writestr("_rels/.rels", link.format("officeDocument", "xl/workbook.xml"))
    book.writestr("xl/_rels/workbook.xml.rels", link.format("worksheet", "worksheets/1.xml"))
    book.writestr("xl/workbook.xml", '<workbook xmlns:r="r"><sheets><sheet name="a" r:id="1"/></sheets></workbook>')`;

let browser, w;
before(async () => {
  [browser, w] = [await launch(), new World()];
  w.sql(
    "shop.db",
    `create table t (id integer primary key, name text, day date, amount decimal(6,2), maybe text, image blob);
    insert into t values (1, 'Niño', '2026-01-31', 1.25, 'x', x'00');
    create table times (id integer, at timestamp(6)); insert into times values (1, '2026-01-31 10:00:00');
    create table heap (v text); insert into heap values (null);
    create table shrunk (id integer primary key, gone text); insert into shrunk values (1, 'x')`,
  );
  w.sql(
    "dw.db",
    `create table own (id integer, short varchar(2), coarse decimal(6,1), day date, twice as (id * 2), sk text, at timestamp(0));
    create table strict (id integer, needed text not null);
    create table parent (id integer primary key); create table child (id references parent)`,
  );
  w.write("rows.csv", "id,name\n1,a\n");
  w.write("days.csv", "id,day\n1,01/02/2026\n");
  w.write("units.csv", "id,weight\n,kg\n1,2\n2,3\n");
  w.write("marks.csv", "id;amount\n1;1.250\n");
  w.write("part1.csv", "id,name\n1,a\n");
  w.write("part2.csv", "id\n2\n");
  w.python(WORKBOOK);
  w.accrue("load", "--from=shop.db", "--query=select * from times", "--to=times.parquet", "--mode=replace");
  w.project(PIPELINES);
  w.accrue("run", "dim", "plain", "months", "shrunk");
  w.write("accrue.toml", `${w.read("accrue.toml")}[pipelines.many]\ntable = "x*"\nafter = "dim"\n`);
  w.sql("shop.db", "alter table shrunk drop column gone");
  await w.open(browser, "#/connections", { locale: "es-HN" });
});
after(() => w.close().finally(() => browser.close()));

const at = (setting) => `[data-field=${setting}] .note.error`;
const [SOURCE, TARGET] = [".ends .card:first-child .note.error", ".ends .card:last-child .note.error"];
const [GRID, DOUBT, LOOKUP] = [".card:has(.grid) .note.error", ".grid .note.warning", ".lookup .note.error"];
const BANNER = ".page > .banner.error";

const query = (sql, more) => ({ table: undefined, query: sql, key: "id", ...more });
const file = (from, more) => ({ table: undefined, from, key: "id", ...more });
const into = (table, columns) => ({ into: table, columns: { id: "id", ...columns } });
const lookup = (own, more) => ({ lookups: { fk: { pipeline: "dim", by: ["id"], ...own } }, ...more });
const monthly = { mode: "partition", partition: { column: "day", every: "month" } };
const mart = (sql, follows = "months") => query(sql, { from: "dw", ...monthly, follows });

/** Where the message is due, how its template starts, and the settings that differ from a sound pipeline's. */
const IN_THE_BUILDER = [
  [at("from"), "{name} is not set,", { from: "${ACCRUE_UNSET}" }],
  [at("from"), "the URL in", { from: "postgres://db.invalid:port/x" }],
  [at("from"), "{scheme}://", { from: "oracle://db.invalid/x" }],
  [at("from"), "{setting} is not a URL", { from: "shopp" }],
  [at("from"), "{reason}", { from: "missing.db" }],
  [at("to"), "{name} is set in [defaults]", { to: undefined }],
  [SOURCE, "the source has no table", { table: "none" }],
  [at("query"), "set table or query, not both", { query: "select 1" }],
  [at("query"), "query is not valid", query("select from")],
  [at("query"), "query must be one", query("delete from t")],
  [at("query"), "the query has two columns", query("select id, id from t")],
  [at("query"), "query needs a database", query("select 1", { from: "rows.csv" })],
  [at("where"), "where is not valid", { where: "id >" }],

  [at("delimiter"), "delimiter must", file("rows.csv", { delimiter: "ab" })],
  [at("decimal"), "decimal must", file("rows.csv", { decimal: "x" })],
  [at("date_format"), "date_format must", file("rows.csv", { date_format: "%d" })],
  [at("encoding"), "encoding is not", file("rows.csv", { encoding: "runes" })],
  [at("extra_rows"), "extra_rows must", file("rows.csv", { extra_rows: "drop" })],
  [at("extra_rows"), "row {line} of {file}", file("units.csv")],
  [at("skip_rows"), "{name} is not valid", file("rows.csv", { skip_rows: "two" })],
  [at("decimal"), 'the column "{name}" has {value}, and its values do not settle whether that', file("marks.csv")],
  [at("date_format"), 'the column "{name}" has {value}, and its values do not settle whether the', file("days.csv")],
  [at("where"), "where must be a condition", file("rows.csv", { where: "id + 1" })],
  [at("cursor"), "the cursor has no safe order", file("rows.csv", { cursor: "name" })],
  [SOURCE, "{file} has no sheet", file("book.xlsx", { table: "none" })],
  [SOURCE, "only a workbook has tables", file("rows.csv", { table: "sheet" })],
  [`${GRID}, ${BANNER}`, "{file} has no column", file("part*.csv")],
  [at("to"), "a file that is written", { to: "out.xlsx", mode: "replace" }],
  [
    at("to"),
    "the source and the target are one file",
    { ...file("rows.csv"), key: [], to: "rows.csv", mode: "replace" },
  ],
  [at("mode"), 'mode "{mode}" cannot write a file', { to: "out.csv" }],
  [at("key"), "{name}, as it is set", { to: "out.csv", mode: "replace", key: "id" }],
  [BANNER, "files are written as", { to: "out.csv", mode: "replace", encoding: "windows-1252" }],

  [GRID, "the source has no column", into("new", { v: "nmae" })],
  [GRID, "the expression", into("new", { v: "1 +" })],
  [GRID, "{engine} cannot tell", into("new", { v: "name", V: "name" })],
  [GRID, '"{name}" is computed', into("own", { twice: "id" })],
  [GRID, '"{name}" is {native}, which cannot hold {given}; map', into("own", { day: "image" })],
  [GRID, '"{table}" has no column', into("own", { none: "name" })],
  [GRID, '"{name}" of "{table}" needs', into("strict")],
  [GRID, "the source no longer has", { name: "shrunk", table: "shrunk", into: undefined }],
  [DOUBT, "some values may not fit", into("own", { short: "maybe" })],
  [DOUBT, "the source allows NULL", into("strict", { needed: "maybe" })],
  [DOUBT, "{native} keeps fewer", file("times.parquet", into("own", { at: "at" }))],
  [DOUBT, "the value cannot be computed", into("new", { v: "id / 0" })],
  [DOUBT, "the value does not fit", into("own", { day: "name" })],
  [DOUBT, "the value has more digits", into("own", { coarse: "amount" })],
  [DOUBT, "the value has {length}", into("own", { short: "name" })],
  [DOUBT, "the value is NULL", into("strict", { needed: "nullif(name, name)" })],

  [TARGET, '"{name}" cannot be used', { into: "_accrue_x" }],
  [TARGET, "into is a table or", { into: "a.b.c" }],
  [TARGET, "the source and the target are one table", { to: "shop", into: "t" }],
  [TARGET, '{other} also writes "{table}", and', { into: "dim", mode: "replace" }],
  [TARGET, '{other} also writes "{table}"; set', { into: undefined }],

  [at("key"), "the business key", { ...into("new"), key: "name" }],
  [at("key"), 'the key "{name}" would differ', { ...into("new", { v: "now()" }), key: "v" }],
  [at("key"), 'mode "{mode}" needs a key', { table: "heap" }],
  [at("key"), "foreign keys point", { ...query("select id from t"), key: [], into: "parent", mode: "replace" }],
  [at("partition"), 'mode "partition" needs', { mode: "partition" }],
  [at("partition"), '"{name}" is {native}, not a date', { ...monthly, partition: { column: "id", every: "day" } }],
  [at("track"), "{setting} names", { mode: "history", track: "none" }],
  [at("deletes"), "{name} does not apply", { mode: "replace", deletes: "flag" }],
  [at("cursor"), "cursor is not valid", { cursor: "none" }],
  [at("lookback"), 'lookback "{text}"', { cursor: "day", lookback: "soon" }],
  [at("lookback"), "lookback needs a cursor to", { lookback: "3 days" }],
  [at("lookback"), "lookback needs a cursor that", { cursor: "id", lookback: "3 days" }],
  [at("schedule"), "{name} is not a cron", { schedule: "nightly" }],
  [GRID, "two things would be written", { surrogate_key: "name" }],
  [at("surrogate_key"), '"{name}" must be an integer', { ...into("own"), surrogate_key: "sk" }],
  [at("surrogate_key"), '"{table}" was made without', { name: "plain", into: "t", surrogate_key: "sk" }],
  [
    at("valid_to"),
    '"{name}" is {native}, which cannot hold {given}',
    { ...into("own"), mode: "history", valid_to: "coarse" },
  ],

  [at("after"), "there is no pipeline", { after: "none" }],
  [at("after"), "pipelines wait for each other", { after: "draft" }],
  [at("follows"), '{name} is not in mode "partition"', mart("select id, day from dim", "dim")],
  [at("follows"), "the pipeline does not read", mart("select id, day from dim")],
  [at("follows"), "the query reads across", mart("select id, day from months limit 5")],
  [LOOKUP, "{name} has no surrogate_key", lookup({ pipeline: "plain" })],
  [LOOKUP, "{name} has not made", lookup({ pipeline: "unmade" })],
  [LOOKUP, "{name} writes to another", lookup({ pipeline: "elsewhere" })],
  [LOOKUP, "by must name", lookup({ by: ["id", "name"] })],
  [LOOKUP, "without a key, the columns", lookup({}, { mode: "append", columns: { name: "name" } })],
];

/** What the builder would not let anyone write. */
const IN_THE_FILE = [
  ["the file is not valid TOML", "[pipelines"],
  ["a backslash in double quotes", 'timezone = "C:\\data"'],
  ["unknown setting", "timezon = 'UTC'"],
  ["{name} must be written as", "pipelines = 1"],
  ["timezone is not", "timezone = 'Mars'"],
  ["{setting} is not set; give", "[pipelines.p]\ntable = 't'"],
  ["set table or query, to say", "[pipelines.p]\nfrom = 'shop.db'\nto = 'dw.db'"],
];

test("the builder shows each problem beside its setting", async (t) => {
  // The server takes up no file that has a problem, so the builder is handed each pipeline as if it had been saved.
  let saved;
  await w.page.route(/api\/pipelines\/case/, (route) => route.fulfill({ json: saved }));
  for (const [n, [selector, start, { name = "draft", ...settings }]] of IN_THE_BUILDER.entries()) {
    await t.test(start, async () => {
      saved = { name, version: "0", settings: { from: "shop", to: "dw", table: "t", into: "new", ...settings } };
      await w.go("#/connections", ".connections");
      await w.go(`#/pipelines/case${n}/edit`, ".builder");
      await says(selector, start);
    });
  }
});

test("what is typed is refused in words", async () => {
  w.page.on("dialog", (dialog) => dialog.accept());
  await w.go("#/pipelines/plain/edit", ".grid");
  await w.control("Columna destino de name").selectOption("id");
  await says(GRID, 'the column "{name}" is mapped twice');
  await w.click("Limpiar");
  await says(GRID, "map at least one column");

  await w.go("#/pipelines/many", ".facts");
  await w.click("Ejecutar");
  await says(".run .banner", "no table matches");

  await w.go("#/pipelines/plain", "[aria-label='Renombrar plain']");
  await w.click("Renombrar plain");
  for (const [name, start] of [
    ["dim", "there is already a pipeline"],
    ["plain+", "give the pipeline a name"],
  ]) {
    await w.control("Nombre").fill(name);
    await w.click("Renombrar");
    await says("dialog .banner", start);
  }

  await w.go("#/pipelines/dim", "[aria-label='Quitar dim']");
  await w.click("Quitar dim");
  await w.click("Quitar");
  await says("dialog .banner", "{user} needs the pipeline");

  await w.go("#/connections", ".connections");
  await w.control("Tipo").selectOption("sqlite");
  await w.control("Nombre").fill("my shop");
  await w.control("Archivo").fill("shop.db");
  await w.click("Guardar conexión");
  await says("form .banner", "give the connection a name");
  await w.click("Quitar shop");
  await w.click("Quitar");
  await says("dialog .banner", "{user} uses the connection");
});

test("a broken file is reported over every page", async (t) => {
  for (const [start, text] of IN_THE_FILE) {
    w.write("accrue.toml", text);
    await says("main > .banner.error", start);
  }
  t.diagnostic(`not shown by these tests: ${[...unseen].join(" | ")}`);
});
