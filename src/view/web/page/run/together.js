// Gives one answer to many failures.

import { isOnline } from "flow/core/api.js";
import { h } from "flow/core/dom.js";
import { keyIn } from "flow/core/memory.js";
import { inRun } from "flow/core/place.js";
import { checkbox, nothing } from "flow/parts.js";
import { replyForm } from "flow/run/question.js";
import { count } from "flow/words.js";

/**
 * The failures that are ticked. A later failure is not ticked, since the person has not seen it.
 * @type {{ run: string, ticked: Set<string> } | null}
 */
let chosen = null;
addEventListener("hashchange", () => {
  chosen = null;
});

/** @param {Question} question */
function identify({ step, asked }) {
  return `${asked} ${step}`;
}

/** @param {Run} run */
export function together(run) {
  const failures = isOnline() ? run.questions.filter((question) => question.is_failure) : [];
  const back = h("a.link.back", { href: inRun({ list: "" }) }, "‹ Steps");
  if (!failures.length) return h("aside.card.pane.detail", nothing("No failure waits for an answer. ", back));
  if (chosen?.run !== keyIn(run)) chosen = { run: keyIn(run), ticked: new Set(failures.map(identify)) };
  const { ticked } = chosen;
  const questions = failures.filter((failure) => ticked.has(identify(failure)));

  /** @param {Question[]} some */
  const tick = (some) => (/** @type {boolean} */ checked) => {
    for (const key of some.map(identify)) checked ? ticked.add(key) : ticked.delete(key);
  };
  const row = (/** @type {Question} */ failure) =>
    checkbox(failure.text, ticked.has(identify(failure)), tick([failure]), { key: failure.step });
  const choices = (questions[0] ?? failures[0]).choices.filter((choice) =>
    questions.every((question) => question.choices.includes(choice)),
  );
  return h(
    "aside.card.pane.detail",
    { key: "together" },
    h("div.title", back, h("h2", "Failures")),
    h("div.toolbar", checkbox("All", questions.length === failures.length, tick(failures))),
    h("div.scroll.failures", failures.map(row)),
    replyForm(run, {
      text: `What shall become of ${count(questions.length, "step")}?`,
      key: keyIn(run, "together"),
      isOpen: true,
      choices,
      questions,
    }),
  );
}
