// The form that starts a run.

import { isOnline, post } from "flow/core/api.js";
import { h } from "flow/core/dom.js";
import { recall, remember } from "flow/core/memory.js";
import { version } from "flow/core/news.js";
import { address, place } from "flow/core/place.js";
import { redraw } from "flow/core/redraw.js";
import { use } from "flow/core/store.js";
import { checkbox, inAddress, problem, select, typed } from "flow/parts.js";

/** @import { Child } from "flow/core/dom.js" */

const PLACES = [
  ["branch", "On a branch", "Your checkout stays as it is. You can open a pull request afterwards."],
  ["pull_request", "As a pull request", "The same, and flow then pushes the branch and opens a draft."],
  ["checkout", "In the checkout", "The changes land in your working tree."],
];
/** These fields belong to one task, and are cleared once its run has started. */
const ONCE = ["start task", "start issue", "start branch", "start place"];

let error = "";
let isBusy = false;
addEventListener("hashchange", () => {
  error = "";
});

/** @param {Views["projects"]} projects */
export function startForm(projects) {
  const project = projects.find(({ root }) => root === place().in)?.root ?? projects[0]?.root;
  if (!project) return h("main.page");
  const known = use("playbooks", { project }, version("nothing"));
  const { playbooks = [], is_repo: isRepo = false } = known.data ?? {};
  const playbook = playbooks.find(({ name }) => name === recall("start playbook", ""));
  const plan = playbook && use("inputs", { project, playbook: playbook.name }, version("nothing"));
  const inputs = plan?.data?.inputs ?? [];
  const inputKey = (/** @type {Input} */ input) => `start input ${project} ${playbook?.name} ${input.name}`;
  /** @type {string} */
  const where = isRepo ? recall("start place", "branch") : "checkout";

  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    const given = inputs.map((input) => [input.name, recall(inputKey(input), "")]).filter(([, text]) => text !== "");
    start(projects.length > 1 ? project : null, {
      playbook: playbook?.name,
      task: recall("start task", ""),
      issue: recall("start issue", "").trim() || null,
      inputs: Object.fromEntries(given),
      place: where,
      branch_name: (where !== "checkout" && recall("start branch", "").trim()) || null,
    });
  };
  /** @type {[string, string][]} */
  const names = playbooks.map(({ name }) => [name, name]);
  /** @type {[string, string][]} */
  const roots = projects.map(({ root }) => [root, root]);
  const label = where === "pull_request" ? "Start, and open a pull request" : "Start";
  const focus = (/** @type {HTMLElement} */ node) => node.focus();
  return h(
    "main.page",
    h(
      "form.column.card.start",
      { onsubmit },
      h("h2", "Start a run"),
      roots.length > 1 && field("Project", select({ name: "project", ...inAddress("in"), value: project }, roots)),
      field(
        "Task",
        h("textarea", {
          name: "task",
          rows: 4,
          placeholder: "What is to be done?",
          placed: focus,
          ...typed("start task"),
        }),
        plan?.data?.uses_task === false && "This playbook needs none.",
      ),
      field(
        "Playbook",
        select({ name: "playbook", ...typed("start playbook"), value: playbook?.name ?? "" }, [
          ["", "Pick one by the task's words"],
          ...names,
        ]),
        playbook?.description,
      ),
      inputs.map((input) => field(input.name, inputField(input, inputKey(input)), input.description)),
      isRepo && repoFields(where),
      problem(error || known.error || plan?.error || ""),
      h(
        "div.buttons",
        h("a.button", { href: "#" }, "Cancel"),
        h("button.first", { disabled: isBusy || !known.data || !isOnline() }, isBusy ? "Starting…" : label),
      ),
    ),
  );
}

/**
 * @param {string} name
 * @param {Child} control
 * @param {Child} [help]
 */
function field(name, control, help) {
  return h("label.field", { key: name }, h("b", name), control, help && h("span.faint", help));
}

/**
 * @param {Input} input
 * @param {string} key
 */
function inputField(input, key) {
  const props = { name: `input-${input.name}`, required: input.default === null, ...typed(key) };
  const usual = typeof input.default === "string" ? input.default : JSON.stringify(input.default ?? undefined);
  const choices = typeof input.default === "boolean" ? ["true", "false"] : input.choices;
  if (choices.length === 0 || Array.isArray(input.default)) return h("input", { placeholder: usual, ...props });
  /** @type {[string, string][]} */
  const others = choices.filter((choice) => choice !== usual).map((choice) => [choice, choice]);
  return select(props, [["", usual ?? "Choose one"], ...others]);
}

/** @param {string} where */
function repoFields(where) {
  const option = (/** @type {string[]} */ [value, name, help]) =>
    checkbox(h("span", name, h("span.faint", ` · ${help}`)), value === where, () => remember("start place", value), {
      type: "radio",
      name: "place",
      value,
    });
  const branch = { name: "branch", placeholder: "flow names it", disabled: where === "checkout" };
  return [
    h("fieldset", h("legend", "Where the work ends up"), PLACES.map(option)),
    h(
      "div.pair",
      field("Branch", h("input", { ...branch, ...typed("start branch") })),
      field("Issue", h("input", { name: "issue", placeholder: "A number or a link, if any", ...typed("start issue") })),
    ),
  ];
}

/**
 * @param {string | null} project
 * @param {object} form
 */
async function start(project, form) {
  if (isBusy) return;
  [isBusy, error] = [true, ""];
  redraw();
  try {
    const run = await post("start", { project }, form);
    for (const key of ONCE) remember(key, null);
    location.hash = address({ project, run });
  } catch (refusal) {
    error = /** @type {Error} */ (refusal).message;
  }
  isBusy = false;
  redraw();
}
