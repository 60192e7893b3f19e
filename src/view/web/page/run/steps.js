// A row for each step: its place in the graph on the left, and its attempts in time on the right.

import { h } from "flow/core/dom.js";
import { keepsScroll, keyIn, recall, remember } from "flow/core/memory.js";
import { inRun, place } from "flow/core/place.js";
import { redraw } from "flow/core/redraw.js";
import { inAddress, nothing, select } from "flow/parts.js";
import { graph, INDENT, inOrder } from "flow/run/graph.js";
import { endOf, timeline } from "flow/run/timeline.js";
import { count, duration } from "flow/words.js";

/** @import { Row } from "flow/run/graph.js" */
/** @typedef {Row & { members: Step[], isFolded: boolean }} Fold The row that folds the steps of a large group. */

/** A group with more steps than this begins folded, and a run with more gets filters. */
const MANY = 20;
const STATUSES = ["running", "waiting", "failed", "done", "pending", "skipped"];
/** @type {Record<string, string>} */
const SIGNS = { running: "", waiting: "?", done: "✓", failed: "✕", skipped: "–" };

/** The step that was last scrolled into view. */
let revealed = "";

/**
 * @param {Run} asTold
 * @param {string | undefined} chosen
 * @param {number} now
 */
export function stepList(asTold, chosen, now) {
  // A step that has failed, and asks what to do, is looked for among the failures.
  const failed = new Set(asTold.questions.filter(({ is_failure }) => is_failure).map(({ step }) => step));
  const steps = asTold.steps.map((step) => (failed.has(step.id) ? { ...step, status: "failed" } : step));
  const run = { ...asTold, steps };
  const { find = "", show = "", step: named } = place();
  const isFiltered = find !== "" || show !== "";
  const fits = (/** @type {Step} */ step) =>
    (!show || step.status === show) && `${step.id} ${step.note}`.toLowerCase().includes(find.toLowerCase());
  const rows = isFiltered
    ? run.steps.filter(fits).map((step) => ({ ...step, name: step.id, parent: null, depth: 0, needs: [] }))
    : withFolds(run, named);
  const { picture, left } = graph(rows, chosen);
  const { workedBy, whole } = timeline(run.steps, now);

  /** @param {Element} list */
  const drawn = (list) => {
    if (named && revealed !== keyIn(run, named))
      list.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
    revealed = keyIn(run, named);
  };
  const headings = ["Step", "Who", "Attempts", "Time", "Cost"].map((name) =>
    h("span", { class: name.toLowerCase() }, name),
  );
  return h(
    "div.card.pane.list",
    (run.steps.length > MANY || isFiltered) && filters(run),
    h("div.row.head", headings),
    h(
      "div.scroll",
      { ...keepsScroll(keyIn(run, "steps", find, show)), drawn },
      h(
        "div.steps",
        { "data-rows": true, style: { "--whole": whole, "--left": `${left}px` } },
        picture,
        rows.map((row) => ("members" in row ? foldRow(run, row) : stepRow(row, row.id === chosen, workedBy, now))),
      ),
      rows.length === 0 && nothing("No step fits."),
    ),
  );
}

/** @param {Run} run */
function filters(run) {
  const groups = Map.groupBy(run.steps, (step) => step.status);
  /** @type {[string, string][]} */
  const statuses = STATUSES.map((status) => [status, `${status} (${groups.get(status)?.length ?? 0})`]);
  return h(
    "div.toolbar.filters",
    h("input", { type: "search", placeholder: "Find a step", "aria-label": "Find a step", ...inAddress("find") }),
    select({ "aria-label": "Status", ...inAddress("show") }, [["", "Any status"], ...statuses]),
  );
}

/**
 * @param {Run} run
 * @param {string | undefined} named A group is unfolded for this step.
 */
function withFolds(run, named) {
  const children = Map.groupBy(run.steps, (step) => step.parent);
  const parents = new Map(run.steps.map((step) => [step.id, step.parent]));
  /** @type {Set<string | null>} */
  const hidden = new Set();
  /** @type {(Step | Fold)[]} */
  const rows = [];
  for (let group = parents.get(named ?? ""); group && revealed !== keyIn(run, named); group = parents.get(group)) {
    remember(keyIn(run, group, "is folded"), false);
  }
  for (const step of inOrder(run.steps)) {
    if (hidden.has(step.parent)) {
      hidden.add(step.id);
      continue;
    }
    rows.push(step);
    const members = children.get(step.id) ?? [];
    if (members.length <= MANY) continue;
    const isFolded = recall(keyIn(run, step.id, "is folded"), true);
    rows.push({ id: `${step.id} fold`, parent: step.id, depth: step.depth + 1, needs: [], members, isFolded });
    if (isFolded) hidden.add(step.id);
  }
  return rows;
}

/**
 * @param {Run} run
 * @param {Fold} fold
 */
function foldRow(run, { id, parent, depth, members, isFolded }) {
  const groups = Map.groupBy(members, (step) => step.status);
  const counts = STATUSES.filter((status) => groups.has(status)).map(
    (status) => `${groups.get(status)?.length} ${status}`,
  );
  const onclick = () => {
    remember(keyIn(run, parent, "is folded"), !isFolded);
    redraw();
  };
  return h(
    "button.row.fold",
    { key: id, type: "button", "data-row": true, "aria-expanded": String(!isFolded), onclick },
    h(
      "span.step",
      { style: { "--indent": `${INDENT * depth}px` } },
      h("i.sign", isFolded ? "+" : "–"),
      h("b", count(members.length, "step")),
      h("span.faint", counts.join(" · ")),
    ),
  );
}

/**
 * @param {Step} step
 * @param {boolean} isChosen
 * @param {Map<number, number>} workedBy
 * @param {number} now
 */
function stepRow(step, isChosen, workedBy, now) {
  const { find, show } = place();
  const { id, status, attempts, note } = step;
  const spans = attempts.map((attempt) => [workedBy.get(attempt.start), workedBy.get(endOf(attempt, now))]);
  const spent = attempts.reduce((all, attempt) => all + attempt.worked + endOf(attempt, now) - attempt.end, 0);
  const time = attempts.length ? duration(spent) : "";
  const outcomes = attempts.map(({ outcome }) => outcome);
  const bar = (/** @type {string} */ outcome, /** @type {number} */ index) =>
    h("i", {
      class: outcome,
      title: `Attempt ${index + 1}: ${outcome}`,
      style: { "--from": spans[index][0], "--to": spans[index][1] },
    });
  const props = {
    key: id,
    inputs: [
      status,
      isChosen,
      note,
      step.who,
      step.cost,
      step.depth,
      step.name,
      time,
      `${spans} ${outcomes}`,
      find,
      show,
    ],
    class: status,
    href: inRun({ step: id, find, show }),
    "data-row": true,
    "aria-current": isChosen && "true",
    "aria-label": `${id}, ${status}${step.needs.length ? `, after ${step.needs.join(", ")}` : ""}`,
  };
  return h("a.row", props, () => [
    h(
      "span.step",
      { style: { "--indent": `${INDENT * step.depth}px` } },
      h("i.sign", SIGNS[status]),
      h("b", step.name),
      status !== "skipped" && h("span.faint", note),
    ),
    h("span.faint.who", step.who),
    h("span.attempts", outcomes.map(bar)),
    h("span.faint.time", time),
    h("span.faint.cost", step.cost),
  ]);
}
