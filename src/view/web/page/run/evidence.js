// What the run's proof has shown, which a reviewer reads first.

import { h } from "flow/core/dom.js";
import { inTab } from "flow/core/place.js";
import { proofTone, prose } from "flow/parts.js";

/**
 * @param {Run} run
 * @param {string} tab
 */
export function evidence(run, tab) {
  // A gate and the report begin with the same words.
  const isDue = tab === "Changes" || (tab === "Steps" && !run.is_live && run.status !== "paused");
  if (!isDue || !run.evidence) return null;
  const next = run.proof?.changed_tests ? "Review the changed tests" : "Review the changes";
  return h(
    "section.evidence",
    { class: proofTone(run.proof), "aria-label": "Proof" },
    prose(run.evidence),
    tab !== "Changes" && h("a.link", { href: inTab("Changes") }, next),
  );
}
