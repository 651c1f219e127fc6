// Where a pipeline reads, and where it writes.

import { api, troubleOf } from "../api.js";
import { h } from "../dom.js";
import { icon } from "../icons.js";
import { t } from "../language.js";
import { card, field, input, loaded, notes, segments, select, spinner, troubleBanner } from "../ui.js";

/** @import { Draft } from "./draft.js" */

const MOST_LISTED = 200;

/** A searchable list, which is a group of radio buttons to a keyboard. @param {string} id */
function tableList(id) {
  let search = "";
  /** @param {Resource<Tables>} tables @param {string | undefined} chosen @param {(table: string) => unknown} choose */
  return (tables, chosen, choose) => {
    const item = (/** @type {Table} */ { table, view, columns }) =>
      h(
        "label",
        { key: table },
        h("input", {
          type: "radio",
          name: id,
          checked: table === chosen,
          onchange: () => choose(table),
          oncreate: table === chosen && reveal,
        }),
        icon("table"),
        h("span", {}, table),
        h("small", {}, view && `${t("view")} · `, t("{count} col.", { count: columns.length })),
      );
    const list = (/** @type {Tables} */ { tables: all, missing }) => {
      const found = all.filter(({ table }) => table.toLowerCase().includes(search.toLowerCase()));
      if (!found.length)
        return h(
          "p.help",
          {},
          missing ? t("There is no such file yet.") : all.length ? t("Nothing matches") : t("It has no tables."),
        );
      const shown = found.filter(({ table }, n) => n < MOST_LISTED || table === chosen);
      return [shown.map(item), found.length > shown.length && h("p.help", {}, t("Search to see the rest."))];
    };
    const label = t("Search tables");
    return h(
      ".tables",
      { id },
      input(search, (value) => (search = value), { type: "search", placeholder: label, "aria-label": label }),
      h(".list", { role: "radiogroup", "aria-label": t("Table") }, loaded(tables, list)),
    );
  };
}

/** @param {HTMLElement} radio */
function reveal(radio) {
  radio.closest(".list")?.scrollTo(0, (radio.parentElement?.offsetTop ?? 0) - 40);
}

/** @param {Draft} draft @param {"from" | "to"} setting @param {(name: string) => unknown} choose */
function connection(draft, setting, choose) {
  const names = draft.project.connections.map(({ name }) => name);
  const control = (/** @type {Row} */ props) => select(draft.settings[setting] ?? "", names, choose, props);
  return field(setting, t("Connection"), control, { problems: draft.problemsOf(setting) });
}

/** @param {Draft} draft @param {string} setting @param {string} label @param {Row} [more] @param {Child} [help] */
export function textSetting(draft, setting, label, more, help) {
  const control = (/** @type {Row} */ props) =>
    input(draft.settings[setting], (value) => draft.set({ [setting]: value }), { ...props, ...more });
  return field(setting, label, control, { help, problems: draft.problemsOf(setting) });
}

/** @param {Draft} draft */
function filePicker(draft) {
  let isSending = false;
  const options = { isOpen: false };
  /** @type {Trouble | undefined} */
  let trouble;

  /** @param {File | undefined} file @param {boolean} [replace] @returns {Promise<unknown>} */
  async function upload(file, replace = false) {
    if (!file) return;
    if (file.size > draft.project.upload_limit) return (trouble = { error: t("The file is too large.") });
    [isSending, trouble] = [true, undefined];
    try {
      const { from } = await api(`uploads/${encodeURIComponent(file.name)}?replace=${replace}`, file, {
        method: "PUT",
      });
      if (from === draft.settings.from) draft.refresh();
      else draft.setSource({ from });
    } catch (thrown) {
      const refusal = troubleOf(thrown);
      if (refusal.code !== "exists") trouble = refusal;
      else if (confirm(t("{name} was uploaded before. Replace it?", { name: file.name })))
        return await upload(file, true);
    } finally {
      isSending = false;
    }
  }

  return () => {
    const onchange = (/** @type {{target: HTMLInputElement}} */ { target }) =>
      upload(target.files?.[0]).finally(() => (target.value = ""));
    const limit = t("CSV, Excel, Parquet or JSON Lines, up to {count} MB", {
      count: draft.project.upload_limit / 2 ** 20,
    });
    return [
      h(
        "label.drop",
        {},
        h("input", { type: "file", onchange }),
        isSending ? spinner() : icon("upload"),
        h("strong", {}, draft.isFile ? draft.settings.from : t("Choose a file, or drop it here")),
        h("small", {}, limit),
      ),
      trouble && troubleBanner(trouble, t("Not uploaded")),
      notes(draft.problemsOf("from")),
      draft.isFile && fileOptions(draft, options),
    ];
  };
}

/** They open by themselves when one is at fault, and then stay open. @param {Draft} draft @param {{isOpen: boolean}} state */
function fileOptions(draft, state) {
  const guessed = { placeholder: t("Automatic") };
  const skip = (/** @type {Row} */ props) =>
    input(
      String(draft.settings.skip_rows ?? ""),
      (value) => draft.set({ skip_rows: /^\d+$/.test(value) ? Number(value) : value }),
      { ...props, ...guessed },
    );
  const extras = (/** @type {Row} */ props) =>
    select(
      draft.settings.extra_rows ?? "",
      [
        ["", t("Automatic")],
        ["skip", t("Leave them out")],
        ["keep", t("Load them as data")],
      ],
      (value) => draft.set({ extra_rows: value }),
      props,
    );
  const isWanted = draft.problems.some(({ setting }) =>
    /^(table|skip_rows|extra_rows|delimiter|decimal|date_format|encoding)$/.test(setting),
  );
  return h(
    "details",
    { open: (state.isOpen ||= isWanted) },
    h("summary", {}, t("How to read it")),
    h(
      ".pair",
      {},
      textSetting(draft, "table", t("Sheet"), guessed),
      field("skip_rows", t("Rows to skip"), skip, { problems: draft.problemsOf("skip_rows") }),
      textSetting(draft, "delimiter", t("Delimiter"), guessed),
      textSetting(draft, "decimal", t("Decimal mark"), guessed),
      textSetting(draft, "date_format", t("Date format"), guessed),
      textSetting(draft, "encoding", t("Encoding"), guessed),
      field("extra_rows", t("Totals, notes and units"), extras, { problems: draft.problemsOf("extra_rows") }),
    ),
  );
}

/** @param {Draft} draft */
export function sourceCard(draft) {
  let lastQuery = "";
  let database = draft.isFile ? draft.project.connections[0]?.name : draft.settings.from;
  const [tables, file] = [tableList("source-tables"), filePicker(draft)];

  /** @param {string} own */
  function switchTo(own) {
    [draft.kind, lastQuery] = [own, draft.settings.query ?? lastQuery];
    draft.setSource({ from: own === "file" ? undefined : database, query: own === "query" ? lastQuery : undefined });
  }

  return () => {
    const { settings, kind } = draft;
    const from = () =>
      connection(draft, "from", (name) => draft.setSource({ from: (database = name), query: settings.query }));
    const query = { tag: "textarea", class: "code", rows: 8, placeholder: "select … from …" };
    /** @type {Record<string, () => Child>} */
    const views = {
      table: () => [
        from(),
        settings.from && tables(draft.tables(settings.from), settings.table, (table) => draft.setSource({ table })),
        settings.table?.includes("*") && textSetting(draft, "table", t("Pattern")),
        notes(draft.problemsOf("table")),
      ],
      query: () => [
        from(),
        textSetting(draft, "query", t("SQL query"), query, t("In the source's own SQL. It can only read.")),
      ],
      file,
    };
    const kinds = segments(
      kind,
      [
        ["table", t("Table")],
        ["query", "SQL"],
        ["file", t("File")],
      ],
      switchTo,
    );
    return card([h("span.step", {}, 1), t("Source")], kinds, h(".body", { key: kind }, views[kind]()));
  };
}

/** @param {Draft} draft */
export function targetCard(draft) {
  /** Until the user says, it goes by whether the table is there. @type {string | undefined} */
  let picked;
  const tables = tableList("target-tables");

  return () => {
    const target = draft.preview?.target;
    const kind = picked ?? (target?.exists ? "existing" : "new");
    const existing = () => [
      draft.settings.to &&
        tables(draft.tables(draft.settings.to), target?.exists ? target.table : draft.settings.into, (into) =>
          draft.setTarget({ into }),
        ),
      notes(draft.problemsOf("into")),
    ];
    const help = target?.exists
      ? t("This table exists already, and will be loaded.")
      : t("The first run makes it, with exact types and a unique key.");
    const fresh = () =>
      textSetting(
        draft,
        "into",
        t("Table name"),
        { placeholder: target?.table, onfocus: () => (picked = "new") },
        help,
      );
    /** @param {string} own */
    const switchTo = (own) => {
      picked = own;
      if (own === "new") draft.setTarget({ into: draft.project.defaults.into });
    };
    const columns = draft.mapped.map(({ target: name }) =>
      h("span.value", {}, name, h("small", {}, draft.preview?.types[name])),
    );
    return card(
      [h("span.step", {}, 2), t("Target")],
      segments(
        kind,
        [
          ["new", t("New table")],
          ["existing", t("Existing")],
        ],
        switchTo,
      ),
      h(
        ".body",
        {},
        connection(draft, "to", (to) => draft.setTarget({ to })),
        kind === "new" ? [fresh(), h(".outline", {}, columns)] : existing(),
      ),
    );
  };
}
