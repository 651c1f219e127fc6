// Every pipeline, and how it stands.

import { api, pipelinePath, resource } from "./api.js";
import { sparkline } from "./charts.js";
import { h } from "./dom.js";
import { graph } from "./graph.js";
import { icon } from "./icons.js";
import { count, t } from "./language.js";
import { runner } from "./run.js";
import {
  badge,
  button,
  card,
  empty,
  headings,
  iconButton,
  input,
  loaded,
  modes,
  sourceName,
  table,
  when,
} from "./ui.js";

const PAGE = 50;

/** @param {Pipeline} pipeline */
const needsAttention = ({ state }) => ["failed", "skipped", "unreachable"].includes(state);

/** @param {Pipeline[]} all */
function totals(all) {
  const troubled = all.filter(needsAttention).length;
  const next = all.flatMap(({ next_run }) => next_run ?? []).sort()[0];
  /** @param {string} label @param {Child} value @param {string | false} [tone] */
  const total = (label, value, tone) => h(".stat", { class: tone }, h("dt", {}, label), h("dd", {}, value));
  return h(
    "dl.stats.raised",
    {},
    total(t("Pipelines"), count(all.length)),
    total(t("Need attention"), count(troubled), troubled > 0 && "bad"),
    total(t("Running"), count(all.filter(({ state }) => state === "running").length)),
    total(t("Next run"), when(next)),
  );
}

/** @returns {Page} */
export function overviewPage() {
  /** @type {Resource<Pipeline[]>} */
  const pipelines = resource(() => api("pipelines"));
  const run = runner(pipelines.reload);
  let [search, most] = ["", PAGE];

  /** @param {Pipeline} pipeline */
  function row(pipeline) {
    const { name, state, target, mode, recent, last_run, last_success, next_run, target_error } = pipeline;
    const route = h("small", {}, sourceName(pipeline), " → ", target, " · ", modes()[mode][0]);
    return h(
      "tr",
      { key: name },
      h("td.name", {}, h("a", { href: `#/${pipelinePath(name)}` }, name), route),
      h("td", { title: last_run?.message ?? target_error }, badge(state)),
      h("td", {}, sparkline(recent)),
      h("td.number", {}, last_run?.status === "success" ? count(last_run.rows_loaded) : h("span.muted", {}, "—")),
      h("td", {}, when(last_success)),
      h("td", {}, when(next_run, t("By hand"))),
      h(
        "td.number",
        {},
        iconButton("play", t("Run {name}", { name }), () => run.start({ pipeline: name })),
      ),
    );
  }

  /** @param {Pipeline[]} all */
  function list(all) {
    const found = all.filter(({ name, table, target }) =>
      `${name} ${table ?? ""} ${target}`.toLowerCase().includes(search.toLowerCase()),
    );
    found.sort((a, b) => Number(needsAttention(b)) - Number(needsAttention(a)));
    const heads = [
      headings(t("Pipeline"), t("State"), t("Recent runs")),
      h("th.number", {}, t("Rows loaded")),
      headings(t("Last success"), t("Next run")),
      h("td"),
    ];
    return card(
      t("All pipelines"),
      input(search, (value) => (search = value), {
        type: "search",
        placeholder: t("Search"),
        "aria-label": t("Search"),
      }),
      found.length
        ? table(t("Pipelines"), heads, found.slice(0, most).map(row), { class: "pipelines" })
        : empty("layers", t("Nothing matches")),
      found.length > most &&
        h(
          "footer",
          {},
          button(t("Show all {count}", { count: found.length }), () => (most = Infinity)),
        ),
    );
  }

  return {
    title: () => t("Pipelines"),
    tick: () => pipelines.loading || pipelines.reload(),
    reword: run.reword,
    view() {
      const create = h("a.button.primary", { href: "#/new" }, icon("plus"), t("New pipeline"));
      const none = empty(
        "layers",
        t("No pipelines yet"),
        t("A pipeline keeps one table of the warehouse in step with its source."),
        create,
      );
      const runAll = button([icon("play"), t("Run all")], () => run.start({ pipelines: [] }), {
        disabled: run.isBusy(),
      });
      return [
        h(
          ".heading",
          {},
          h("h1", {}, t("Pipelines")),
          Boolean(pipelines.value?.length) && h(".actions", {}, runAll, create),
        ),
        run.view(),
        loaded(pipelines, (all) => (all.length ? [totals(all), list(all), graph(all)] : h(".card", {}, none))),
      ];
    },
  };
}
