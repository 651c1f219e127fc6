// The project's connections, and the form that adds one.

import { api, resource, troubleOf } from "./api.js";
import { asker } from "./dialog.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";
import { t } from "./language.js";
import {
  banner,
  button,
  card,
  checkbox,
  empty,
  field,
  iconButton,
  input,
  select,
  spinner,
  troubleBanner,
} from "./ui.js";

/** Each kind's name, and an example of its port or its path. @type {Record<string, [string, number | string]>} */
const KINDS = {
  postgres: ["PostgreSQL", 5432],
  sqlserver: ["SQL Server", 1433],
  mysql: ["MySQL, MariaDB", 3306],
  trino: ["Trino", 443],
  sqlite: ["SQLite", "warehouse.db"],
  duckdb: ["DuckDB", "warehouse.duckdb"],
};

const blank = () => ({
  name: "",
  kind: "postgres",
  host: "",
  port: "",
  database: "",
  user: "",
  password: "",
  path: "",
  url: "",
  isTrusted: false,
});

/** @param {ReturnType<typeof blank>} form */
function urlOf({ kind, host, port, database, user, password, path, url, isTrusted }) {
  if (kind === "url") return url;
  if (typeof KINDS[kind][1] === "string") return `${kind}:${path.trim()}`;
  const escaped = encodeURIComponent;
  const account = user || password ? `${escaped(user)}${password && `:${escaped(password)}`}@` : "";
  const parameters = kind === "sqlserver" && isTrusted ? "?TrustServerCertificate=yes" : "";
  const place = kind === "trino" ? database.split("/").map(escaped).join("/") : escaped(database);
  return `${kind}://${account}${host.trim()}${port && `:${port.trim()}`}/${place}${parameters}`;
}

/** @param {string} connection @returns {Resource<Tables>} */
export const tablesOf = (connection) => resource(() => api("tables", { connection }));

/** @param {Resource<Tables> | undefined} test */
function verdict(test) {
  if (!test) return null;
  if (test.trouble) return troubleBanner(test.trouble, t("Could not connect"));
  if (!test.value) return h("p.busy", { role: "status" }, spinner(), t("Connecting…"));
  if (test.value.missing)
    return banner("warning", t("There is no such file yet. As a target, it is made by the first run."));
  return banner("success", t("Connected. Tables found: {count}", { count: test.value.tables.length }));
}

/** @param {Resource<Project>} project @returns {Page} */
export function connectionsPage(project) {
  let form = blank();
  let replace = false;
  const dialog = asker();
  /** @type {Trouble | undefined} */
  let trouble;
  /** By connection, and under "" for the form. @type {Map<string, Resource<Tables>>} */
  const tests = new Map();

  /** @param {Partial<typeof form>} changes */
  function change(changes) {
    form = { ...form, ...changes };
    trouble = undefined;
    tests.delete("");
  }

  /** @param {string} [name] The connection that the form is to replace. */
  function restart(name = "") {
    change({ ...blank(), name });
    replace = name !== "";
    document.getElementById(replace ? "kind" : "name")?.focus();
  }

  /** @param {Event} event */
  async function save(event) {
    event.preventDefault();
    try {
      await api("connections", { name: form.name, url: urlOf(form), replace });
      tests.set(form.name, tablesOf(form.name));
      restart();
      await project.reload();
    } catch (thrown) {
      trouble = troubleOf(thrown);
    }
  }

  /** @param {Exclude<keyof typeof form, "isTrusted">} id @param {string} label @param {Row} [more] @param {string} [help] */
  const text = (id, label, more, help) =>
    field(id, label, (props) => input(form[id], (value) => change({ [id]: value }), { ...props, ...more }), { help });

  function details() {
    const secret = t("A password is kept in .env, which only its owner can read, and is never shown again.");
    if (form.kind === "url")
      return text("url", "URL", { required: true, placeholder: "postgres://ana@db/shop?sslmode=require" }, secret);
    const example = KINDS[form.kind][1];
    if (typeof example === "string") {
      return text(
        "path",
        t("File"),
        { required: true, placeholder: example },
        t("A path on the server, from the project's folder."),
      );
    }
    const isSqlServer = form.kind === "sqlserver";
    return [
      h(
        ".pair.uneven",
        {},
        text("host", t("Server"), { required: true, placeholder: isSqlServer ? "localhost\\SQLEXPRESS" : "localhost" }),
        text("port", t("Port"), { placeholder: example, inputmode: "numeric" }),
      ),
      form.kind === "trino"
        ? text("database", t("Catalog and schema"), { required: true, placeholder: "iceberg/dw" })
        : text("database", t("Database"), { required: true }),
      h(
        ".pair",
        {},
        text("user", t("User")),
        text("password", t("Password"), { type: "password", autocomplete: "new-password" }),
      ),
      h("p.help", {}, isSqlServer && [t("With no user, Windows sign-in is used."), " "], secret),
      isSqlServer &&
        h(
          "",
          {},
          checkbox(t("Trust the server's certificate"), form.isTrusted, (isTrusted) => change({ isTrusted })),
          h(
            "p.help",
            {},
            t(
              "For a server that signed its own, as Express does. Traffic is still encrypted, but nothing proves who answers.",
            ),
          ),
        ),
    ];
  }

  function editor() {
    /** @type {Choice[]} */
    const kinds = Object.entries(KINDS).map(([kind, [name]]) => [kind, name]);
    const kind = (/** @type {Row} */ props) =>
      select(form.kind, [...kinds, ["url", t("URL or connection string")]], (kind) => change({ kind }), props);
    const test = () => document.querySelector("form")?.reportValidity() && tests.set("", tablesOf(urlOf(form)));
    return card(
      replace ? t("Change {name}", { name: form.name }) : t("Add a connection"),
      replace && button(t("Cancel"), () => restart()),
      h(
        "form.body",
        { onsubmit: save },
        h(
          ".pair",
          {},
          text("name", t("Name"), { required: true, readonly: replace, placeholder: "shop" }),
          field("kind", t("Kind"), kind),
        ),
        h(".stack", {}, details()),
        trouble ? troubleBanner(trouble, t("Not saved")) : verdict(tests.get("")),
        h(".actions", {}, button(t("Test"), test), h("button.button.primary", {}, t("Save connection"))),
      ),
    );
  }

  /** @param {string} name */
  const removal = (name) => ({
    title: t("Remove {name}", { name }),
    verb: t("Remove"),
    isGrave: true,
    body: () => h("p", {}, t("The database is not touched, and its password stays in .env.")),
    async act() {
      await api(`connections/${encodeURIComponent(name)}`, undefined, { method: "DELETE" });
      tests.delete(name);
      await project.reload();
    },
  });

  /** @param {Project["connections"][0]} connection */
  const item = ({ name, place }) =>
    h(
      "li",
      { key: name },
      h(".identity", {}, h("span.tile", {}, icon("database")), h("", {}, h("strong", {}, name), h("code", {}, place))),
      h(
        ".actions",
        {},
        button(t("Test"), () => tests.set(name, tablesOf(name))),
        iconButton("edit", t("Change {name}", { name }), () => restart(name)),
        iconButton("trash", t("Remove {name}", { name }), () => dialog.ask(removal(name))),
      ),
      verdict(tests.get(name)),
    );

  return {
    title: () => t("Connections"),
    reword: () => tests.forEach((test) => test.trouble && test.reload()),
    view() {
      const connections = project.value?.connections ?? [];
      const none = empty(
        "database",
        t("Start with two connections"),
        t("One for the database that you read, and one for the warehouse that you load."),
      );
      return [
        h(
          ".heading",
          {},
          h("", {}, h("h1", {}, t("Connections")), h("p", {}, t("The databases that pipelines read and load."))),
          connections.length > 0 && h("a.button.primary", { href: "#/new" }, icon("plus"), t("New pipeline")),
        ),
        h(
          ".halves",
          {},
          h(".card", {}, connections.length ? h("ul.connections", {}, connections.map(item)) : none),
          editor(),
        ),
        dialog.view(),
      ];
    },
  };
}
