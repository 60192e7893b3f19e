// The first page: what needs a person, and then every run.

import { about, isOnline, post } from "flow/core/api.js";
import { h } from "flow/core/dom.js";
import { keepsScroll, recall, remember } from "flow/core/memory.js";
import { hear, version } from "flow/core/news.js";
import { address, place } from "flow/core/place.js";
import { use } from "flow/core/store.js";
import { button, inAddress, nothing, problem, proofOf, pullRequests, select, statusOf } from "flow/parts.js";
import { moment } from "flow/words.js";

const STATUSES = ["running", "paused", "succeeded", "failed", "stopped", "interrupted", "undone"];
/** @type {[string, string][]} */
const PERIODS = [
  ["", "Any time"],
  ["1", "Last 24 hours"],
  ["7", "Last 7 days"],
  ["30", "Last 30 days"],
];

/** @type {Inbox | null} The last list, which stays in view while the answer to a new search is on its way. */
let last = null;
let refusal = "";

/** The inbox opens on the search and the page at which it was left. */
export function inboxAddress() {
  return "run" in place() || "new" in place() ? recall("inbox address", "#") : "#";
}

/**
 * @param {Listed[]} waiting
 * @param {Views["projects"]} projects
 */
export function inbox(waiting, projects) {
  const { search, status, days, page, in: project } = place();
  const { data, error } = use("inbox", { search, status, days, page, project }, version("any run"));
  last = data ?? (error ? null : last);
  remember("inbox address", address(place()));
  const hasSeveral = projects.length > 1;
  const failed = waiting.filter((run) => run.status === "failed");
  if (!last) return h("main.page", problem(error));
  if (last.is_empty && !project) {
    return h("main.page", nothing("There is no run here yet. ", h("a.link", { href: "#new" }, "Start one"), "."));
  }
  return h(
    "main.page",
    keepsScroll("inbox"),
    h(
      "div.column",
      { "data-rows": true },
      h(
        "h2",
        "Needs you",
        waiting.length > 0 && h("span.badge", waiting.length),
        failed.length > 1 && dismissButton("Dismiss all that have failed", failed),
      ),
      problem(refusal),
      h(
        "div.card.needs",
        waiting.map((run) => row(run, hasSeveral, run.need)),
        waiting.length === 0 && nothing("Nothing waits for you."),
      ),
      h("h2", "Runs", h("span.faint.total", last.total)),
      filters(projects),
      h(
        "div.card.runs",
        last.runs.map((run) => row(run, hasSeveral, null)),
        last.runs.length === 0 && nothing("No run fits."),
      ),
      paging(last),
    ),
  );
}

/**
 * @param {string} label
 * @param {Listed[]} runs
 */
function dismissButton(label, runs) {
  const dismiss = async () => {
    refusal = "";
    for (const run of runs) {
      await post("act", about(run), { action: "dismiss" }).catch((error) => {
        refusal = error.message;
      });
    }
    hear({ runs: runs.map(({ id }) => id) });
  };
  return isOnline() && button(label, dismiss, { class: "dismiss" });
}

/** @param {Views["projects"]} projects */
function filters(projects) {
  /** @type {[string, string][]} */
  const statuses = STATUSES.map((status) => [status, status]);
  /** @type {[string, string][]} */
  const names = projects.map(({ root, name }) => [root, name]);
  return h(
    "div.filters",
    h("input", { type: "search", placeholder: "Search runs", "aria-label": "Search runs", ...inAddress("search") }),
    names.length > 1 &&
      select({ "aria-label": "Project", key: "in", ...inAddress("in") }, [["", "Any project"], ...names]),
    select({ "aria-label": "Status", ...inAddress("status") }, [["", "Any status"], ...statuses]),
    select({ "aria-label": "Period", ...inAddress("days") }, PERIODS),
  );
}

/**
 * @param {Listed} run
 * @param {boolean} showsProject
 * @param {string | null | undefined} need
 */
function row(run, showsProject, need) {
  const href = address({ project: showsProject ? run.project : null, run: run.id });
  return h(
    "div.listed",
    { key: `${run.project} ${run.id}`, class: run.is_earlier && "earlier-run" },
    h("span", statusOf(run)),
    h(
      "div.what",
      h("a", { href, "data-row": true }, run.task || run.playbook || run.id),
      need && h("div.need", need),
      h(
        "div.facts",
        proofOf(run),
        showsProject && h("span.project", run.project_name),
        h("span", run.task && run.playbook ? run.playbook : run.id),
        run.branch && h("code", run.branch),
        pullRequests(run),
      ),
    ),
    h("span.faint.cost", run.cost),
    h("span.faint.when", moment(run.began)),
    need && run.status !== "running" && dismissButton("Dismiss", [run]),
  );
}

/** @param {Inbox} inbox */
function paging({ page, pages }) {
  // The next page is read from its first row.
  const onclick = () => document.querySelector(".total")?.scrollIntoView();
  /**
   * @param {string} text
   * @param {number} target
   */
  const link = (text, target) =>
    h("a.button", { onclick, href: target >= 1 && target <= pages && address({ ...place(), page: target }) }, text);
  return (
    pages > 1 &&
    h(
      "nav.paging",
      { "aria-label": "Pages" },
      link("Newer", page - 1),
      `Page ${page} of ${pages}`,
      link("Older", page + 1),
    )
  );
}
