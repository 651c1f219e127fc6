// What a test is given: a folder, `accrue serve` in it, and a page of headless Chromium.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium } from "playwright-core";

const PATIENCE_MS = Number(process.env.PATIENCE_MS ?? 30_000);
export const ACCRUE = process.env.ACCRUE ?? join(import.meta.dirname, "../../../target/debug/accrue");

export function launch() {
  const onPath = process.env.PATH.split(delimiter).map((folder) => join(folder, "chromium"));
  const args = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"];
  return chromium.launch({ executablePath: process.env.CHROMIUM ?? onPath.find(existsSync), args });
}

/** Tries until `actual` gives `expected`, which may be a pattern. */
export async function eventually(actual, expected) {
  for (const end = Date.now() + PATIENCE_MS; ; await sleep(30)) {
    try {
      return (expected instanceof RegExp ? assert.match : assert.deepEqual)(await actual(), expected);
    } catch (error) {
      if (Date.now() > end) throw error;
    }
  }
}

export class World {
  folder = mkdtempSync(join(tmpdir(), "accrue-"));
  /** Script errors, and breaches of the content security policy. */
  errors = [];

  path = (name) => join(this.folder, name);
  read = (name) => readFileSync(this.path(name), "utf8");
  write = (name, text) => writeFileSync(this.path(name), text);
  accrue = (...args) => execFileSync(ACCRUE, args, { cwd: this.folder, encoding: "utf8" });
  python = (script, args = [], input) => execFileSync("python3", ["-c", script, ...args], { cwd: this.folder, input });

  sql(file, input) {
    const script = "import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(sys.stdin.buffer.read().decode())";
    this.python(script, [file], input);
  }

  /** Writes a project that goes from shop.db to dw.db. */
  project(pipelines = "") {
    this.write(
      "accrue.toml",
      `[connections]\nshop = "shop.db"\ndw = "dw.db"\n[defaults]\nfrom = "shop"\nto = "dw"\n${pipelines}`,
    );
  }

  customers(first, last) {
    this.sql(
      "shop.db",
      `create table if not exists customers (id integer primary key, name text, city text, country text, since date);
      with recursive n (i) as (select ${first} union all select i + 1 from n where i < ${last})
      insert into customers select i, 'Niño ' || i, 'Copán', 'Honduras', date('2025-01-01', i || ' days') from n`,
    );
  }

  async open(browser, hash = "", options = {}) {
    if (!this.server) {
      this.server = spawn(ACCRUE, ["serve", "--port", "0", "--json"], {
        cwd: this.folder,
        stdio: ["ignore", "pipe", "ignore"],
      });
      const [line] = await once(createInterface(this.server.stdout), "line");
      this.url = JSON.parse(line).url;
    }
    await this.page?.context().close();
    const page = (this.page = await browser.newPage({
      locale: "en-US",
      viewport: { width: 1400, height: 900 },
      ...options,
    }));
    page.setDefaultTimeout(PATIENCE_MS);
    page.on("pageerror", (error) => this.errors.push(error.stack));
    page.on(
      "console",
      (message) => /Content Security|Trusted/.test(message.text()) && this.errors.push(message.text()),
    );
    await page.goto(this.url + hash);
    return page;
  }

  /** Goes to another page without loading the dashboard again. */
  async go(hash, selector) {
    await this.page.evaluate((own) => (location.hash = own), hash);
    await this.page.locator(selector).waitFor();
  }

  click = (name) => this.page.getByRole("button", { name, exact: true }).click();
  control = (label) => this.page.getByLabel(label, { exact: true }).and(this.page.locator("input, select, textarea"));
  shows = (selector, expected) =>
    eventually(async () => (await this.page.locator(selector).allInnerTexts()).join("\n"), expected);

  async close() {
    await this.page?.context().close();
    if (this.server?.kill()) await once(this.server, "exit");
    rmSync(this.folder, { recursive: true });
    assert.deepEqual(this.errors, []);
  }
}
