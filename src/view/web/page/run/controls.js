// The buttons that act on a whole run.

import { h } from "flow/core/dom.js";
import { keyIn } from "flow/core/memory.js";
import { redraw } from "flow/core/redraw.js";
import { isSteady } from "flow/core/steady.js";
import { confirm } from "flow/dialog.js";
import { button } from "flow/parts.js";
import { act, complain } from "flow/run/actions.js";
import { limitField, newLimits } from "flow/run/limits.js";

/** @type {Map<string, string>} The action that has been asked of each run, until the server answers. */
const busy = new Map();

/** @param {Run} run */
export function controls(run) {
  const { stop, resume, undo, publish, spent_limit: limit } = run.offers;
  const disabled = !isSteady(keyIn(run), stop, resume, undo, publish) || busy.has(keyIn(run));
  const first = { disabled, class: run.questions.length === 0 && "first" };
  const publishing = run.pull_requests.length ? "Update the pull request" : "Open a pull request";
  return h(
    "div.buttons.controls",
    busy.get(keyIn(run)) === "publish" && h("span.faint.progress", { role: "status" }, "Checking and pushing…"),
    undo && button("Undo", () => confirmUndo(run), { key: "undo", disabled }),
    stop && button("Stop the run", () => press(run, "stop"), { key: "stop", disabled }),
    resume && button("Resume", () => (limit ? raise(run, limit) : press(run, "resume")), { key: "resume", ...first }),
    publish && button(publishing, () => press(run, "publish"), { key: "publish", ...first }),
  );
}

/**
 * @param {Run} run
 * @param {string} action
 */
async function press(run, action) {
  if (busy.has(keyIn(run))) return;
  busy.set(keyIn(run), action);
  redraw();
  await act(run, { action }).catch((error) => complain(run, error));
  busy.delete(keyIn(run));
  redraw();
}

/** @param {Run} run */
function confirmUndo(run) {
  const { suspected } = run.offers;
  const effect = run.branch ? `Its commits are taken off ${run.branch}.` : "Its changes are taken out of your tree.";
  confirm({
    title: "Undo this run?",
    body: () => [
      h("p", `${effect} They are kept as a patch in the run's folder, and the run cannot go on afterwards.`),
      suspected && h("p", `That includes ${suspected}, which changed while a step that is no writer was at work.`),
    ],
    label: "Undo the run",
    act: () => act(run, { action: "undo" }),
  });
}

/**
 * @param {Run} run
 * @param {Limit} limit
 */
function raise(run, limit) {
  confirm({
    title: "Resume the run",
    body: () => limitField(run, limit),
    label: "Resume",
    act: () => act(run, { action: "resume", limits: newLimits(run, limit) }),
  });
}
