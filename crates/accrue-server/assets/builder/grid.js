// The mapping grid, and the rows as they would be loaded.

import { h } from "../dom.js";
import { icon } from "../icons.js";
import { t } from "../language.js";
import {
  button,
  card,
  cell,
  dataTable,
  empty,
  headings,
  iconButton,
  input,
  notes,
  segments,
  select,
  skeleton,
  spinner,
  table,
} from "../ui.js";

/** @import { Draft, Line } from "./draft.js" */

/** With more columns than this, only the row that has the focus lists them all in its menus. */
const FEW = 40;
const NEW_NAME = "\0";

/** @param {Draft} draft @param {string} target */
function doubtsOf({ preview }, target) {
  const isOwn = (/** @type {Problem} */ { setting }) => setting === `columns.${target}`;
  const found = preview?.misfits.map(({ problem }) => problem).find(isOwn) ?? preview?.warnings.find(isOwn);
  return found ? [found] : [];
}

/** @param {Draft} draft */
export function gridCard(draft) {
  let [search, focused] = ["", -1];

  /** @param {number} n @param {string[]} names */
  const menu = (n, names) => (names.length <= FEW || n === focused ? names : []);

  /** @param {Line} line @param {number} n */
  function source(line, n) {
    const columns = draft.preview?.source?.columns ?? [];
    if (!line.isExtra) return [h("strong", {}, line.sources[0]), h("small", {}, columns[n]?.type)];
    if (line.transform === "expression") return h("span.muted", {}, t("Computed"));
    return line.sources.map((name, part) => {
      const choose = (/** @type {string} */ column) =>
        draft.setLine(line, { sources: line.sources.with(part, column), sql: "" });
      return select(name, menu(n, draft.sourceColumns), choose, {
        "aria-label": t("Source column {count}", { count: part + 1 }),
        onfocus: () => (focused = n),
      });
    });
  }

  /** @param {Line} line @param {string} name */
  function transformation(line, name) {
    if (line.transform === "concat") return h("span.tag", {}, t("Joined with a space"));
    /** @type {Choice[]} */
    const choices = Object.entries({
      none: t("None"),
      upper: t("Upper case"),
      lower: t("Lower case"),
      year: t("Year"),
      month: t("Month"),
      day: t("Day"),
      expression: t("Expression…"),
    });
    const choose = (/** @type {string} */ transform) => {
      const written = draft.preview?.mappings.find(({ target }) => target === line.target)?.sql;
      const sources = line.isExtra ? [line.sources[0] ?? draft.sourceColumns[0]] : line.sources;
      draft.setLine(line, { transform, sources, sql: transform === "expression" ? written || sources[0] : "" });
    };
    return select(line.transform, choices, choose, {
      class: line.transform === "none" && "quiet",
      "aria-label": t("Transformation of {name}", { name }),
    });
  }

  /** @param {Line} line @param {number} n @param {string} name @param {string[]} columns */
  function target(line, n, name, columns) {
    const props = { "aria-label": t("Target column for {name}", { name }), onfocus: () => (focused = n) };
    if (line.isNaming) {
      const oncreate = (/** @type {HTMLInputElement} */ box) => box.select();
      const onblur = () => (draft.lines[n] &&= { ...draft.lines[n], isNaming: false });
      return input(line.target, (target) => draft.setLine(line, { target }), { ...props, oncreate, onblur });
    }
    const grows = draft.preview?.target?.grows ?? true;
    const own = grows && !line.isExtra && !columns.includes(name) ? [name] : [];
    /** @type {Choice[]} */
    const choices = [["", t("— Do not map —")], ...own, ...menu(n, columns)];
    if (grows) choices.push([NEW_NAME, t("Another name…")]);
    const choose = (/** @type {string} */ target) =>
      draft.setLine(line, target === NEW_NAME ? { isNaming: true } : { target });
    return select(line.target, choices, choose, props);
  }

  /** @param {Line} line @param {number} n @param {string[]} columns */
  function row(line, n, columns) {
    const { preview } = draft;
    const name = line.isExtra ? line.target : line.sources[0];
    const [problems, doubts] = [draft.problemsOf(`columns.${line.target}`), doubtsOf(draft, line.target)];
    const isKey = draft.applies("key") && preview?.key.includes(line.target);
    const example = line.target ? preview?.rows[0]?.[line.target] : preview?.source?.rows[0]?.[name];
    const hasNotes = problems.length + doubts.length > 0;
    const formula = {
      class: "code",
      "aria-label": t("Expression for {name}", { name }),
      placeholder: "quantity * price",
    };
    const remove = () => draft.setLines(draft.lines.filter((other) => other !== line));
    return [
      h(
        "tr",
        { key: n, class: [!line.target && "unmapped", hasNotes && "noted"].filter(Boolean).join(" ") },
        h("td.source", {}, h("", {}, source(line, n))),
        h("td", {}, transformation(line, name)),
        h("td.arrow", {}, icon(problems.length ? "error" : hasNotes ? "warning" : "arrow")),
        h("td", {}, target(line, n, name, columns)),
        h(
          "td.type",
          {},
          isKey && h("span", { role: "img", title: t("Business key"), "aria-label": t("Business key") }, icon("key")),
          line.target && preview?.types[line.target],
        ),
        h("td.example", {}, cell(example)),
        h("td.end", {}, line.isExtra && iconButton("close", t("Remove {name}", { name }), remove)),
      ),
      (hasNotes || line.transform === "expression") &&
        h(
          "tr.remarks",
          {},
          h(
            "td",
            { colspan: 7 },
            line.transform === "expression" && input(line.sql, (sql) => draft.setLine(line, { sql }), formula),
            problems.length ? notes(problems) : notes(doubts, "warning"),
          ),
        ),
    ];
  }

  /** @param {string} transform @param {string[]} sources */
  function add(transform, sources) {
    const { target } = draft.preview ?? {};
    const taken = draft.lines.map((line) => line.target);
    const free = target?.columns.find(({ name }) => !taken.includes(name) && !draft.preview?.key.includes(name));
    const grows = target?.grows ?? true;
    const name = grows ? `column_${draft.lines.length + 1}` : (free?.name ?? "");
    search = "";
    draft.setLines([...draft.lines, { target: name, transform, sources, sql: "", isExtra: true, isNaming: grows }]);
  }

  return () => {
    const title = [h("span.step", {}, 3), t("Mapping")];
    if (!draft.lines.length || !draft.hasSource) {
      const none = empty("table", t("Choose a source"), t("Its columns appear here, matched to the target's by name."));
      return card(title, null, draft.isPending ? skeleton() : none);
    }
    const columns = draft.preview?.target?.columns.map(({ name }) => name) ?? [];
    const isShown = (/** @type {Line} */ line, /** @type {number} */ n) =>
      n === focused || [line.target, ...line.sources].join(" ").toLowerCase().includes(search.toLowerCase());
    const rows = draft.lines.map((line, n) => (isShown(line, n) ? row(line, n, columns) : [null, null]));
    const heads = [
      headings(t("Source column"), t("Transformation")),
      h("td"),
      headings(t("Target column"), t("Type"), t("Example")),
      h("td"),
    ];
    const find = {
      type: "search",
      placeholder: t("Search columns"),
      "aria-label": t("Search columns"),
      onfocus: () => (focused = -1),
    };
    const [first, second = first] = draft.sourceColumns;
    return card(
      [title, h("span.muted", {}, t("{count} of {total}", { count: draft.mapped.length, total: draft.lines.length }))],
      [
        draft.lines.length > 12 && input(search, (value) => (search = value), find),
        button(t("Match by name"), () => draft.matchByName(), { class: "bare" }),
        button(t("Clear"), () => draft.setLines(draft.lines.map((line) => ({ ...line, target: "" }))), {
          class: "bare",
        }),
      ],
      table(t("Mapping"), heads, rows, { class: "grid" }),
      h(
        "footer",
        {},
        notes(draft.problemsOf("columns", "columns.")),
        h(
          ".actions",
          {},
          button([icon("plus"), t("Concatenation")], () => add("concat", [first, second])),
          button([icon("plus"), t("Another column")], () => add("none", [first])),
        ),
      ),
    );
  };
}

/** @param {Draft} draft */
export function previewCard(draft) {
  let side = "mapped";
  return () => {
    const { preview } = draft;
    if (!preview?.source) return null;
    const names = Object.keys(preview.rows[0] ?? {});
    const order = preview.mappings.map(({ target }) => target).filter((name) => names.includes(name));
    const marks = new Map(preview.misfits.map(({ row, problem }) => [`${row} ${problem.setting}`, problem.message]));
    const rows = () =>
      side === "source"
        ? dataTable(t("Preview"), preview.source?.columns ?? [], preview.source?.rows ?? [])
        : dataTable(
            t("Preview"),
            order.map((name) => ({ name, type: preview.types[name] })),
            preview.rows,
            (row, name) => marks.get(`${row} columns.${name}`),
          );
    return h(
      ".preview",
      { "aria-busy": draft.isPending },
      card(
        [t("Preview"), draft.isPending && spinner()],
        segments(
          side,
          [
            ["mapped", t("Mapped rows")],
            ["source", t("Source rows")],
          ],
          (own) => (side = own),
        ),
        preview.source.rows.length ? rows() : empty("table", t("The source has no rows")),
      ),
    );
  };
}
