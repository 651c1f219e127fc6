// A question that stands in front of the page until it is answered.

import { troubleOf } from "./api.js";
import { h } from "./dom.js";
import { t } from "./language.js";
import { button, troubleBanner } from "./ui.js";

/** @typedef {{title: string, body(): Child, verb: string, isGrave?: boolean, act(): Promise<unknown>}} Question */

export function asker() {
  /** @type {Question | undefined} */
  let question;
  /** @type {Trouble | undefined} */
  let trouble;
  let isBusy = false;

  // Only the browser's own way of closing gives the focus back.
  const close = () => document.querySelector("dialog")?.close();

  /** @param {Event} event */
  async function onsubmit(event) {
    event.preventDefault();
    [isBusy, trouble] = [true, undefined];
    await question?.act().then(close, (thrown) => (trouble = troubleOf(thrown)));
    isBusy = false;
  }

  return {
    /** @param {Question} next */
    ask: (next) => ([question, trouble] = [next, undefined]),

    view() {
      if (!question) return null;
      const oncreate = (/** @type {HTMLDialogElement} */ dialog) => dialog.showModal();
      const confirm = { class: question.isGrave && "grave", disabled: isBusy };
      return h(
        "dialog.card",
        { oncreate, onclose: () => (question = undefined), "aria-labelledby": "question" },
        h(
          "form.body",
          { onsubmit },
          h("h2", { id: "question" }, question.title),
          question.body(),
          trouble && troubleBanner(trouble, t("Nothing was changed")),
          h(".actions", {}, button(t("Cancel"), close), h("button.button.primary", confirm, question.verb)),
        ),
      );
    },
  };
}
