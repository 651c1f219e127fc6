// Bars for runs, and a calendar for partitions.

import { h } from "./dom.js";
import { calendarDay, compact, count, moment, t } from "./language.js";

const MOST_BARS = 60;

/** @param {string} status @param {number} value @param {number} top @param {string} [title] */
const bar = (status, value, top, title) =>
  h("i", { class: status, title, style: { "--share": status === "success" ? value / (top || 1) : 1 } });

/** @param {Pipeline["recent"]} recent Newest first. */
export function sparkline(recent) {
  const top = Math.max(...recent.map(([, rows]) => rows));
  return h(
    ".bars.spark",
    { "aria-hidden": true },
    recent.map(([status, rows]) => bar(status, Math.sqrt(rows), Math.sqrt(top))).reverse(),
  );
}

/** @param {string} title @param {Outcome[]} runs Newest first.
 * @param {(run: Outcome) => number} measure @param {(value: number) => string} write */
export function barChart(title, runs, measure, write) {
  const shown = runs.slice(0, MOST_BARS).reverse();
  const top = Math.max(0, ...shown.filter(({ status }) => status === "success").map(measure));
  const bars = shown.map((run) => {
    const value = run.status === "success" ? write(measure(run)) : t("Failed");
    return bar(run.status, measure(run), top, `${moment(run.started_at)}: ${value}`);
  });
  const ends = [shown[0], runs[0]].map(({ started_at }) => h("span", {}, moment(started_at)));
  return h(
    "figure.chart",
    {},
    h("figcaption", {}, title, h("span", {}, t("Highest: {value}", { value: write(top) }))),
    h(".bars", { role: "img", "aria-label": title }, bars),
    h(".axis", {}, ends),
  );
}

/** Which row of the calendar a period is in, and which column, counting from 0.
 * @param {string} every @param {Date} day @returns {[string, number]} */
function position(every, day) {
  const year = day.getUTCFullYear();
  if (every === "day") return [calendarDay(day, { year: "numeric", month: "short" }), day.getUTCDate() - 1];
  if (every === "week") return [String(year), Math.floor((Number(day) - Date.UTC(year, 0)) / (7 * 86400e3))];
  return every === "month" ? [String(year), day.getUTCMonth()] : [`${year - (year % 10)}–`, year % 10];
}

/** @param {string} every @param {Period[]} periods In order. @param {Outcome[]} runs Newest first. */
export function calendar(every, periods, runs) {
  const columns = { day: 31, week: 53, month: 12 }[every] ?? 10;
  const top = Math.max(...periods.map(({ rows }) => rows));
  const latest = runs.find(({ partitions }) => partitions.length);
  /** @type {Map<string, VNode[]>} */
  const lines = new Map();
  for (const { period, rows } of periods) {
    if (!period) continue;
    const [line, column] = position(every, new Date(period));
    const rewrite = runs.find(({ partitions }) => partitions.includes(period));
    const title = [
      period,
      t("Rows: {count}", { count: rows }),
      rewrite && t("Rewritten {time}", { time: moment(rewrite.started_at) }),
    ];
    const label = title.filter(Boolean).join(" · ");
    const props = {
      class: rewrite && rewrite === latest && "fresh",
      title: label,
      role: "img",
      "aria-label": label,
      style: { "--share": rows / top },
    };
    const cells = lines.get(line) ?? Array.from({ length: columns }, () => h("span.period"));
    cells[column] = h("span.period.filled", props, columns <= 12 && compact(rows));
    lines.set(line, cells);
  }
  const heads = Array.from({ length: columns }, (_, n) => {
    if (every === "month") return calendarDay(new Date(Date.UTC(2000, n)), { month: "short" });
    return every === "year" ? n : n + 1;
  });
  const undated = periods.find(({ period }) => !period);
  const cells = [
    h("b"),
    heads.map((head) => h("b", {}, head)),
    [...lines].reverse().map(([line, own]) => [h("b.line", {}, line), own]),
  ];
  return h(
    ".body",
    {},
    h(".scroll", { tabindex: 0 }, h(".calendar", { class: every, style: { "--columns": columns } }, cells)),
    h(
      "p.legend",
      {},
      h("span", {}, h("span.period.filled", { style: { "--share": 0.8 } }), t("Stronger for more rows")),
      h("span", {}, h("span.period.fresh"), t("Rewritten by the last run that changed anything")),
      undated && h("span", {}, t("Rows with no date: {count}", { count: count(undated.rows) })),
    ),
  );
}
