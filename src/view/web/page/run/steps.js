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
const STATUSES = ["running", "waiting", "failed", "done", "pending", "skipped", "dropped"];
/** @type {Record<string, string>} */
const SIGNS = { running: "", waiting: "?", done: "✓", failed: "✕", skipped: "–", dropped: "↺" };
/** Siblings whose names share a longer start than this are shown without it. */
const LONG_START = 16;

/** The step that was last scrolled into view. */
let revealed = "";
/** How often a group has been folded or unfolded. */
let foldings = 0;

/**
 * @param {Run} run
 * @param {string | undefined} chosen
 * @param {number} now
 */
export function stepList(run, chosen, now) {
  const { find, show, step } = place();
  const inputs = [run, chosen, now, find, show, step, foldings];
  return h("div.card.pane.list", { inputs }, () => listParts(run, chosen, now));
}

/**
 * @param {Run} run
 * @param {string | undefined} chosen
 * @param {number} now
 */
function listParts(run, chosen, now) {
  const { find = "", show = "", step: named } = place();
  const isFiltered = find !== "" || show !== "";
  const fits = (/** @type {Step} */ step) =>
    (!show || step.status === show) && `${step.id} ${step.note}`.toLowerCase().includes(find.toLowerCase());
  const rows = isFiltered
    ? (show ? withOwnStatus(run) : run.steps)
        .filter(fits)
        .map((step) => ({ ...step, name: step.id, parent: null, depth: 0, needs: [] }))
    : withFolds(run, named);
  const { picture, left } = graph(rows, chosen);
  const { workedBy, whole } = timeline(run.steps, now, run.is_live);
  const names = shortNames(rows.filter((row) => "name" in row));
  const clock = { workedBy, now, since: now - run.now };

  /** @param {Element} list */
  const drawn = (list) => {
    if (named && revealed !== keyIn(run, named))
      list.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
    revealed = keyIn(run, named);
  };
  const headings = ["Step", "Who", "Attempts", "Time", "Cost"].map((name) =>
    h("span", { class: name.toLowerCase() }, name),
  );
  return [
    (run.steps.length > MANY || isFiltered) && filters(run),
    h("div.row.head", headings),
    h(
      "div.scroll",
      { ...keepsScroll(keyIn(run, "steps", find, show)), drawn },
      h(
        "div.steps",
        { "data-rows": true, style: { "--whole": whole, "--left": `${left}px` } },
        picture,
        rows.map((row) =>
          "members" in row ? foldRow(run, row) : stepRow(row, names.get(row.id) ?? row.name, row.id === chosen, clock),
        ),
      ),
      rows.length === 0 && nothing("No step fits."),
    ),
  ];
}

/**
 * A narrow column cuts a name's end, so a long start that siblings share is left out.
 * @param {Step[]} steps
 */
function shortNames(steps) {
  /** @type {Map<string, string>} */
  const names = new Map();
  for (const siblings of Map.groupBy(steps, (step) => step.parent).values()) {
    let shared = siblings.length > 1 ? siblings[0].name : "";
    for (const { name } of siblings) {
      while (shared && !(name.startsWith(shared) && name.length > shared.length)) shared = shared.slice(0, -1);
    }
    // The last word of that start stays, so that no word is cut.
    const start = shared.replace(/[\p{L}\p{N}\p{Surrogate}]{0,8}$/u, "").length;
    if (shared.length > LONG_START) for (const { id, name } of siblings) names.set(id, `…${name.slice(start)}`);
  }
  return names;
}

/**
 * Leaves out the groups whose status only repeats that of their members.
 * @param {Run} run
 */
function withOwnStatus(run) {
  const groups = new Set(run.steps.map((step) => step.parent));
  for (const { step } of run.questions) groups.delete(step);
  return run.steps.filter(({ id, attempts }) => !groups.has(id) || attempts.length > 0);
}

/** @param {Run} run */
function filters(run) {
  const groups = Map.groupBy(withOwnStatus(run), (step) => step.status);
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
    foldings++;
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
 * @param {string} name
 * @param {boolean} isChosen
 * @param {{ workedBy: Map<number, number>, now: number, since: number }} clock `since` has passed since the server spoke.
 */
function stepRow(step, name, isChosen, { workedBy, now, since }) {
  const { find, show } = place();
  const { id, status, attempts, note } = step;
  const spans = attempts.map((attempt) => [workedBy.get(attempt.start), workedBy.get(endOf(attempt, now))]);
  const time = step.worked === null ? "" : duration(step.worked + step.at_work * since);
  const outcomes = attempts.map(({ outcome }) => outcome);
  const bar = (/** @type {string} */ outcome, /** @type {number} */ index) =>
    h("i", {
      class: outcome,
      title: `Attempt ${index + 1}: ${outcome}`,
      style: { "--from": spans[index][0], "--to": spans[index][1] },
    });
  const props = {
    key: id,
    inputs: [status, isChosen, note, step.who, step.cost, step.depth, name, time, `${spans} ${outcomes}`, find, show],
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
      h("b", { title: id }, name),
      attempts.length > 1 && h("span.times", { title: count(attempts.length, "attempt") }, `×${attempts.length}`),
      status !== "skipped" && h("span.faint", note),
    ),
    h("span.faint.who", step.who),
    h("span.attempts", outcomes.map(bar)),
    h("span.faint.time", time),
    h("span.faint.cost", step.cost),
  ]);
}
