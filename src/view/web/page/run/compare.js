// A contest's entrants, side by side.

import { about, isOnline } from "flow/core/api.js";
import { h } from "flow/core/dom.js";
import { version } from "flow/core/news.js";
import { inRun, place } from "flow/core/place.js";
import { use } from "flow/core/store.js";
import { nothing, pill, proseOrExact, tabs } from "flow/parts.js";
import { changes } from "flow/run/changes.js";
import { cardOf, reply } from "flow/run/question.js";
import { duration } from "flow/words.js";

/** @param {Run} run */
export function compare(run) {
  const contests = run.steps.filter((step) => step.is_contest);
  const contest = contests.find(({ id }) => id === place().contest) ?? contests[0];
  const links = contests.map(({ id }) => ({ name: id, href: compareLink(id), isCurrent: id === contest.id }));
  const entrants = run.steps.filter(({ parent, entry }) => parent === contest.id && entry);
  const winner = entrants.find(({ entry }) => entry?.result === "won");
  const card = isOnline() ? cardOf(run, contest.id) : null;
  return [
    links.length > 1 && h("div.logs", tabs("Contests", links)),
    winner && h("p.reason.won", `${winner.name} has won: ${contest.reason_of_pick}`),
    h(
      "div.entrants",
      { key: contest.id },
      entrants.map((entrant) => column(run, entrant)),
    ),
    card && reply(run, card),
  ];
}

/** @param {string} contest */
export function compareLink(contest) {
  return inRun({ tab: "Compare", contest });
}

/**
 * @param {Run} run
 * @param {Step} entrant
 */
function column(run, entrant) {
  const { id, name, entry, status, worked, cost, note } = entrant;
  return h(
    "section.pane.entrant",
    { key: id, "aria-label": id },
    h(
      "div.title",
      h("h2", h("a.link", { href: inRun({ step: id }) }, name)),
      pill(entry?.result ?? status),
      h(
        "span.faint",
        [entry?.agent, status !== "running" && worked !== null && duration(worked), cost].filter(Boolean).join(" · "),
      ),
    ),
    entrant.owns ? changes(run, { step: id }, status === "running", null, false) : answer(run, entrant),
    status === "failed" && h("p.reason.failed", note),
  );
}

/**
 * @param {Run} run
 * @param {Step} entrant
 */
function answer(run, { id, attempts }) {
  const { data } = use("attempt", { ...about(run), step: id, attempt: attempts.length }, version(`run ${run.id}`));
  return h(
    "div.scroll",
    { tabindex: 0 },
    data?.answer ? proseOrExact(data.answer, data.exact_answer) : nothing("There is no answer."),
  );
}
