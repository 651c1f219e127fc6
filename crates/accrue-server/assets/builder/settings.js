// The load settings, each shown only in the modes that the server says it applies in.

import { h } from "../dom.js";
import { icon } from "../icons.js";
import { moment, t } from "../language.js";
import { button, card, checkbox, chips, field, iconButton, input, modes, notes, select } from "../ui.js";
import { textSetting } from "./ends.js";

/** @import { Draft } from "./draft.js" */

/** @param {string | string[] | undefined} names */
const listOf = (names) => [names ?? []].flat();

/** @param {Draft} draft */
const targetsOf = (draft) => draft.mapped.map(({ target }) => target);

/** @param {Draft} draft */
const othersOf = (draft) => draft.project.pipelines.filter((name) => name !== draft.name);

/** The first choice is what the setting means when it is not set.
 * @param {Draft} draft @param {string} setting @param {string} label @param {Choice[]} choices @param {string} help */
function choice(draft, setting, label, choices, help) {
  const control = (/** @type {Row} */ props) =>
    select(draft.settings[setting] ?? choices[0][0], choices, (value) => draft.set({ [setting]: value }), props);
  return draft.applies(setting) && field(setting, label, control, { help, problems: draft.problemsOf(setting) });
}

/** @param {Draft} draft @param {string} setting @param {string} label @param {string[]} choices @param {string} help */
function several(draft, setting, label, choices, help) {
  const control = (/** @type {Row} */ props) =>
    chips(listOf(draft.settings[setting]), choices, (values) => draft.set({ [setting]: values }), props);
  return draft.applies(setting) && field(setting, label, control, { help, problems: draft.problemsOf(setting) });
}

/** @param {Draft} draft */
function key(draft) {
  const implied = !listOf(draft.settings.key).length && draft.preview?.key.join(", ");
  const help = implied
    ? t("Using the source's primary key: {name}", { name: implied })
    : t("The columns that identify a row, so that it is never loaded twice.");
  const columns = new Set([...targetsOf(draft), ...(draft.preview?.target?.columns.map(({ name }) => name) ?? [])]);
  return several(draft, "key", t("Business key"), [...columns], help);
}

/** @param {Draft} draft */
function partition(draft) {
  const own = { column: "", every: "month", ...draft.settings.partition };
  const set = (/** @type {Row} */ changes) => draft.set({ partition: { ...own, ...changes } });
  /** @type {Choice[]} */
  const periods = Object.entries({ day: t("Day"), week: t("Week"), month: t("Month"), year: t("Year") });
  const control = (/** @type {Row} */ props) =>
    h(
      ".pair.uneven",
      {},
      select(own.column, targetsOf(draft), (column) => set({ column }), props),
      select(own.every, periods, (every) => set({ every }), { "aria-label": t("Period") }),
    );
  return field("partition", t("Partition"), control, {
    help: t("The date that puts each row in its period."),
    problems: draft.problemsOf("partition"),
  });
}

/** @param {Draft} draft @param {string} setting @param {string} label @param {string} help */
function schedule(draft, setting, label, help) {
  const cron = draft.settings[setting] ?? "";
  /** @type {[string, string][]} */
  const presets = [
    ["", t("Never")],
    ["*/15 * * * *", t("Every 15 minutes")],
    ["0 * * * *", t("Every hour")],
    ["0 2 * * *", t("Every day at 02:00")],
    ["0 2 * * 1", t("Mondays at 02:00")],
    ["0 18 2 * *", t("On the 2nd at 18:00")],
  ];
  if (!presets.some(([own]) => own === cron)) presets.push([cron, t("Custom")]);
  const set = (/** @type {string} */ value) => draft.set({ [setting]: value });
  const control = (/** @type {Row} */ props) =>
    h(
      ".pair.uneven",
      {},
      select(cron, presets, set, props),
      input(cron, set, { class: "code", placeholder: "cron", "aria-label": `${label}: cron` }),
    );
  const next = cron && draft.preview?.next_runs[setting][0];
  const line = next ? t("Next: {time} ({zone})", { time: moment(next), zone: draft.project.timezone }) : help;
  return field(setting, label, control, { help: line, problems: draft.problemsOf(setting) });
}

/** @param {Draft} draft */
function lookups(draft) {
  /** @type {[string, Row][]} */
  const all = Object.entries(draft.settings.lookups ?? {});
  const others = othersOf(draft);
  if (!all.length && !others.length) return null;
  const store = (/** @type {[string, Row][]} */ entries) => draft.set({ lookups: Object.fromEntries(entries) });
  const columns = [...new Set([...draft.sourceColumns, ...targetsOf(draft)])];

  /** @param {[string, Row]} entry @param {number} n */
  const one = ([name, lookup], n) => {
    const set = (/** @type {Row} */ changes) => store(all.with(n, [name, { ...lookup, ...changes }]));
    const rename = (/** @type {string} */ to) => all.some(([own]) => own === to) || store(all.with(n, [to, lookup]));
    const missing = (/** @type {string} */ text) =>
      set({ missing: /^-?\d+$/.test(text) ? Number(text) : text || undefined });
    return h(
      ".lookup",
      {},
      iconButton("close", t("Remove {name}", { name }), () => store(all.toSpliced(n, 1))),
      field(`lookup-${n}`, t("Target column"), (props) => input(name, rename, props)),
      field(`lookup-${n}-pipeline`, t("Dimension"), (props) =>
        select(lookup.pipeline, others, (pipeline) => set({ pipeline }), props),
      ),
      field(`lookup-${n}-by`, t("Found by"), (props) => chips(listOf(lookup.by), columns, (by) => set({ by }), props)),
      h(
        ".pair",
        {},
        field(`lookup-${n}-as-of`, t("As of"), (props) =>
          select(
            lookup.as_of ?? "",
            [["", t("Now")], ...columns],
            (as_of) => set({ as_of: as_of || undefined }),
            props,
          ),
        ),
        field(`lookup-${n}-missing`, t("If not found"), (props) =>
          input(String(lookup.missing ?? ""), missing, { ...props, placeholder: t("Bad row") }),
        ),
      ),
      notes(draft.problemsOf(`lookups.${name}`, `lookups.${name}.`)),
    );
  };
  const add = () => store([...all, [`key_${all.length + 1}`, { pipeline: others[0], by: [] }]]);
  return h(
    ".group",
    {},
    h(
      "",
      {},
      h("h3", {}, t("Lookups")),
      h("p.help", {}, t("Fills a column with the surrogate key of a dimension's row.")),
    ),
    all.length > 0 && h(".stack", {}, all.map(one), notes(draft.problemsOf("lookups"))),
    button([icon("plus"), t("Lookup")], add),
  );
}

const RARE = ["where", "after", "valid_from", "valid_to", "is_current", "deleted_at", "allow_empty", "allow_rounding"];
/** The drafts in which one of those has been set or at fault, so that they show. @type {WeakSet<Draft>} */
const opened = new WeakSet();

/** @param {Draft} draft */
function rarities(draft) {
  const { settings } = draft;
  /** @param {string} setting @param {string} label */
  const flag = (setting, label) =>
    checkbox(label, Boolean(settings[setting]), (checked) => draft.set({ [setting]: checked }));
  /** @param {string} setting */
  const rename = (setting) =>
    draft.applies(setting) &&
    textSetting(draft, setting, t("Name of {name}", { name: setting }), { placeholder: setting });
  if (RARE.some((own) => settings[own] || draft.problems.some(({ setting }) => setting === own))) opened.add(draft);
  return h(
    "details.group",
    { open: opened.has(draft) },
    h("summary", {}, t("More settings")),
    h(
      ".stack",
      {},
      textSetting(
        draft,
        "where",
        t("Filter"),
        { class: "code", placeholder: "status <> 'draft'" },
        t("Only rows that meet this condition are read."),
      ),
      several(
        draft,
        "after",
        t("Run after"),
        othersOf(draft),
        t("Pipelines whose tables it reads come first in any case."),
      ),
      ["valid_from", "valid_to", "is_current"].map(rename),
      settings.deletes === "flag" && rename("deleted_at"),
      flag("allow_rounding", t("Round decimals and seconds to fit the target")),
      flag("allow_empty", t("Let an empty source empty the target")),
    ),
  );
}

/** @param {Draft} draft */
export function settingsCard(draft) {
  const { settings } = draft;
  const mode = settings.mode ?? "insert";
  /** @type {Choice[]} */
  const deletes = [
    ["keep", t("Keep them")],
    ["delete", t("Delete them")],
    ["on_full", t("Delete them on full runs")],
  ];
  if (draft.applies("deleted_at")) deletes.push(["flag", t("Mark them as deleted")]);
  const hasWindow = draft.applies("lookback") && (settings.lookback || settings.cursor || !draft.applies("cursor"));
  const cursor = { list: "cursors", placeholder: t("None: rows are compared") };
  return card(
    [h("span.step", {}, 4), t("Load settings")],
    null,
    h(
      ".group",
      {},
      choice(
        draft,
        "mode",
        t("Mode"),
        Object.entries(modes()).map(([own, [label]]) => [own, label]),
        modes()[mode]?.[1],
      ),
      key(draft),
      draft.applies("partition") && partition(draft),
      othersOf(draft).length > 0 &&
        choice(
          draft,
          "follows",
          t("Follows"),
          [["", t("No pipeline")], ...othersOf(draft)],
          t("Recomputes only the periods that it rewrote."),
        ),
      draft.applies("cursor") &&
        textSetting(draft, "cursor", t("Cursor"), cursor, t("A column that grows when a row changes.")),
      h(
        "datalist",
        { id: "cursors" },
        draft.sourceColumns.map((value) => h("option", { value })),
      ),
      hasWindow &&
        textSetting(
          draft,
          "lookback",
          t("Window"),
          { placeholder: t("None") },
          t("Also examines this far back, such as 3 days, for rows that come late."),
        ),
      several(
        draft,
        "track",
        t("Columns with history"),
        targetsOf(draft),
        t("A change in one opens a version. With none chosen, all do."),
      ),
      draft.applies("surrogate_key") &&
        textSetting(
          draft,
          "surrogate_key",
          t("Surrogate key"),
          { placeholder: t("None") },
          t("A number that the target generates, and that never changes."),
        ),
      choice(
        draft,
        "deletes",
        t("Rows gone from the source"),
        deletes,
        t("What happens to their copies in the target."),
      ),
      choice(
        draft,
        "on_bad_row",
        t("Rows that do not fit"),
        [
          ["fail", t("Stop, and write nothing")],
          ["reject", t("Set them aside, and load the rest")],
        ],
        t("No value is ever cut or rounded in silence."),
      ),
    ),
    h(
      ".group",
      {},
      schedule(draft, "schedule", t("Schedule"), t("When accrue serve runs it.")),
      (settings.full_schedule || settings.schedule) &&
        schedule(draft, "full_schedule", t("Full run"), t("When to examine everything, trusting no saved state.")),
    ),
    lookups(draft),
    rarities(draft),
  );
}
