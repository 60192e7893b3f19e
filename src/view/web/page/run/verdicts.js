// An attempt's verdicts, with the failed tests by name.

import { h } from "flow/core/dom.js";
import { message, nothing, pill } from "flow/parts.js";
import { count } from "flow/words.js";

const KINDS = {
  new: ["new failure", "These do not fail without the run's changes."],
  unknown: ["failure", "flow cannot tell whether these fail without the run's changes."],
  old: ["old failure", "These fail without the run's changes too."],
  flaky: ["flaky test", "These failed in one run of the check, and not in another."],
};

/**
 * @param {Step} step
 * @param {Attempt} attempt
 * @param {(changes: Query) => string} near
 */
export function verdicts(step, attempt, near) {
  const blank = { result: "unchecked", evidence: "", output: "", log: null, failures: [] };
  const all = attempt.verdicts.length ? attempt.verdicts : step.criteria.map((criterion) => ({ ...blank, criterion }));
  const firstNew = all.flatMap(({ failures }) => failures).find(({ kind }) => kind === "new")?.tests[0];
  const rows = all.map(({ criterion, result, evidence, output, log, failures }) =>
    h(
      "div.verdict",
      h("span", pill(result)),
      h(
        "div",
        h("div", message(criterion)),
        h("div.faint", evidence, log !== null && [" ", h("a.link", { href: near({ part: "Log", log }) }, "Whole log")]),
        failures.map((group) => failedTests(group, firstNew)),
        output.trim() && h("pre", output.trimEnd()),
      ),
    ),
  );
  return rows.length ? rows : nothing("The step has no criteria.");
}

/**
 * @param {TestFailures} group
 * @param {TestFailures["tests"][0] | undefined} firstNew The pane opens at this test.
 */
function failedTests({ kind, count: number, tests }, firstNew) {
  const [noun, meaning] = KINDS[kind];
  // The pane first goes back to where it was left, so this waits until it has.
  const reveal = (/** @type {Element} */ node) =>
    queueMicrotask(() => node.closest(".scroll")?.scrollTop === 0 && node.scrollIntoView({ block: "nearest" }));
  const row = (/** @type {typeof tests[0]} */ test) =>
    h(
      "li",
      { placed: test === firstNew ? reveal : null },
      test.message
        ? h("details", { open: test === firstNew }, h("summary", h("code", test.name)), h("pre", test.message))
        : h("code", test.name),
    );
  return h(
    "section.tests",
    { class: kind },
    h("p", h("b", count(number, noun)), " ", h("span.faint", meaning)),
    h("ul", tests.map(row), number > tests.length && h("li.faint", `and ${number - tests.length} more`)),
  );
}
