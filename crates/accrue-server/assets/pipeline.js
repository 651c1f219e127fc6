// One pipeline: its runs, its partitions and the rows that it set aside.

import { api, pipelinePath, resource } from "./api.js";
import { barChart, calendar } from "./charts.js";
import { asker } from "./dialog.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";
import { count, duration, moment, t } from "./language.js";
import { runner } from "./run.js";
import {
  badge,
  button,
  card,
  cell,
  checkbox,
  empty,
  errorCell,
  field,
  headings,
  iconButton,
  input,
  loaded,
  modes,
  segments,
  sourceName,
  table,
  troubleBanner,
  when,
} from "./ui.js";

/** @param {Outcome[]} runs */
function history(runs) {
  if (!runs.length)
    return empty("clock", t("Not run yet"), t("Each run will be listed here, with its rows and its time."));
  const counts = Object.entries({
    extracted: t("Extracted"),
    inserted: t("Inserted"),
    updated: t("Updated"),
    deleted: t("Deleted"),
    rejected: t("Rejected"),
  });
  const numbers = (/** @type {Outcome} */ run) =>
    counts.map(([name]) => h("td.number", { class: !run[`rows_${name}`] && "muted" }, count(run[`rows_${name}`])));
  const row = (/** @type {Outcome} */ run) =>
    h(
      "tr",
      {},
      h("td", {}, moment(run.started_at), run.full && [" ", h("span.tag", {}, t("Full"))]),
      h("td", {}, badge(run.status)),
      run.message ? errorCell(run.message, counts.length) : numbers(run),
      h("td.number", { title: run.strategy }, duration(run.seconds)),
    );
  const heads = [
    headings(t("Started"), t("State")),
    [...counts.map(([, label]) => label), t("Time")].map((label) => h("th.number", {}, label)),
  ];
  return [
    runs.length > 1 &&
      h(
        ".body.halves.charts",
        {},
        barChart(t("Rows loaded"), runs, (run) => run.rows_loaded, count),
        barChart(t("Time"), runs, (run) => run.seconds, duration),
      ),
    table(t("History"), heads, runs.map(row)),
  ];
}

/** @param {Reject[]} rejects @param {number} total */
function rejected(rejects, total) {
  if (!rejects.length)
    return empty(
      "success",
      t("No rows are set aside"),
      t("Rows that do not fit appear here, if the pipeline is set to reject them."),
    );
  const row = (/** @type {Reject} */ { key, column, row, message }) =>
    h(
      "tr",
      {},
      h("td", {}, h("code", {}, key)),
      h("td", {}, column),
      h("td.wrap", {}, h("code", {}, cell(row[column]))),
      h("td.wrap", {}, message),
    );
  return [
    table(t("Rejected rows"), headings(t("Row"), t("Column"), t("Value"), t("Reason")), rejects.map(row)),
    h(
      "footer.muted",
      {},
      t("Showing {shown} of {total}. Each run tries them again.", {
        shown: rejects.length,
        total: Math.max(total, rejects.length),
      }),
    ),
  ];
}

/** @param {Pipeline & Saved} pipeline */
function facts(pipeline) {
  const { settings, target, mode, last_success, next_run, schedule, full_schedule } = pipeline;
  /** @param {string} label @param {Child} value @param {Child} [detail] */
  const fact = (label, value, detail) => h("", {}, h("dt", {}, label), h("dd", {}, value, h("small", {}, detail)));
  return h(
    "dl.card.facts",
    {},
    fact(t("Source"), sourceName(pipeline), settings.from),
    fact(t("Target"), target, settings.to),
    fact(t("Mode"), modes()[mode][0], [settings.key ?? []].flat().join(", ")),
    fact(t("Last success"), when(last_success), last_success && moment(last_success)),
    fact(
      t("Next run"),
      when(next_run, t("By hand")),
      h("code", {}, [schedule, full_schedule].filter(Boolean).join(" · ")),
    ),
  );
}

/** @param {Resource<Project>} project @param {string} name */
function renaming(project, name) {
  let typed = name;
  const oncreate = (/** @type {HTMLInputElement} */ box) => box.select();
  const control = (/** @type {Row} */ props) =>
    input(typed, (value) => (typed = value), { ...props, required: true, oncreate });
  return {
    title: t("Rename {name}", { name }),
    verb: t("Rename"),
    body: () =>
      field("name", t("Name"), control, {
        help: t("Its table and its history stay with it, and pipelines that name it are updated."),
      }),
    async act() {
      await api(`${pipelinePath(name)}/rename`, { name: typed });
      await project.reload();
      location.replace(`#/${pipelinePath(typed)}`);
    },
  };
}

/** @param {Resource<Project>} project @param {Pipeline} pipeline */
const removal = (project, { name, target }) => ({
  title: t("Remove {name}", { name }),
  verb: t("Remove"),
  isGrave: true,
  body: () =>
    h(
      "p",
      {},
      t("It is taken out of {file} and runs no more. {table} keeps its rows.", {
        file: project.value?.file ?? "",
        table: target,
      }),
    ),
  async act() {
    await api(pipelinePath(name), undefined, { method: "DELETE" });
    await project.reload();
    location.replace("#/");
  },
});

/** @param {Resource<Project>} project @param {string} name @returns {Page} */
export function pipelinePage(project, name) {
  const [path, dialog] = [pipelinePath(name), asker()];
  /** What the tabs read from the target, each when it is first shown. @type {Map<string, Resource<any>>} */
  const parts = new Map();
  let [tab, full] = ["history", false];
  const run = runner(() => pipeline.reload());

  /** @type {Resource<Pipeline & Saved>} */
  const pipeline = resource(async () => {
    /** @type {Pipeline & Saved} */
    const now = await api(path);
    if (now.last_run?.started_at !== pipeline.value?.last_run?.started_at) parts.forEach((own) => own.reload());
    if (now.state === "running" && !run.isBusy()) await run.join(name);
    return now;
  });

  /** @param {string} own */
  function part(own) {
    const found = parts.get(own) ?? resource(() => api(`${path}/${own}`));
    parts.set(own, found);
    return found;
  }

  /** @param {Pipeline & Saved} known */
  function tabs({ settings, last_run }) {
    /** @type {[string, string][]} */
    const choices = [
      ["history", t("History")],
      ["partitions", t("Partitions")],
      ["rejects", t("Rejected rows")],
    ];
    /** @type {Record<string, (value: any) => Child>} */
    const views = {
      history,
      rejects: (rejects) => rejected(rejects, last_run?.rows_rejected ?? 0),
      partitions: (periods) =>
        periods.length
          ? calendar(settings.partition.every, periods, part("history").value ?? [])
          : empty("table", t("The target has no rows yet")),
    };
    const shown = choices.filter(([own]) => own !== "partitions" || settings.partition);
    return card(
      segments(tab, shown, (own) => (tab = own)),
      null,
      loaded(part(tab), views[tab]),
    );
  }

  /** @param {Pipeline & Saved} known */
  function view(known) {
    /** @param {string} action @param {Child} label @param {string} [style] */
    const start = (action, label, style) =>
      button(label, () => run.start({ pipeline: name, action, full }), { class: style, disabled: run.isBusy() });
    const error = known.target_error ?? known.last_run?.message;
    return [
      h(
        ".heading",
        {},
        h(
          ".identity",
          {},
          h("h1", {}, name),
          badge(run.isWriting() ? "running" : known.state),
          h(
            ".tools",
            {},
            iconButton("rename", t("Rename {name}", { name }), () => dialog.ask(renaming(project, name))),
            iconButton("trash", t("Remove {name}", { name }), () => dialog.ask(removal(project, known))),
          ),
        ),
        h(
          ".actions",
          {},
          checkbox(t("Examine everything"), full, (checked) => (full = checked)),
          h("a.button", { href: `#/${path}/edit` }, icon("edit"), t("Edit")),
          start("verify", t("Verify")),
          start("plan", t("Plan")),
          start("run", [icon("play"), t("Run")], "primary"),
        ),
      ),
      run.view() ??
        (error &&
          troubleBanner({ error }, known.target_error ? t("Target is down") : t("The last run did not succeed"))),
      facts(known),
      tabs(known),
      dialog.view(),
    ];
  }

  return {
    title: () => name,
    tick: () => pipeline.loading || pipeline.reload(),
    reword() {
      parts.forEach((own) => own.reload());
      run.reword();
    },
    view: () => loaded(pipeline, view),
  };
}
