// The frame around every page, and which page an address shows.

import { api, pipelinePath, resource, session, signIn } from "./api.js";
import { builderPage } from "./builder/page.js";
import { connectionsPage } from "./connections.js";
import { h, mount, redraw } from "./dom.js";
import { language, setLanguage, setZone, t } from "./language.js";
import { overviewPage } from "./overview.js";
import { pipelinePage } from "./pipeline.js";
import { banner, empty, field, iconButton, input, loaded, segments, troubleBanner } from "./ui.js";

const POLL_MS = 2500;
const root = document.documentElement;

const linked = new URLSearchParams(location.search).get("token");
if (linked) {
  signIn(linked);
  history.replaceState(null, "", location.pathname + location.hash);
}

/** @type {Resource<Project>} */
const project = resource(() => api("project"));
/** @type {{hash: string, page: Page} | undefined} */
let current;
let token = "";

/** @param {Project} known @returns {Page} */
function route(known) {
  const [section, name, action] = location.hash.split("/").slice(1).map(decodeURIComponent);
  if (section === "new") return builderPage(project);
  if (section === "pipelines" && name) {
    return action === "edit" ? builderPage(project, () => api(pipelinePath(name))) : pipelinePage(project, name);
  }
  if (!location.hash && known.connections.length + known.pipelines.length === 0) {
    history.replaceState(null, "", "#/connections");
  }
  return location.hash === "#/connections" ? connectionsPage(project) : overviewPage();
}

/** @param {Project} known */
function content(known) {
  setZone(known.timezone);
  if (!current) {
    const page = route(known);
    current = { page, hash: location.hash };
  }
  document.title = `${current.page.title()} · accrue`;
  const stale = t("{file} has errors, so its last good version stays in force", { file: known.file });
  return [
    project.trouble && banner("warning", t("The server does not answer. Is accrue serve still running?")),
    known.broken && troubleBanner(known.broken, stale),
    h(".page", { key: current.page }, current.page.view()),
  ];
}

function signInForm() {
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    signIn(encodeURIComponent(token.trim().replace(/.*token=/, "")));
    current?.page.tick?.();
    return project.reload();
  };
  const control = field("token", t("Token"), (props) =>
    input(token, (value) => (token = value), { ...props, type: "password" }),
  );
  const form = h("form", { onsubmit }, control, h("button.button.primary", {}, t("Sign in")));
  return h(
    ".card.sign-in",
    {},
    empty("key", t("Sign in"), t("Open the link that accrue serve printed, or paste its token here."), form),
  );
}

function switchTheme() {
  const isDark = (root.dataset.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches && "dark")) === "dark";
  localStorage.setItem("theme", (root.dataset.theme = isDark ? "light" : "dark"));
}

/** @param {string} tag */
function switchLanguage(tag) {
  setLanguage(tag);
  current?.page.reword?.();
  poll();
}

function frame() {
  root.lang = language();
  const main = session.isRefused ? signInForm() : loaded(project, content);
  const isConnections = location.hash === "#/connections";
  /** @param {string} href @param {string} label @param {boolean} isHere */
  const link = (href, label, isHere) => h("a", { href, "aria-current": isHere ? "page" : null }, label);
  return [
    h(
      "header.top",
      {},
      h("a.brand", { href: "#/" }, h("img", { src: "icon.svg", alt: "" }), h("span", {}, "accrue")),
      h("nav", {}, link("#/", t("Pipelines"), !isConnections), link("#/connections", t("Connections"), isConnections)),
      segments(
        language(),
        [
          ["en", "EN"],
          ["es", "ES"],
        ],
        switchLanguage,
      ),
      iconButton("theme", t("Light or dark"), switchTheme),
    ),
    h("main", { tabindex: -1 }, main),
  ];
}

function poll() {
  if (document.hidden || session.isRefused) return;
  if (!project.loading) project.reload();
  current?.page.tick?.();
}

addEventListener("hashchange", () => {
  if (current?.page.hasUnsavedWork?.() && !confirm(t("Leave without saving?"))) {
    return history.replaceState(null, "", current.hash);
  }
  current = undefined;
  redraw();
  document.querySelector("main")?.focus();
  scrollTo(0, 0);
});
addEventListener("beforeunload", (event) => current?.page.hasUnsavedWork?.() && event.preventDefault());
addEventListener("visibilitychange", poll);
setInterval(poll, POLL_MS);

const theme = localStorage.getItem("theme");
if (theme) root.dataset.theme = theme;
mount(/** @type {Element} */ (document.getElementById("app")), frame);
