// One line on the run's status, with links to what the person can do next.

import { isOnline } from "flow/core/api.js";
import { h } from "flow/core/dom.js";
import { inRun, inTab, place } from "flow/core/place.js";
import { message, prose } from "flow/parts.js";
import { unsentComments } from "flow/run/unsent.js";
import { count, someOf } from "flow/words.js";

/** @import { Child } from "flow/core/dom.js" */

const MAX_LINKS = 3;

/**
 * @param {Run} run
 * @param {boolean} isStale
 */
export function banner(run, isStale) {
  const asks = isOnline() && run.questions.length > 0;
  const tone = isStale ? "stopped" : asks ? "waiting" : run.status;
  const warnings =
    run.warnings.length > 0 && h("a.link.warnings", { href: inTab("Report") }, count(run.warnings.length, "warning"));
  const unsent = place().tab === "Changes" ? 0 : unsentComments(run).length;
  const comments =
    unsent > 0 && h("a.link.warnings.unsent", { href: inTab("Changes") }, `${count(unsent, "comment")} to send`);
  const props = { class: tone, role: "status", tabindex: -1 };
  return h("div.banner", props, h("div.news", news(run, isStale, asks)), comments, warnings);
}

/** Takes the focus from a control that is about to go. Tab leads from the banner to the next question. */
export function focusBanner() {
  /** @type {HTMLElement | null} */ (document.querySelector(".banner"))?.focus({ preventScroll: true });
}

/**
 * @param {Run} run
 * @param {boolean} isStale
 * @param {boolean} asks
 * @returns {Child}
 */
function news(run, isStale, asks) {
  if (isStale) {
    return message(`This is the last that flow said. If the run has died, \`flow resume ${run.id}\` goes on with it.`);
  }
  if (asks) return [run.status === "interrupted" && "The run was interrupted. ", ...questions(run)];
  if (run.ending) return prose(run.ending);
  if (!run.is_live) {
    const review = !run.evidence && h("a.link", { href: inTab("Changes") }, "Review its changes");
    return [`The run has ${run.status}. `, review];
  }
  const atWork = run.steps.filter((step) => step.attempts.at(-1)?.outcome === "running");
  return atWork.length ? `At work: ${someOf(atWork.map((step) => step.id))}` : "The run is under way.";
}

/** @param {Run} run */
function questions(run) {
  const { failed = [], asking = [] } = Object.groupBy(run.questions, (one) => (one.is_failure ? "failed" : "asking"));
  /**
   * @param {Question[]} group
   * @param {string} words
   * @param {string} status
   */
  const links = (group, words, status) => {
    if (group.length > MAX_LINKS) {
      return [h("a.link", { href: inRun({ show: status, list: "" }) }, `${count(group.length, "step")} ${words}`)];
    }
    return group.map(({ step, is_agents }) =>
      h("a.link", { key: step, href: inRun({ step }) }, `${step} ${is_agents ? "has a question" : words}`),
    );
  };
  return [
    ...links(asking, asking.length > MAX_LINKS ? "wait for you" : "waits for you", "waiting"),
    ...links(failed, "failed", "failed"),
    failed.length > 1 && h("a.link.together", { href: inRun({ together: "" }) }, "Answer the failures together"),
  ];
}
