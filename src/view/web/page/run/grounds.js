// What a gate shows, and the editor for it.

import { about, look } from "flow/core/api.js";
import { h } from "flow/core/dom.js";
import { keepsScroll, keyIn, recall, remember } from "flow/core/memory.js";
import { inTab } from "flow/core/place.js";
import { redraw } from "flow/core/redraw.js";
import { button, nothing, problem, proseOrExact } from "flow/parts.js";
import { act, complain } from "flow/run/actions.js";

/** @import { Card } from "flow/run/question.js" */
/** @typedef {{ step: string, text: string, digest: string }} Draft */

/** @type {Map<string, string>} Why each draft could not be saved. */
const refusals = new Map();
let isSaving = false;

/**
 * @param {Run} run
 * @param {Card} card
 */
export function grounds(run, card) {
  const { question } = card;
  const key = keyIn(run, question.step, "draft");
  /** @type {Draft | null} */
  const draft = recall(key, null);
  if (draft) {
    // An answer given now would apply to the text without the edit.
    card.hindrance = "Save or discard your edit first.";
    return editor(run, question, key, draft);
  }

  /** @param {string} step */
  const begin = (step) =>
    look("draft", { ...about(run), step })
      .then((begun) => remember(key, { step, ...begun }))
      .then(redraw, (refusal) => complain(run, refusal));
  const editable = card.isOpen ? question.editable : [];
  const changes = h("a.link", { href: inTab("Changes") }, "Review the changes so far");
  return [
    editable.length > 0 &&
      h(
        "div.toolbar",
        editable.map((step) => button(`Edit ${step}`, () => begin(step), { key: step })),
        question.edited.length > 0 &&
          h("span.edited", `The answer of ${question.edited.join(", ")} has been edited on disk.`),
      ),
    h(
      "div.scroll.grounds",
      { tabindex: 0, ...keepsScroll(keyIn(run, question.step, question.asked)) },
      question.grounds
        ? proseOrExact(question.grounds, question.exact_grounds)
        : nothing("This gate shows no answer. ", changes),
    ),
  ];
}

/**
 * @param {Run} run
 * @param {Question} question
 * @param {string} key
 * @param {Draft} draft
 */
function editor(run, question, key, draft) {
  const close = () => {
    remember(key, null);
    refusals.delete(key);
    redraw();
  };
  /** @param {Event} event */
  const onsubmit = async (event) => {
    event.preventDefault();
    if (isSaving) return;
    isSaving = true;
    const edit = { action: "edit", gate: question.step, asked: question.asked, ...recall(key, draft) };
    await act(run, edit).then(close, (refusal) => refusals.set(key, refusal.message));
    isSaving = false;
    redraw();
  };
  return h(
    "form.pane.editor",
    { onsubmit },
    h(
      "div.toolbar",
      h("button.first", "Save"),
      button("Discard", close),
      h("span.faint", `The answer of ${draft.step}`),
    ),
    problem(refusals.get(key) ?? ""),
    h("textarea", {
      "aria-label": `The answer of ${draft.step}`,
      spellcheck: "false",
      value: draft.text,
      oninput: (/** @type {{ target: HTMLTextAreaElement }} */ { target }) =>
        remember(key, { ...draft, text: target.value }),
      placed: (/** @type {HTMLElement} */ node) => node.focus(),
    }),
  );
}
