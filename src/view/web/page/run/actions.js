// Acts on a run, and tells the person what came of it.

import { about, post } from "flow/core/api.js";
import { h } from "flow/core/dom.js";
import { keyIn } from "flow/core/memory.js";
import { hear } from "flow/core/news.js";
import { redraw } from "flow/core/redraw.js";
import { button, message } from "flow/parts.js";

/** @type {{ state: string, text: string, isProblem: boolean } | null} It goes when the run or its status changes. */
let latest = null;

/** @param {Run} run */
function stateOf(run) {
  return keyIn(run, run.status);
}

/**
 * Gives the server's answer, or fails with its refusal.
 * @param {Run} run
 * @param {{ action: string } & Record<string, unknown>} action
 */
export async function act(run, action) {
  latest = null;
  try {
    const answer = await post("act", about(run), action);
    if (typeof answer === "string" && answer) latest = { state: stateOf(run), text: answer, isProblem: false };
    return answer;
  } finally {
    hear({ runs: [run.id] });
  }
}

/**
 * Shows a refusal that has no form of its own to appear in.
 * @param {Run} run
 * @param {Error} error
 */
export function complain(run, error) {
  latest = { state: stateOf(run), text: error.message, isProblem: true };
  redraw();
}

/** @param {Run} run */
export function notice(run) {
  if (latest?.state !== stateOf(run)) latest = null;
  const dismiss = () => {
    latest = null;
    redraw();
  };
  return h(
    "div.notices",
    { role: "status" },
    latest &&
      h(
        "div.notice",
        { class: latest.isProblem && "failed" },
        h("p", message(latest.text)),
        button("Dismiss", dismiss),
      ),
  );
}
