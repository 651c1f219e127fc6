// A pipeline while it is being written. What it means, and what is wrong with it, only the server says.

import { api, pipelinePath, troubleOf } from "../api.js";
import { tablesOf } from "../connections.js";
import { redraw } from "../dom.js";
import { language } from "../language.js";

const TYPING_MS = 250;
/** The settings that say what to read, how to read it, and what its columns are for. */
const OF_THE_SOURCE = [
  ...["table", "query", "where"],
  ...["delimiter", "decimal", "date_format", "encoding", "skip_rows", "extra_rows"],
  ...["columns", "all_columns", "key", "cursor", "lookback", "partition", "track", "lookups"],
];

/** A row of the grid. Each source column has its own, mapped or not, and any other is an extra.
 * @typedef {Mapping & {isExtra?: boolean, isNaming?: boolean}} Line */

/** @param {string} column @param {string} [target] @returns {Line} */
export const plainLine = (column, target = "") => ({ target, transform: "none", sources: [column], sql: "" });

/** @param {Column[]} columns @param {Mapping[]} mappings @returns {Line[]} */
function linesOf(columns, mappings) {
  const left = new Set(mappings);
  const own = columns.map(({ name }) => {
    const readers = mappings.filter(({ sources }) => sources.length === 1 && sources[0] === name);
    const found = readers.find(({ target }) => target === name) ?? readers[0];
    left.delete(found);
    return found ?? plainLine(name);
  });
  return [...own, ...[...left].map((mapping) => ({ ...mapping, isExtra: true }))];
}

export class Draft {
  /** @type {Line[]} */
  lines = [];
  /** @type {Preview | undefined} */
  preview;
  /** Why there is no preview. @type {Trouble | undefined} */
  trouble;
  isPending = false;
  isDirty = false;
  /** Until the grid is edited, `columns` stays exactly as it is written. */
  #isMapped = false;
  #wantsMatch = false;
  #typedName = "";
  #language = "";
  #request = new AbortController();
  /** @type {Map<string, Resource<Tables>>} */
  #tables = new Map();
  /** @type {Set<Problem>} */
  #placed = new Set();

  /** @param {Resource<Project>} project @param {Saved} [saved] */
  constructor(project, saved) {
    this.projectResource = project;
    const [from, to = from] = this.project.connections.map(({ name }) => name);
    /** @type {Row} */
    this.settings = structuredClone(saved?.settings ?? { from, to, ...this.project.defaults });
    const { table, query, from: written } = this.settings;
    const isFile = saved && (!table || written.startsWith("uploads/"));
    /** What the source is: `table`, `query` or `file`. @type {string} */
    this.kind = query ? "query" : isFile ? "file" : "table";
    this.version = saved?.version;
    this.#typedName = saved?.name ?? "";
    this.#rehearse(0);
  }

  get project() {
    return /** @type {Project} */ (this.projectResource.value);
  }

  get name() {
    if (this.#typedName) return this.#typedName;
    const file = this.isFile && this.settings.from?.replace(/.*[/\\]|\.\w+$/g, "");
    const stem = (this.settings.into || this.settings.table || file || "pipeline").replace(/[^\p{L}\p{N}]+/gu, "_");
    let name = stem;
    for (let n = 2; this.project.pipelines.includes(name); n++) name = `${stem}_${n}`;
    return name;
  }

  get typedName() {
    return this.#typedName;
  }

  get isFile() {
    return this.kind === "file" && Boolean(this.settings.from);
  }

  get hasSource() {
    return Boolean(this.settings.table || this.settings.query?.trim() || this.isFile);
  }

  get sourceColumns() {
    return this.preview?.source?.columns.map(({ name }) => name) ?? [];
  }

  get mapped() {
    return this.lines.filter(({ target }) => target);
  }

  /** @param {string} connection */
  tables(connection) {
    const found = this.#tables.get(connection) ?? tablesOf(connection);
    this.#tables.set(connection, found);
    return found;
  }

  /** @param {string} setting */
  applies(setting) {
    return !this.project.foreign_settings[this.settings.mode ?? "insert"]?.includes(setting);
  }

  /** @param {string} name */
  rename(name) {
    this.#typedName = name;
    this.set({});
  }

  /** @param {Row} changes */
  set(changes) {
    Object.assign(this.settings, changes);
    this.isDirty = true;
    this.#rehearse(TYPING_MS);
  }

  /** Reads from somewhere else, and forgets all that named the old source's columns. @param {Row} changes */
  setSource(changes) {
    for (const setting of OF_THE_SOURCE) {
      this.settings[setting] = this.project.defaults[setting];
    }
    [this.lines, this.preview, this.#isMapped] = [[], undefined, false];
    this.setTarget(changes);
  }

  /** Changes settings, and then matches the columns by name. @param {Row} changes */
  setTarget(changes) {
    this.#wantsMatch = true;
    this.set(changes);
    this.#rehearse(0);
  }

  /** @param {Line[]} lines */
  setLines(lines) {
    [this.lines, this.#isMapped] = [lines, true];
    this.set({});
  }

  /** @param {Line} line @param {Partial<Line>} changes */
  setLine(line, changes) {
    this.setLines(this.lines.map((own) => (own === line ? { ...line, ...changes } : own)));
  }

  /** Where a source column goes when nobody has said. @param {string} column */
  namesake(column) {
    const { target, matches = [] } = this.preview ?? {};
    return target?.exists ? (matches.find(({ sources }) => sources[0] === column)?.target ?? "") : column;
  }

  /** A column with no namesake stays where it goes, if the target has that column and nothing else wants it. */
  matchByName() {
    const { target, matches = [] } = this.preview ?? {};
    const isFree = (/** @type {string} */ own) =>
      target?.columns.some(({ name }) => name === own) && !matches.some((match) => match.target === own);
    const matched = (/** @type {Line} */ line) =>
      this.namesake(line.sources[0]) || (isFree(line.target) ? line.target : "");
    this.setLines(
      this.lines.map((line) => (line.isExtra ? line : { ...line, target: matched(line), isNaming: false })),
    );
  }

  /** The draft as the API takes it. */
  toJSON() {
    const isSet = (/** @type {[string, any]} */ [name, value]) => this.applies(name) && value != null && value !== "";
    const settings = Object.fromEntries(Object.entries(this.settings).filter(isSet));
    if (!this.#isMapped) return { name: this.name, version: this.version, settings };

    // A pipeline that loads every column goes on doing so, columns yet to come included, until one is left out.
    const hasAll = this.lines.every(({ isExtra, target, sources }) => isExtra || target === sources[0]);
    const loadsAll = hasAll && (settings.all_columns || !Object.keys(settings.columns ?? {}).length);
    const listed = this.mapped.filter(({ isExtra, transform }) => !loadsAll || isExtra || transform !== "none");
    const mappings = listed.map(({ target, transform, sources, sql }) => ({ target, transform, sources, sql }));
    const isImplied = loadsAll && !mappings.length;
    Object.assign(settings, { columns: undefined, all_columns: (loadsAll && !isImplied) || undefined });
    return { name: this.name, version: this.version, settings, mappings: isImplied ? undefined : mappings };
  }

  async save() {
    const name = this.name;
    /** @type {Saved} */
    const saved = await api(pipelinePath(name), this, { method: "PUT" });
    [this.#typedName, this.version, this.isDirty] = [name, saved.version, false];
    // A check that was on its way as a new pipeline would find its own name taken.
    if (this.isPending || this.trouble) this.#rehearse(0);
    await this.projectResource.reload();
  }

  /** Asks again, since a run may have made the target. */
  refresh() {
    this.#tables.get(this.settings.to)?.reload();
    this.#rehearse(0);
  }

  /** The server words the problems, so they are asked for again in a new language. */
  followLanguage() {
    if (this.#language !== language()) this.#rehearse(0);
  }

  /** @param {number} wait */
  async #rehearse(wait) {
    this.#request.abort();
    const { signal } = (this.#request = new AbortController());
    [this.isPending, this.#language] = [this.hasSource, language()];
    if (!this.hasSource) return void (this.preview = this.trouble = undefined);
    await new Promise((resolve) => setTimeout(resolve, wait));
    const outcome = await api("previews", this, { signal }).then(
      (preview) => ({ preview, trouble: undefined }),
      (thrown) => ({ preview: this.preview, trouble: troubleOf(thrown) }),
    );
    if (signal.aborted) return;
    const [before, hadTable] = [JSON.stringify(this), this.preview?.target?.exists];
    Object.assign(this, outcome, { isPending: false });
    if (!this.trouble && this.preview?.source) this.#follow(this.preview.source.columns, this.preview);
    if (!this.trouble && this.preview?.target && this.#wantsMatch) {
      this.#wantsMatch = false;
      if (hadTable || this.preview.target.exists) this.matchByName();
    }
    if (JSON.stringify(this) !== before) this.#rehearse(0);
    redraw();
  }

  /** Brings the grid in step with the source's columns. @param {Column[]} columns @param {Preview} preview */
  #follow(columns, { mappings }) {
    if (this.#isMapped) {
      const known = new Map(this.lines.filter(({ isExtra }) => !isExtra).map((line) => [line.sources[0], line]));
      const own = columns.map(({ name }) => known.get(name) ?? plainLine(name, this.namesake(name)));
      this.lines = [...own, ...this.lines.filter(({ isExtra }) => isExtra)];
    } else {
      this.lines = linesOf(columns, mappings);
    }
  }

  /** What keeps it from running. */
  get problems() {
    return (this.trouble ? this.trouble.problems : this.preview?.problems) ?? [];
  }

  /** The problems of some settings, which the caller is to show. @param {string[]} settings */
  problemsOf(...settings) {
    const isOwn = (/** @type {Problem} */ { pipeline, setting }) =>
      (!pipeline || pipeline === this.name) &&
      settings.some((own) => setting === own || (own.endsWith(".") && setting.startsWith(own)));
    const found = this.problems.filter((problem) => isOwn(problem) && !this.#placed.has(problem));
    found.forEach((problem) => this.#placed.add(problem));
    return found;
  }

  /** The problems that nobody has taken since this was last asked. */
  unplacedProblems() {
    const left = this.problems.filter((problem) => !this.#placed.has(problem));
    this.#placed.clear();
    return left;
  }
}
