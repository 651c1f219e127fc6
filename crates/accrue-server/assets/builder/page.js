// The builder: a whole pipeline on one screen.

import { pipelinePath, resource, troubleOf } from "../api.js";
import { h } from "../dom.js";
import { icon } from "../icons.js";
import { t } from "../language.js";
import { runner } from "../run.js";
import { button, empty, input, loaded, notes, spinner, troubleBanner } from "../ui.js";
import { Draft } from "./draft.js";
import { sourceCard, targetCard } from "./ends.js";
import { gridCard, previewCard } from "./grid.js";
import { settingsCard } from "./settings.js";

/** @param {Draft} draft */
function status(draft) {
  const problems = draft.problems.length || Number(Boolean(draft.trouble));
  const show = () => {
    const first = document.querySelector(".builder .note.error, .banner.error");
    first?.closest("details")?.setAttribute("open", "");
    first?.scrollIntoView({ block: "center" });
  };
  if (draft.isPending) return h("span.status", {}, spinner(), t("Checking…"));
  if (problems)
    return button([icon("error"), t("Problems: {count}", { count: problems })], show, { class: "bare status bad" });
  if (!draft.hasSource) return null;
  if (draft.isDirty) return h("span.status.good", {}, icon("success"), t("Ready to run"));
  return h(
    "a.status.good",
    { href: `#/${pipelinePath(draft.name)}` },
    icon("check"),
    t("Saved in {file}", { file: draft.project.file }),
  );
}

/** @param {Draft} draft @param {ReturnType<typeof runner>} run */
function builder(draft, run) {
  const [source, target, grid, preview] = [sourceCard, targetCard, gridCard, previewCard].map((make) => make(draft));
  /** @type {Trouble | undefined} */
  let refusal;

  function save() {
    refusal = undefined;
    return draft.save().catch((thrown) => {
      refusal = troubleOf(thrown);
      scrollTo({ top: 0 });
    });
  }

  return () => {
    draft.followLanguage();
    const isBlocked = !draft.hasSource || run.isBusy() || draft.problems.length > 0;
    /** @param {string} action @param {Child} label @param {string} [style] */
    const start = (action, label, style) =>
      button(label, () => run.start({ draft, action }), { class: style, disabled: isBlocked });
    const name = input(draft.typedName, (value) => draft.rename(value), {
      id: "name",
      placeholder: draft.hasSource ? draft.name : t("New pipeline"),
      "aria-label": t("Name"),
    });
    const bar = h(
      ".heading.bar",
      {},
      h(
        ".title",
        {},
        h("h1", {}, draft.version ? draft.name : h("label", {}, name, icon("edit"))),
        notes(draft.problemsOf("name")),
      ),
      h(
        ".actions",
        {},
        h("span", { role: "status" }, status(draft)),
        button(t("Save"), save, { disabled: !draft.hasSource || !draft.isDirty }),
        start("plan", t("Plan")),
        start("run", [icon("play"), t("Run")], "primary"),
      ),
    );
    const sections = h(
      ".builder",
      {},
      h(".flow", {}, h(".halves.ends", {}, source(), target()), grid(), preview()),
      h("aside", {}, settingsCard(draft)),
    );
    const problems = draft.unplacedProblems();
    const trouble = problems.length ? { error: "", problems } : !draft.problems.length && draft.trouble;
    return [
      bar,
      refusal && troubleBanner(refusal, t("Not saved")),
      trouble && troubleBanner(trouble, problems.length ? t("It cannot run yet") : t("It could not be checked")),
      run.view(),
      sections,
    ];
  };
}

/** @param {Resource<Project>} project @param {() => Promise<Saved>} [open] @returns {Page} */
export function builderPage(project, open) {
  const editor = resource(async () => {
    const draft = new Draft(project, await open?.());
    const run = runner(() => draft.refresh());
    return { draft, run, view: builder(draft, run) };
  });
  return {
    title: () => (editor.value?.draft.version ? editor.value.draft.name : t("New pipeline")),
    reword: () => editor.value?.run.reword(),
    hasUnsavedWork: () => Boolean(editor.value?.draft.isDirty && editor.value.draft.hasSource),
    view() {
      if (open || project.value?.connections.length || project.value?.defaults.to)
        return loaded(editor, ({ view }) => view());
      const add = h("a.button.primary", { href: "#/connections" }, t("Add a connection"));
      return h(
        ".card",
        {},
        empty(
          "database",
          t("Start with two connections"),
          t("One for the database that you read, and one for the warehouse that you load."),
          add,
        ),
      );
    },
  };
}
