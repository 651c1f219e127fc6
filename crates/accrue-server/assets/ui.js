// The parts that pages are made of.

import { h } from "./dom.js";
import { icon } from "./icons.js";
import { moment, relative, t } from "./language.js";

/** @import { Icon } from "./icons.js" */

/** A sample of very wide rows shows fewer of them, so that the page stays quick. */
const MOST_CELLS = 1000;

/** @param {Child} label @param {() => unknown} onclick @param {Row} [props] */
export const button = (label, onclick, props) => h("button.button", { type: "button", onclick, ...props }, label);

/** @param {Icon} name @param {string} label @param {() => unknown} onclick */
export const iconButton = (name, label, onclick) =>
  button(icon(name), onclick, { class: "bare", "aria-label": label, title: label });

/** @param {string | undefined} value @param {(value: string) => unknown} set @param {Row} [props] */
export function input(value, set, { tag = "input", ...props } = {}) {
  const oninput = (/** @type {{target: HTMLInputElement}} */ event) => set(event.target.value);
  return h(tag, { value: value ?? "", oninput, spellcheck: "false", autocomplete: "off", ...props });
}

/** A value that is not among the choices is shown all the same.
 * @param {string} value @param {Choice[]} choices @param {(value: string) => unknown} set @param {Row} [props] */
export function select(value, choices, set, props) {
  const pairs = choices.map((choice) => (typeof choice === "string" ? [choice, choice] : choice));
  if (!pairs.some(([own]) => own === value)) pairs.unshift([value, value || t("Choose…")]);
  const onchange = (/** @type {{target: HTMLSelectElement}} */ event) => set(event.target.value);
  const options = pairs.map(([own, label]) => h("option", { value: own }, label));
  return h("select", { value, onchange, ...props }, options);
}

/** @param {Child} label @param {boolean} checked @param {(checked: boolean) => unknown} set */
export const checkbox = (label, checked, set) =>
  h("label.check", {}, h("input", { type: "checkbox", checked, onchange: () => set(!checked) }), label);

/** @param {string} value @param {[string, string][]} choices @param {(value: string) => unknown} set */
export function segments(value, choices, set) {
  const one = (/** @type {[string, string]} */ [own, label]) =>
    h("button", { type: "button", "aria-pressed": own === value, onclick: () => own === value || set(own) }, label);
  return h(".segments", { role: "group" }, choices.map(one));
}

/** Several of `choices`, in the order in which they were picked.
 * @param {string[]} values @param {string[]} choices @param {(values: string[]) => unknown} set @param {Row} [props] */
export function chips(values, choices, set, props) {
  const remove = (/** @type {string} */ value) => set(values.filter((other) => other !== value));
  const chip = (/** @type {string} */ value) =>
    h(
      "span.chip",
      {},
      value,
      iconButton("close", t("Remove {name}", { name: value }), () => remove(value)),
    );
  const others = choices.filter((choice) => !values.includes(choice));
  const adder = select("", [["", t("Add…")], ...others], (value) => set([...values, value]), props);
  return h(".chips", {}, h("span.picked", {}, values.map(chip)), adder);
}

/** @param {Problem[]} problems @param {"error" | "warning"} [kind] */
export function notes(problems, kind = "error") {
  const note = (/** @type {Problem} */ problem) => h(`p.note.${kind}`, {}, icon(kind), h("span", {}, problem.message));
  return h(".notes", { "aria-live": "polite" }, problems.map(note));
}

/** A control with its label, a line that explains it, and what is wrong with it.
 * @param {string} id @param {string} label @param {(props: Row) => Child} control
 * @param {{help?: Child, problems?: Problem[]}} [more] */
export function field(id, label, control, { help, problems = [] } = {}) {
  return h(
    ".field",
    { key: id, "data-field": id },
    h("label", { for: id }, label),
    control({ id, "aria-invalid": problems.length > 0, "aria-describedby": `${id}-help` }),
    h("", { id: `${id}-help` }, notes(problems), help && h("p.help", {}, help)),
  );
}

/** @param {Child} title @param {Child} tools @param {Child[]} body */
export const card = (title, tools, ...body) =>
  h("section.card", {}, h("header", {}, h("h2", {}, title), h(".tools", {}, tools)), body);

/** @param {"error" | "warning" | "success"} kind @param {Child} title @param {Child} [detail] */
export const banner = (kind, title, detail) =>
  h(
    `.banner.${kind}`,
    { role: kind === "error" ? "alert" : "status" },
    icon(kind),
    h("", {}, h("strong", {}, title), detail),
  );

/** An error's headline, and the labelled lines that follow it. @param {string} text */
function errorParts(text) {
  const [headline, ...lines] = text.split(/\n {2}(?=[a-z]+ )/);
  const line = (/** @type {string} */ own) => [h("dt", {}, own.split(" ")[0]), h("dd", {}, own.replace(/\w+ +/, ""))];
  return { headline, details: lines.length > 0 && h("dl.details", {}, lines.map(line)) };
}

/** An error in a table, where only its headline shows until it is opened. @param {string} text @param {number} colspan */
export function errorCell(text, colspan) {
  const { headline, details } = errorParts(text);
  return h("td.reason", { colspan }, details ? h("details", {}, h("summary", {}, headline), details) : headline);
}

/** @param {Trouble} trouble @param {string} [title] */
export function troubleBanner(trouble, title = t("That did not work")) {
  /** @type {Record<string, string>} */
  const known = {
    offline: t("The server does not answer. Is accrue serve still running?"),
    timeout: t("The database took too long to answer."),
    exists: t("That name is taken."),
    changed: t("Someone changed this pipeline after you opened it. Reload the page to see their version."),
    running: t("The pipeline is running. Wait until it ends, or cancel the run."),
    not_found: t("It is not in the project."),
  };
  const line = (/** @type {Problem} */ { place, pipeline, message }) =>
    h("p", {}, [place, pipeline, message].filter(Boolean).join(" · "));
  const { headline, details } = errorParts(known[trouble.code ?? ""] ?? trouble.message ?? trouble.error);
  const detail = trouble.problems?.length ? trouble.problems.map(line) : [h("p", {}, headline), details];
  return banner("error", title, detail);
}

/** @param {Icon} name @param {string} title @param {string} [text] @param {Child} [action] */
export const empty = (name, title, text, action) =>
  h(".empty", {}, icon(name), h("h3", {}, title), text && h("p", {}, text), action);

export const skeleton = () => h(".skeleton", { role: "status", "aria-label": t("Loading…") }, h("i"), h("i"), h("i"));

export const spinner = () => h("span.spinner", { "aria-hidden": true });

/** @template T @param {Resource<T>} resource @param {(value: T) => Child} view */
export function loaded(resource, view) {
  if (resource.value !== undefined) return view(resource.value);
  if (!resource.trouble) return skeleton();
  if (resource.trouble.code === "not_found") {
    const back = h("a.button", { href: "#/" }, t("All pipelines"));
    return h(".card", {}, empty("layers", t("No such pipeline"), t("It may have been renamed or removed."), back));
  }
  return h(
    ".failure",
    { class: resource.trouble.code },
    troubleBanner(resource.trouble),
    button(t("Try again"), resource.reload),
  );
}

/** @param {unknown} value */
export function cell(value) {
  if (value === null) return h("span.null", {}, "NULL");
  return typeof value === "object" ? JSON.stringify(value) : String(value ?? "");
}

/** @param {string} label @param {Child} headings @param {Child} rows @param {Row} [props] */
export function table(label, headings, rows, props = {}) {
  const all = h("table", props, h("thead", {}, h("tr", {}, headings)), h("tbody", {}, rows));
  return h(".scroll", { tabindex: 0, role: "region", "aria-label": label }, all);
}

/** @param {string[]} labels */
export const headings = (...labels) => labels.map((label) => h("th", {}, label));

/** Rows of data, where `mark` says what is wrong with a value.
 * @param {string} label @param {{name: string, type?: string | null}[]} columns @param {Row[]} rows
 * @param {(row: number, column: string) => string | undefined} [mark] */
export function dataTable(label, columns, rows, mark) {
  const line = (/** @type {Row} */ row, /** @type {number} */ n) =>
    columns.map(({ name }) => {
      const title = mark?.(n, name);
      return h("td", { class: title && "misfit", title }, cell(row[name]));
    });
  const heads = columns.map(({ name, type }) => h("th", {}, name, type && h("small", {}, type)));
  return table(
    label,
    heads,
    rows.slice(0, Math.max(3, MOST_CELLS / columns.length)).map((row, n) => h("tr", {}, line(row, n))),
    { class: "data" },
  );
}

/** @param {string | null} time @param {string} [otherwise] */
export const when = (time, otherwise = "—") =>
  time ? h("time", { datetime: time, title: moment(time) }, relative(time)) : h("span.muted", {}, otherwise);

/** @param {string} state */
export function stateName(state) {
  /** @type {Record<string, string>} */
  const names = {
    success: t("Succeeded"),
    failed: t("Failed"),
    skipped: t("Skipped"),
    running: t("Running"),
    never: t("Not run yet"),
    unreachable: t("Target is down"),
    unknown: t("Checking…"),
  };
  return names[state];
}

/** @param {string} state */
export const badge = (state) => h("span.badge", { class: state }, stateName(state));

/** Each mode's name, and what it does. @returns {Record<string, [string, string]>} */
export const modes = () => ({
  insert: [t("Insert new rows"), t("Adds rows whose key is not in the target, and never changes one.")],
  upsert: [t("Insert and update"), t("Adds new keys, and updates the rows that changed.")],
  replace: [t("Replace"), t("Leaves the target equal to the source.")],
  append: [t("Append"), t("For rows with no key: adds each of them exactly once.")],
  partition: [t("By partition"), t("Rewrites only the days, weeks, months or years that changed.")],
  history: [t("Keep history"), t("Keeps every version of each row, with the time when it held.")],
});

/** @param {Pipeline} pipeline */
export const sourceName = ({ table, is_query, from }) =>
  table ?? (is_query ? t("SQL query") : from.replace(/.*[/\\]/, ""));
