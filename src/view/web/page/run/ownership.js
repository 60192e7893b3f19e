// Which step may change which files.

import { h } from "flow/core/dom.js";
import { inRun } from "flow/core/place.js";
import { message, nothing, pill } from "flow/parts.js";

const HEADINGS = ["Task", "Status", "Who", "May edit", "Must not touch", "Done when", "Needs", "Overlaps"];

/** @param {Run} run */
export function ownership(run) {
  const rows = run.steps.flatMap((step) => {
    if (!step.owns) return [];
    const { edit, protect, overlaps } = step.owns;
    const name = h("a.link", { href: inRun({ step: step.id }) }, step.id);
    const criteria = message(step.criteria.join("\n"));
    const cells = [name, pill(step.status), step.who, edit.join("\n"), protect.join("\n"), criteria];
    const all = [...cells, step.needs.join("\n"), overlaps.join("\n")];
    return [h("tr", { key: step.id }, ...all.map((cell) => h("td", cell)))];
  });
  const head = h("tr", ...HEADINGS.map((heading) => h("th", heading)));
  return rows.length ? h("table.owners", h("thead", head), h("tbody", rows)) : nothing("No step owns any file yet.");
}
