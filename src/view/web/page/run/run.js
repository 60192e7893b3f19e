// The page of one run.

import { about, isOnline, keep, outage, saved } from "flow/core/api.js";
import { h } from "flow/core/dom.js";
import { keepsScroll, keyIn } from "flow/core/memory.js";
import { version } from "flow/core/news.js";
import { address, inTab, place } from "flow/core/place.js";
import { beat } from "flow/core/redraw.js";
import { use } from "flow/core/store.js";
import { nothing, pill, problem, proofOf, prose, pullRequests, statusOf, tabs } from "flow/parts.js";
import { notice } from "flow/run/actions.js";
import { banner } from "flow/run/banner.js";
import { changesTab } from "flow/run/changes.js";
import { reviewBar } from "flow/run/comments.js";
import { compare } from "flow/run/compare.js";
import { controls } from "flow/run/controls.js";
import { detail } from "flow/run/detail.js";
import { evidence } from "flow/run/evidence.js";
import { ownership } from "flow/run/ownership.js";
import { shownSpot } from "flow/run/spot.js";
import { stepList } from "flow/run/steps.js";
import { together } from "flow/run/together.js";
import { duration, moment } from "flow/words.js";

const TABS = ["Steps", "Compare", "Changes", "Ownership", "Report"];

let isCountingDown = false;

/**
 * @param {string | undefined} project
 * @param {string} id
 */
export function runPage(project, id) {
  const second = isCountingDown && isOnline() ? beat(1000) : 0;
  const { data: run, error, heardAt } = use("run", { project, id }, `${version(`run ${id}`)} ${second}`);
  isCountingDown = Boolean(run?.is_live && run.is_counting_down);
  if (!run || (error && !outage)) {
    const way = h("a.link", { href: "#" }, saved ? "Back to the saved run" : "Back to the inbox");
    return { title: id, content: h("main.page", error && nothing(h("b", id), !outage && problem(error), way)) };
  }
  if (run.ends_server && !run.is_live) {
    const { data: copy } = use("copy", about(run), `${run.records}`);
    if (copy) keep(copy);
  }

  const isStale = run.is_live && !isOnline();
  const isTicking = run.is_live && !isStale && run.steps.some((step) => step.attempts.at(-1)?.outcome === "running");
  // The time moves in whole seconds, so that most drawings can leave the list of steps alone.
  const now = run.now + (isTicking ? Math.max(0, beat(1000) * 1000 - heardAt) : 0);
  const names = TABS.filter((name) => name !== "Compare" || run.steps.some((step) => step.is_contest));
  const tab = names.find((name) => name === place().tab) ?? names[0];
  const links = names.map((name) => ({ name, href: inTab(name), isCurrent: name === tab }));
  const content = h(
    "main.run",
    { key: keyIn(run), class: isStale && "stale" },
    heading(run, isStale, now),
    banner(run, isStale),
    tabs("Views", links),
    evidence(run, tab),
    body(run, tab, now),
    notice(run),
  );
  return { title: `${run.playbook}: ${isStale ? "not live" : run.status}`, content };
}

/**
 * @param {Run} run
 * @param {boolean} isStale
 * @param {number} now
 */
function heading(run, isStale, now) {
  const { done, all, may_grow } = run.progress;
  return h(
    "div.heading",
    h(
      "div.what",
      h("h1", { title: run.whole_task }, run.task || run.playbook),
      h(
        "div.facts",
        isStale ? pill("stopped", "not live") : statusOf(run),
        proofOf(run),
        h("span", { title: run.id }, run.playbook),
        h("span.wide", moment(run.began)),
        h("span", `${done} of ${may_grow ? "at least " : ""}${all} done`),
        h("span.time", duration(run.seconds * 1000 + now - run.now)),
        run.cost && h("span.cost", run.cost),
        run.is_scripted && h("span.scripted", "the agents are scripted"),
        run.branch && h("code", run.branch),
        pullRequests(run),
      ),
      sameTicket(run),
    ),
    isOnline() && controls(run),
  );
}

/** @param {Run} run */
function sameTicket(run) {
  const mayHaveOthers = isOnline() && (run.has_ticket || run.pull_requests.length > 0);
  const runs = (mayHaveOthers && use("same_ticket", about(run), version("any run")).data) || [];
  const link = (/** @type {Listed} */ { id, playbook, status, began }) =>
    h(
      id === run.id ? "b" : "a.link",
      { key: id, title: moment(began), href: id !== run.id && address({ project: place().project, run: id }) },
      `${playbook} (${status})`,
    );
  return runs.length > 1 && h("div.facts.ticket", "Runs of this ticket:", runs.map(link));
}

/**
 * @param {Run} run
 * @param {string} tab
 * @param {number} now
 */
function body(run, tab, now) {
  if (tab === "Changes") return h("div.card.pane.alone", { key: tab }, changesTab(run), reviewBar(run));
  if (tab === "Compare") return h("div.card.pane.alone", { key: tab }, compare(run));
  if (tab === "Ownership") return h("div.card.scroll.alone", keepsScroll(keyIn(run, tab)), ownership(run));
  if (tab === "Report") {
    const { data, error } = use("report", about(run), version(`run ${run.id}`));
    if (!data) return problem(error);
    const task =
      run.whole_task !== run.task && h("details.task", h("summary", "The whole task"), h("pre", run.whole_task));
    return h("div.card.scroll.alone", { tabindex: 0, ...keepsScroll(keyIn(run, tab)) }, prose(data), task);
  }
  const here = place();
  const spot = "together" in here ? null : shownSpot(run);
  const isAsked = !("list" in here) && isOnline() && run.questions.some(({ step }) => step === spot?.step);
  return h(
    "div.split",
    // A narrow window has room for only the list or the detail pane.
    { class: (here.step !== undefined || "together" in here || isAsked) && "opened" },
    stepList(run, spot?.step, now),
    "together" in here ? together(run) : detail(run, spot),
  );
}
