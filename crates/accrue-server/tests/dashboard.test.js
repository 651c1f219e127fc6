import assert from "node:assert/strict";
import { statSync } from "node:fs";
import { after, afterEach, before, beforeEach, test } from "node:test";
import { eventually, launch, World } from "./world.js";

const SPANISH = { locale: "es-HN" };
const CARDS = "[data-count=extracted], [data-count=loaded]";

let browser, w;
before(async () => (browser = await launch()));
after(() => browser.close());
beforeEach(() => (w = new World()));
afterEach(() => w.close());

const pickTable = (end, name) => w.page.locator(`#${end}-tables label`, { hasText: name }).click();
const problemAt = (setting, text) => w.shows(`[data-field=${setting}] .note.error`, text);

test("from an empty folder to a saved, scheduled pipeline, in Spanish", async () => {
  w.customers(1, 847);
  const page = await w.open(browser, "", SPANISH);
  await w.shows("h1", "Conexiones");
  for (const [name, verdict] of [
    ["shop", /Tablas encontradas: 1/],
    ["dw", /aún no existe/],
  ]) {
    await w.control("Nombre").fill(name);
    await w.control("Tipo").selectOption("sqlite");
    await w.control("Archivo").fill(`${name}.db`);
    await page.locator("form").getByText("Probar").click();
    await w.shows("form .banner", verdict);
    await w.click("Guardar conexión");
    await w.shows(".connections li:last-child .identity strong", name);
  }

  await page.getByText("Nuevo flujo").click();
  await pickTable("source", "customers");
  await w.control("Nombre de la tabla").fill("DimCustomers");
  await w.control("Transformación de name").selectOption("upper");
  await w.control("Transformación de since").selectOption("year");
  await w.click("Concatenación");
  await page.locator(".grid input").fill("place");
  await w.control("Columna origen 1").selectOption("city");
  await w.control("Columna origen 2").selectOption("country");
  for (const column of ["city", "country"])
    await w.control(`Columna destino de ${column}`).selectOption({ label: "— No mapear —" });
  await w.shows(".preview tbody tr:first-child", "1\tNIÑO 1\t2025\tCopán Honduras");
  await w.shows("aside h2", /Configuración de carga/);
  await w.control("Llave de negocio").selectOption("id");

  await w.click("Simular");
  await w.shows(CARDS, "Filas extraídas\n847\nFilas por cargar\n847");
  await w.click("Ejecutar");
  await w.shows(CARDS, "Filas extraídas\n847\nFilas cargadas\n847");
  await w.shows(".run", /Tabla destino: DimCustomers[^]*NIÑO 1/);
  await w.click("Ejecutar");
  await w.shows(CARDS, "Filas extraídas\n847\nFilas cargadas\n0");
  await w.shows(".run .banner", /ya está al día/);
  w.customers(848, 862);
  await w.click("Ejecutar");
  await w.shows(CARDS, "Filas extraídas\n862\nFilas cargadas\n15");

  await w.control("Programación").selectOption("0 2 * * *");
  await w.click("Guardar");
  await page.getByText("Guardado en accrue.toml").click();
  await eventually(() => page.locator(".chart:first-child i").count(), 3);
  await w.shows(".facts", /0 2 \* \* \*/);
  assert.match(w.read("accrue.toml"), /schedule = "0 2 \* \* \*"\n\n\[pipelines.DimCustomers.columns]\nid = "id"\n/);
  assert.match(w.accrue("run"), /862 extracted, 0 loaded/);
});

test("problems appear beside their fields, in both languages, and keep it from running", async () => {
  w.customers(1, 3);
  w.sql("dw.db", "create table dim (ID integer, Name varchar(3), Code text not null)");
  w.project();
  const page = await w.open(browser, "#/new", SPANISH);
  await pickTable("source", "customers");
  await w.control("Llave de negocio").selectOption("id");
  await w.control("Columna destino de id").selectOption("");
  await problemAt("key", "La llave de negocio 'id' debe estar mapeada desde una columna origen.");
  assert.ok(await page.getByRole("button", { name: "Ejecutar", exact: true }).isDisabled());
  await w.click("EN");
  await problemAt("key", "the business key 'id' must be mapped from a source column");
  await w.click("Clear");
  await w.shows(".card:has(.grid) footer .note", "map at least one column");
  await w.click("Match by name");

  await w.control("Transformation of name").selectOption("expression");
  await w.control("Expression for name").fill("upper(nmae)");
  await w.shows(".remarks .error", 'the source has no column "nmae"; did you mean "name"?');
  await w.control("Transformation of name").selectOption("none");
  for (const [label, setting, text, problem] of [
    ["Cursor", "cursor", "snice", /cursor is not valid/],
    ["Schedule: cron", "schedule", "nightly", /not a cron expression/],
    ["Table name", "into", "_accrue_x", /cannot be used as a name/],
  ]) {
    await w.control(label).fill(text);
    await problemAt(setting, problem);
    await w.control(label).fill("");
  }
  await w.control("Cursor").fill("since");
  await w.control("Window").fill("soon");
  await problemAt("lookback", /not a length of time/);
  await w.control("Window").fill("");
  await w.control("Mode").selectOption("partition");
  await problemAt("partition", /needs partition/);
  assert.equal(await w.control("Cursor").count(), 0);
  await w.control("Mode").selectOption("insert");

  await w.click("Existing");
  await pickTable("target", "dim");
  await eventually(
    () => Promise.all(["id", "name", "city"].map((name) => w.control(`Target column for ${name}`).inputValue())),
    ["ID", "Name", ""],
  );
  await w.shows(".note.error", /"Code" of "dim" needs a value/);
  await w.control("Target column for city").selectOption("Name");
  await w.shows(".note.error", /"Name" is mapped twice/);

  await w.click("SQL");
  await w.control("SQL query").fill("delete from customers");
  await problemAt("query", "query must be one statement that only reads");
  await w.click("ES");
  await problemAt("query", "La consulta debe ser una sola sentencia de solo lectura.");
});

test("a value that does not fit is marked, fails the run, and can be set aside", async () => {
  w.sql("shop.db", "create table t (id integer primary key, v text); insert into t values (1, '5'), (2, 'five')");
  w.sql("dw.db", "create table t (id integer primary key, v integer)");
  w.project("[pipelines.t]\ntable = 't'\n");
  const page = await w.open(browser, "#/pipelines/t/edit");
  await w.shows(".misfit", "five");
  await w.shows(".remarks .warning", /does not fit/);
  await w.click("Run");
  await w.shows(".run .banner.error", /1 row does not fit[^]*id = 2/);
  await w.click("ES");
  await w.shows(".run .banner.error", /1 fila no cabe[^]*columna\s+v es integer, y el valor no es un número/i);
  await w.click("EN");
  await page.getByRole("link", { name: "Pipelines" }).click();
  await w.shows("tbody .badge", "Failed");

  await w.open(browser, "#/pipelines/t/edit");
  await w.control("Rows that do not fit").selectOption("reject");
  await w.click("Save");
  await w.page.getByText("Saved in").click();
  await w.page.getByRole("link", { name: "Edit" }).waitFor();
  await w.click("Run");
  await w.shows("[data-count=rejected] dd", "1");
  await w.click("Rejected rows");
  await w.shows("[aria-label='Rejected rows'] tbody", /id = 2\tv\tfive\t.*not a number/);
  await w.click("ES");
  await w.shows("[aria-label='Filas rechazadas'] tbody", /no es un número/);
});

test("names and values that hold HTML stay text, and long integers keep their digits", async () => {
  const [name, value] = ["<img src=x onerror=alert(1)>", "<script>alert(2)</script>"];
  w.sql(
    "shop.db",
    `create table "${name}" (id integer primary key, "<b>v</b>" text); insert into "${name}" values (9007199254740993, '${value}')`,
  );
  w.project();
  const page = await w.open(browser, "#/new");
  await pickTable("source", name);
  await w.control("Name").fill("<i>a/b</i>");
  await w.shows(".preview tbody", `9007199254740993\t${value}`);
  await w.click("Run");
  await w.shows(".run tbody", `9007199254740993\t${value}`);
  const markup = () => page.locator("main :is(img, script, b, h1 i, a i)").count();
  assert.equal(await markup(), 0);
  await w.click("Save");
  await page.getByText("Saved in").click();
  await w.shows(".facts dd", /^<img src=x/);
  await w.shows("h1", "<i>a/b</i>");
  await page.getByRole("link", { name: "Pipelines" }).click();
  await w.shows("td.name", /<i>a\/b<\/i>\n<img src=x/);
  assert.equal(await markup(), 0);
});

test("every pipeline of the demo opens, and saving changes only what was edited", async () => {
  w.accrue("demo", ".");
  const written = w.read("accrue.toml");
  for (const name of ["dim_customer", "dim_product", "fact_orders", "sales_by_month"]) {
    await w.open(browser, `#/pipelines/${name}/edit`);
    await w.page.locator(".preview tbody tr").first().waitFor();
    await w.click("Match by name");
    await w.shows("[role=status]", "Ready to run");
  }
  await w.open(browser, "#/pipelines/dim_customer/edit");
  await w.control("Transformation of name").selectOption("lower");
  w.write("accrue.toml", `# Meanwhile\n${written}`);
  await w.click("Save");
  await w.page.getByText("Saved in").waitFor();
  assert.equal(w.read("accrue.toml").replace("'lower(\"name\")'", '"upper(name)"'), `# Meanwhile\n${written}`);

  w.write("accrue.toml", written);
  await w.control("Transformation of name").selectOption("none");
  await w.click("Save");
  await w.shows(".banner.error", /Someone changed this pipeline/);
  assert.equal(w.read("accrue.toml"), written);
});

test("the overview shows layers, and a pipeline its partitions and differences", async () => {
  w.accrue("demo", ".");
  w.sql("warehouse.db", "update fact_orders set status = 'lost' where id = 7");
  const page = await w.open(browser);
  await eventually(() => page.locator(".graph path").count(), 3);
  await page.locator(".node", { hasText: "fact_orders" }).click();
  await w.click("Partitions");
  const rows = async () =>
    (await page.locator(".calendar .filled").allInnerTexts()).reduce((sum, text) => sum + Number(text), 0);
  await eventually(rows, 862);
  await w.click("Verify");
  await w.shows(".changes :is(.old, .new)", /status\s+lost\s+status\s+shipped/);

  w.write("accrue.toml", "[pipelines");
  await w.shows("main > .banner.error", /last good version[^]*accrue.toml:1/);
});

test("a run shows its progress, and can be cancelled", async () => {
  w.customers(1, 1);
  const endless =
    "with recursive n (i) as (select 1 union all select i + 1 from n) select id from customers where id < (select max(i) from n)";
  w.project(`[pipelines.slow]\nquery = "${endless}"\nkey = "id"\n`);
  await w.open(browser, "#/pipelines/slow");
  await w.click("Run");
  await w.shows(".progress", /slow/);
  await w.click("Cancel");
  await w.shows(".run .banner", "Cancelled. Nothing was written.");
});

test("a password goes to .env, and never comes back", async () => {
  const page = await w.open(browser);
  // Saving tests the connection, and the only server here to ask is the test's own.
  await page.route("**/api/tables", (route) => route.abort());
  const replies = [];
  page.on("response", (response) => replies.push(response.text().catch(() => "")));
  const form = {
    Name: "dw",
    Server: "127.0.0.1",
    Port: new URL(w.url).port,
    Database: "bi",
    User: "ana",
    Password: "hunter2 @/'#",
  };
  for (const [label, value] of Object.entries(form)) await w.control(label).fill(value);
  await w.click("Save connection");
  await w.shows(".connections code", /^postgres:\/\/ana@127.0.0.1:\d+\/bi$/);
  assert.match(w.read("accrue.toml"), /ana:\$\{DW_PASSWORD}@/);
  assert.match(w.read(".env"), /^DW_PASSWORD=.hunter2 @\/'#.\n$/);
  assert.equal(statSync(w.path(".env")).mode & 0o777, 0o600);
  assert.doesNotMatch((await Promise.all(replies)).join() + (await page.content()), /hunter2/);
});

test("SQL Server's form takes an instance, Windows sign-in and a certificate on trust", async () => {
  const page = await w.open(browser);
  await page.route("**/api/tables", (route) => route.abort());
  await w.control("Kind").selectOption("sqlserver");
  const form = { Name: "oltp", Server: "pc.invalid\\SQLEXPRESS", Database: "North wind" };
  for (const [label, value] of Object.entries(form)) await w.control(label).fill(value);
  await w.control("Trust the server's certificate").check();
  await w.click("Save connection");
  await w.shows(".connections .identity strong", "oltp");
  assert.match(w.read("accrue.toml"), /sqlserver:\/\/pc.invalid\\SQLEXPRESS\/North%20wind\?TrustServerCertificate=yes/);
  await w.click("Remove oltp");
  await w.click("Remove");
  await w.shows(".empty h3", "Start with two connections");
});

test("Trino's form takes a catalog and a schema", async () => {
  const page = await w.open(browser);
  await page.route("**/api/tables", (route) => route.abort());
  await w.control("Kind").selectOption("trino");
  const form = { Name: "lake", Server: "trino.invalid", "Catalog and schema": "iceberg/dw", User: "ana" };
  for (const [label, value] of Object.entries(form)) await w.control(label).fill(value);
  await w.click("Save connection");
  await w.shows(".connections .identity strong", "lake");
  assert.match(w.read("accrue.toml"), /"trino:\/\/ana@trino.invalid\/iceberg\/dw"/);
});

test("a pipeline is renamed with its history, and removed once nothing needs it", async () => {
  w.accrue("demo", ".");
  const written = w.read("accrue.toml");
  const page = await w.open(browser, "#/pipelines/dim_customer");
  await w.shows("tbody .badge", "Succeeded\nSucceeded");
  await w.click("Rename dim_customer");
  await page.keyboard.type("clients");
  await page.keyboard.press("Enter");
  await w.shows("h1", "clients");
  await w.shows("tbody .badge", "Succeeded\nSucceeded");
  assert.equal(w.read("accrue.toml"), written.replace(/(pipelines\.|pipeline = ")dim_customer/g, "$1clients"));

  await w.click("Remove clients");
  await w.click("Remove");
  await w.shows("dialog .banner", /fact_orders needs the pipeline "clients"/);
  await page.keyboard.press("Escape");
  await w.go("#/pipelines/sales_by_month", "[aria-label='Remove sales_by_month']");
  await w.click("Remove sales_by_month");
  await w.click("Remove");
  await w.shows("td.name a", "clients\ndim_product\nfact_orders");
});

test("an uploaded file is loaded, once its dates are settled", async () => {
  w.project();
  const page = await w.open(browser, "#/new");
  await w.click("File");
  const buffer = Buffer.from("code;city;since\n007;Copán;01/02/2026\n008;León;03/04/2026\n");
  await page.locator("[type=file]").setInputFiles({ name: "cities.csv", mimeType: "text/csv", buffer });
  await w.control("Business key").selectOption("code");
  await problemAt("date_format", /whether the day or the month comes first/);
  await w.control("Date format").fill("%d/%m/%Y");
  await w.shows(".preview tbody", "007\tCopán\t2026-02-01\n008\tLeón\t2026-04-03");
  await w.shows("[role=status]", "Ready to run");
  await w.click("Run");
  await w.shows(CARDS, "Rows extracted\n2\nRows loaded\n2");
});

test("the keyboard alone maps one of 300 columns, and runs", async () => {
  const columns = Array.from({ length: 299 }, (_, n) => `c${n} text default 'x'`);
  for (const file of ["shop.db", "dw.db"]) w.sql(file, `create table wide (id integer primary key, ${columns})`);
  w.sql("shop.db", "insert into wide (id) values (1)");
  w.project();
  const page = await w.open(browser, "#/new");
  async function tabTo(locator, key = "Tab") {
    await locator.waitFor();
    for (let presses = 0; !(await locator.evaluate((element) => element === document.activeElement)); presses++) {
      assert.ok(presses < 40);
      await page.keyboard.press(key);
    }
  }
  await tabTo(page.getByRole("radio"));
  await page.keyboard.press("Space");
  await tabTo(w.control("Search columns"));
  await page.keyboard.type("c298");
  await tabTo(w.control("Transformation of c298"));
  await page.keyboard.press("ArrowDown");
  await w.shows(".grid tbody .example", "X");
  await page.keyboard.press("Tab");
  await eventually(() => w.control("Target column for c298").locator("option").count(), 301);
  await tabTo(page.getByRole("button", { name: "Run", exact: true }), "Shift+Tab");
  await page.keyboard.press("Enter");
  await w.shows(".run tbody td:last-child", "X");
});

test("without the token, the page asks for it", async () => {
  const page = await w.open(browser);
  await w.shows("h1", "Connections");
  assert.doesNotMatch(page.url(), /token/);
  await page.evaluate(() => localStorage.clear());
  await page.reload();
  await w.control("Token").fill(w.url);
  await w.click("Sign in");
  await w.shows("h1", "Connections");
});
