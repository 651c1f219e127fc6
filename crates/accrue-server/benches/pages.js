// Times the dashboard in headless Chromium, from a key or a click until the next frame is drawn.

import { launch, World } from "../tests/world.js";

const ROUNDS = 9;
const [browser, w] = [await launch(), new World()];
const columns = Array.from({ length: 299 }, (_, n) => `c${n} text default 'x'`);
for (const file of ["shop.db", "dw.db"]) w.sql(file, `create table wide (id integer primary key, ${columns})`);
w.sql("shop.db", "create table t (id integer primary key); insert into t values (1); insert into wide (id) values (1)");
const small = Array.from({ length: 499 }, (_, n) => `[pipelines.p${n}]\ntable = "t"\ninto = "t${n}"\n`);
w.project(`[pipelines.wide]\ntable = "wide"\n${small.join("")}`);
w.accrue("run");

/** Runs in the page: does something, and waits until `selector` is on the screen. */
async function time([action, value, selector]) {
  const start = performance.now();
  if (action === "open") {
    location.hash = value;
  } else {
    Object.assign(document.querySelector(action), { value }).dispatchEvent(new Event("change"));
  }
  do await new Promise(requestAnimationFrame);
  while (!document.querySelector(selector));
  await new Promise((resolve) => setTimeout(resolve));
  return performance.now() - start;
}

async function report(label, step) {
  const times = [];
  for (let round = 0; round < ROUNDS; round++) times.push(await step(round));
  console.log(`${label}: ${Math.round(times.sort((a, b) => a - b)[ROUNDS >> 1])} ms`);
}

const page = await w.open(browser, "#/connections");
async function open(hash, selector) {
  await page.evaluate(time, ["open", "#/connections", ".connections"]);
  return page.evaluate(time, ["open", hash, selector]);
}
await report("open the overview", () => open("#/", "td.name"));
await report("open a pipeline", () => open("#/pipelines/p7", ".facts ~ .card tbody"));
await report("open 300 columns in the builder", () => open("#/pipelines/wide/edit", ".grid"));
await report("change one of them", (round) =>
  page.evaluate(time, [".grid tr:nth-child(2) select", round % 2 ? "upper" : "lower", ".grid"]),
);
await w.close();
await browser.close();
