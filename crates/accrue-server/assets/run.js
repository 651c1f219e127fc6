// Starts a run, a plan or a verification, shows its progress, and then its result.

import { api, troubleOf } from "./api.js";
import { h, redraw } from "./dom.js";
import { count, duration, t } from "./language.js";
import {
  badge,
  banner,
  button,
  card,
  cell,
  dataTable,
  errorCell,
  headings,
  iconButton,
  spinner,
  table,
  troubleBanner,
} from "./ui.js";

const POLL_MS = 200;

/** The counts to show, by the ends of their names. The first two lead. @param {Run["action"]} action */
function countsOf(action) {
  const [extracted, duplicate] = [t("Rows extracted"), t("Duplicates")];
  const [unchanged, rejected] = [t("Unchanged"), t("Rejected")];
  return Object.entries(
    {
      run: {
        extracted,
        loaded: t("Rows loaded"),
        inserted: t("Inserted"),
        updated: t("Updated"),
        deleted: t("Deleted"),
        unchanged,
        duplicate,
        rejected,
      },
      plan: {
        extracted,
        loaded: t("Rows to load"),
        inserted: t("To insert"),
        updated: t("To update"),
        deleted: t("To delete"),
        unchanged,
        duplicate,
        rejected,
      },
      verify: {
        extracted,
        inserted: t("Missing"),
        different: t("Different"),
        only_in_target: t("Only in the target"),
        rejected,
      },
    }[action],
  );
}

/** @param {Outcome} report @param {Run["action"]} action */
function headline(report, action) {
  const isIdle = report.rows_loaded + report.rows_deleted + report.rows_rejected === 0;
  if (action === "verify")
    return report.differs ? t("The target differs from the source") : t("The target matches the source");
  if (isIdle) return t("Already up to date");
  if (action === "plan") return t("This is what a run would do. Nothing was written.");
  return report.rows_rejected ? t("Loaded, with some rows set aside") : t("Load complete");
}

/** Each changed row, with the target's value beside the source's. @param {Change[]} changes */
function differences(changes) {
  /** @type {Record<string, string>} */
  const names = {
    insert: t("Insert"),
    update: t("Update"),
    delete: t("Delete"),
    reject: t("Reject"),
    missing: t("Missing"),
    different: t("Different"),
    only_in_target: t("Only in the target"),
  };
  /** @param {Row | null} row @param {string[]} columns */
  const values = (row, columns) => columns.map((name) => h("span.value", {}, h("small", {}, name), cell(row?.[name])));
  /** @param {Change} change */
  const row = ({ action, key, old, new: fresh, message: reason }) => {
    const differs = (/** @type {string} */ name) =>
      !(name in key) && (!old || !fresh || (name in old && old[name] !== fresh[name]));
    const columns = Object.keys(fresh ?? old ?? {}).filter(differs);
    /** @param {Row | null} side @param {string} tone */
    const side = (side, tone) => h("td.wrap", { class: side ? tone : "muted" }, side ? values(side, columns) : "—");
    const both = reason ? errorCell(reason, 2) : [side(old, "old"), side(fresh, "new")];
    return h(
      "tr",
      {},
      h("td", {}, h("span.tag", {}, names[action] ?? action)),
      h("td", {}, values(key, Object.keys(key))),
      both,
    );
  };
  const heads = headings(t("Change"), t("Row"), t("In the target"), t("From the source"));
  return table(t("Sample of the changes"), heads, changes.map(row), { class: "changes" });
}

/** @param {Outcome} report @param {Run["action"]} action */
function result(report, action) {
  const json = h(
    "details",
    {},
    h("summary", {}, "JSON"),
    h("pre.json", { tabindex: 0 }, JSON.stringify(report, null, 2)),
  );
  if (report.status !== "success") return [troubleBanner({ error: "", ...report }, t("The run did not succeed")), json];
  const stat = (/** @type {[string, string]} */ [name, label], /** @type {number} */ n) => {
    const rows = report[`rows_${name}`];
    const tone = n < 2 && action !== "verify" ? "lead" : rows ? name === "rejected" && "bad" : "none";
    return h(".stat", { class: tone, "data-count": name }, h("dt", {}, label), h("dd", {}, count(rows)));
  };
  const where = h(
    "p",
    {},
    t("Destination"),
    ": ",
    h("code", {}, report.table_destination),
    ` · ${duration(report.seconds)}`,
    report.partitions.length > 0 && ` · ${t("Partitions")}: ${report.partitions.length}`,
  );
  const { sample_changes: changes, sample_data: rows } = report;
  const columns = Object.keys(rows[0] ?? {}).map((name) => ({ name }));
  return [
    banner(report.differs || report.rows_rejected ? "warning" : "success", headline(report, action), where),
    h("dl.stats", {}, countsOf(action).map(stat)),
    changes
      ? h(".sample", {}, h("h3", {}, t("Sample of the changes")), differences(changes))
      : rows.length > 0 &&
        h(
          ".sample",
          {},
          h("h3", {}, t("Sample of the loaded rows")),
          dataTable(t("Sample of the loaded rows"), columns, rows),
        ),
    json,
  ];
}

/** A line for each of many pipelines. @param {Outcome[]} reports @param {Run["action"]} action */
function results(reports, action) {
  const row = (/** @type {Outcome} */ report) => {
    const counts = [report.rows_extracted, report.rows_loaded].map((rows) => h("td", {}, count(rows)));
    const outcome = report.message ? errorCell(report.message, 3) : [counts, h("td", {}, headline(report, action))];
    return h("tr", {}, h("td", {}, report.pipeline), h("td", {}, badge(report.status)), outcome);
  };
  const heads = headings(t("Pipeline"), t("State"), t("Rows extracted"), t("Rows loaded"), t("Result"));
  return h(".sample", {}, table(t("Result"), heads, reports.map(row)));
}

/** @param {Run} run */
function progress(run) {
  /** @type {Record<string, string>} */
  const phases = {
    connecting: t("Connecting…"),
    comparing: t("Finding what changed…"),
    loading: t("Moving rows…"),
    writing: t("Writing…"),
  };
  const one = (/** @type {Run["progress"][0]} */ { pipeline, phase, rows, total }) =>
    h(
      ".progress",
      {},
      h(
        "p",
        {},
        h("strong", {}, pipeline),
        phases[phase],
        rows > 0 && h("span", {}, count(rows), total ? ` / ${count(total)}` : ""),
      ),
      h(".meter", {
        role: "progressbar",
        "aria-label": pipeline,
        class: !total && "endless",
        style: { "--share": total ? Math.min(1, rows / total) : 0.3 },
      }),
    );
  return run.progress.length ? run.progress.map(one) : h("p.muted", {}, t("Waiting to start…"));
}

/** @param {() => unknown} onEnd */
export function runner(onEnd) {
  /** @type {Run | undefined} */
  let run;
  /** @type {Trouble | undefined} */
  let trouble;
  let [isBusy, wantsAttention] = [false, false];

  /** @param {Promise<Run>} started */
  async function watch(started) {
    [run, trouble, isBusy] = [undefined, undefined, true];
    try {
      run = await started;
      for (let wait = 25; !run.ended_at; wait = Math.min(2 * wait, POLL_MS)) {
        redraw();
        await new Promise((resolve) => setTimeout(resolve, wait));
        run = /** @type {Run} */ (await api(`runs/${run.id}`));
      }
    } catch (thrown) {
      trouble = troubleOf(thrown);
    }
    isBusy = false;
    redraw();
    onEnd();
  }

  /** @param {HTMLElement} panel */
  function reveal(panel) {
    if (!wantsAttention) return;
    wantsAttention = false;
    panel.focus({ preventScroll: true });
    scrollTo({ top: 0 });
  }

  function body() {
    if (trouble || run?.failure)
      return troubleBanner(trouble ?? /** @type {Trouble} */ (run?.failure), t("The run did not start"));
    if (!run) return h("p.muted", {}, t("Waiting to start…"));
    if (isBusy) return progress(run);
    const isOne = run.reports.length === 1;
    if (isOne && run.status === "cancelled") return banner("warning", t("Cancelled. Nothing was written."));
    return isOne ? result(run.reports[0], run.action) : results(run.reports, run.action);
  }

  let attempt = 0;
  return {
    isBusy: () => isBusy,
    isWriting: () => isBusy && run?.action === "run",

    /** @param {Row} order */
    start(order) {
      if (isBusy) return;
      [wantsAttention, attempt] = [true, attempt + 1];
      return watch(api("runs", { ...order, wait: false }));
    },

    /** The server words the errors, so they are asked for again in a new language. */
    reword: () => run && !isBusy && watch(api(`runs/${run.id}`)),

    /** Shows a run of `pipeline` that was started elsewhere. @param {string} pipeline */
    async join(pipeline) {
      /** @type {Run[]} */
      const runs = await api("runs");
      const found = runs.find(({ action, unfinished }) => action === "run" && unfinished.includes(pipeline));
      if (found && !isBusy && !(run && run.action !== "run")) watch(Promise.resolve(found));
    },

    view() {
      if (!isBusy && !run && !trouble) return null;
      const names = { run: t("Result"), plan: t("Result of the plan"), verify: t("Result of the verification") };
      const title = isBusy
        ? [spinner(), t("Running")]
        : [names[run?.action ?? "run"], run?.reports.length === 1 && h("span.muted", {}, run.reports[0].pipeline)];
      const cancel = () => api(`runs/${run?.id}/cancel`, {}).catch((thrown) => (trouble = troubleOf(thrown)));
      const tool = isBusy
        ? button(t("Cancel"), cancel, { disabled: !run })
        : iconButton("close", t("Close"), () => (run = trouble = undefined));
      const notices = run?.notices.map((notice) => h("p.help", {}, notice));
      return h(
        ".run",
        { key: attempt, tabindex: -1, oncreate: reveal },
        card(title, tool, h(".body", {}, body(), notices)),
      );
    },
  };
}
