// The pane of one step: its attempts with their evidence, and its question.

import { about, isOnline } from "flow/core/api.js";
import { h } from "flow/core/dom.js";
import { keepsScroll, keyIn } from "flow/core/memory.js";
import { version } from "flow/core/news.js";
import { address, inRun, place } from "flow/core/place.js";
import { use } from "flow/core/store.js";
import { button, message, nothing, pill, problem, prose, proseOrExact, tabs } from "flow/parts.js";
import { stepChanges } from "flow/run/changes.js";
import { reviewBar } from "flow/run/comments.js";
import { compareLink } from "flow/run/compare.js";
import { grounds } from "flow/run/grounds.js";
import { logView } from "flow/run/log.js";
import { cardOf, reply } from "flow/run/question.js";
import { followAgain, noteAiming, stayAt } from "flow/run/spot.js";
import { tellForm } from "flow/run/tell.js";
import { verdicts } from "flow/run/verdicts.js";
import { duration } from "flow/words.js";

/** @import { Child } from "flow/core/dom.js" */
/** @import { Spot } from "flow/run/spot.js" */

const PARTS = ["Answer", "Verdicts", "Diff", "Log", "Brief"];

/**
 * @param {Run} run
 * @param {Spot | null} spot
 */
export function detail(run, spot) {
  const step = run.steps.find(({ id }) => id === spot?.step);
  const card = isOnline() ? cardOf(run, step?.id) : null;
  if (!spot) return h("aside.card.pane.detail", nothing("No step has begun."));
  if (!step) {
    return h("aside.card.pane.detail", nothing(`This run has no step “${spot.step}”. `, backLink("Back to its steps")));
  }

  const isGate = card !== null && !card.question.is_failure && (step.is_contest || step.attempts.length === 0);
  const time = step.at_work === 0 && step.worked !== null && duration(step.worked);
  const isBehind = run.is_live && isOnline() && place().step !== undefined && !card && step.at_work === 0;
  const shown = isGate ? { spot, content: grounds(run, card) } : attemptView(run, step, spot, card?.question);
  // A step that has not begun opens on its work once it does.
  const stay = () => stayAt(step.attempts.length ? shown.spot : { step: step.id });
  return h(
    "aside.card.pane.detail",
    {
      key: step.id,
      "aria-label": step.id,
      onpointerdown: stay,
      onwheel: stay,
      onkeydown: stay,
      onpointermove: noteAiming,
    },
    h(
      "div.title",
      backLink("‹ Steps"),
      h("h2", step.id),
      pill(step.status),
      h("span.faint", [step.who, time, step.cost].filter(Boolean).join(" · ")),
      step.is_contest && h("a.link", { href: compareLink(step.id) }, "Compare side by side"),
      isBehind && button("Follow the run", followAgain, { class: "follow" }),
    ),
    shown.content,
    card ? reply(run, card) : isOnline() && tellForm(run, step),
  );
}

/** @param {string} text */
function backLink(text) {
  const { find, show } = place();
  return h("a.link.back", { href: inRun({ find, show, list: "" }) }, text);
}

/**
 * @param {Run} run
 * @param {Step} step
 * @param {Spot} wanted
 * @param {Question | undefined} question
 * @returns {{ spot: Spot, content: Child }}
 */
function attemptView(run, step, wanted, question) {
  const last = step.attempts.length;
  const number = step.attempts[(wanted.attempt ?? 0) - 1] ? (wanted.attempt ?? last) : last;
  const isRunning = step.attempts[number - 1]?.outcome === "running";
  const query = { ...about(run), step: step.id, attempt: number };
  const { data: attempt, error } = use("attempt", query, version(`${isRunning ? "logs" : "run"} ${run.id}`));

  const parts = PARTS.filter((part) => hasPart(step, part));
  const part = parts.find((part) => part === wanted.part) ?? "Answer";
  // What an attempt has missed is shown with its verdicts.
  const failedLog = attempt?.verdicts.length ? null : attempt?.failure?.log;
  const usualLog = failedLog ?? (attempt?.logs.includes("") ? "" : attempt?.logs[0]);
  const log = part === "Log" ? (wanted.log ?? usualLog) : undefined;
  const spot = { step: step.id, attempt: last ? number : undefined, part, log };
  /** @param {Query} changes */
  const near = (changes) => address({ ...place(), ...spot, log: null, ...changes });

  // The step's note is about its latest attempt, and an open question is shown with its answer box.
  const hasAsked = step.attempts[number - 1]?.outcome === "asked";
  const failure = hasAsked ? null : attempt?.failure;
  const isToldBelow = part === "Verdicts" && attempt?.verdicts.some(({ result }) => result === "failed");
  const reason = isToldBelow ? "" : (failure?.reason ?? (number === last && !question ? step.note : ""));
  const evidence = failure?.log ?? attempt?.verdicts.find(({ result }) => result === "failed")?.log ?? null;
  const attempts = step.attempts.map(({ outcome, worked }, index) => ({
    name: [h("i.dot", { class: outcome, title: outcome }), `Attempt ${index + 1}`],
    href: near({ attempt: index + 1, whole: "no" }),
    isCurrent: index + 1 === number,
    time: outcome === "running" ? "" : duration(worked),
  }));
  const facts = [step.attempts[number - 1]?.outcome, attempts[number - 1]?.time, attempt?.cost, attempt?.worker].filter(
    Boolean,
  );
  const content = [
    last > 1 && h("div.attempts", tabs("Attempts", attempts), h("span.faint", facts.join(" · "))),
    tabs(
      "Parts",
      parts.map((name) => ({ name, href: near({ part: name }), isCurrent: name === part })),
    ),
    reason &&
      h(
        "p.reason",
        { class: failure && "failed" },
        message(reason),
        evidence !== null &&
          evidence !== log && [" ", h("a.link", { href: near({ part: "Log", log: evidence }) }, "See its log")],
      ),
    number === last && question?.grounds && h("div.hint", prose(question.grounds)),
    attempt
      ? h("div.pane", { key: `${number} ${part}` }, partView(run, step, attempt, spot, near))
      : h("div.pane", problem(error)),
  ];
  return { spot, content };
}

/**
 * @param {Step} step
 * @param {string} part
 */
function hasPart(step, part) {
  const works = ["agent", "command", "check", "playbook"].includes(step.kind);
  if (part === "Diff") return works || step.kind === "fan_out";
  if (step.is_contest) return part === "Answer" || (step.attempts.length > 0 && part !== "Verdicts");
  return part === "Answer" || (part === "Brief" ? step.kind === "agent" : works || step.criteria.length > 0);
}

/**
 * @param {Run} run
 * @param {Step} step
 * @param {Attempt} attempt
 * @param {Spot} spot
 * @param {(changes: Query) => string} near
 * @returns {Child}
 */
function partView(run, step, attempt, spot, near) {
  const { part, log } = spot;
  if (part === "Diff") return [stepChanges(run, step, spot.attempt ?? 0, near), reviewBar(run)].flat();
  if (part === "Log") {
    const links = attempt.logs.map((name) => ({
      name: name || step.kind,
      href: near({ log: name }),
      isCurrent: name === log,
    }));
    if (log === undefined) return nothing("Nothing has been printed.");
    return [links.length > 1 && h("div.logs", tabs("Logs", links)), logView(run, { ...spot, log })];
  }
  const props = { tabindex: 0, ...keepsScroll(keyIn(run, step.id, spot.attempt, part)) };
  if (part === "Verdicts") return h("div.scroll", props, verdicts(step, attempt, near));
  if (part === "Brief") return brief(run, step, spot, props);
  const answer = attempt.answer ? proseOrExact(attempt.answer, attempt.exact_answer) : nothing("There is no answer.");
  return h("div.scroll", props, answer);
}

/**
 * @param {Run} run
 * @param {Step} step
 * @param {Spot} spot
 * @param {import("flow/core/dom.js").Props} props
 */
function brief(run, step, spot, props) {
  const query = { ...about(run), step: step.id, attempt: spot.attempt ?? 0 };
  const { data, error } = use("brief", query, version(`run ${run.id}`));
  if (data === null) return problem(error);
  return h("div.scroll", props, data ? h("pre", data) : nothing("No agent has been briefed."));
}
