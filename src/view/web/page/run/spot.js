// Decides which step, attempt and part the detail pane shows.
//
// Until a person chooses or touches it, the pane follows the run.

import { keyIn } from "flow/core/memory.js";
import { amend, place } from "flow/core/place.js";
import { redraw, redrawIn } from "flow/core/redraw.js";

/** @typedef {{ step: string, attempt?: number, part?: string, log?: string }} Spot */

/** For so many milliseconds after it has moved in the pane, the pointer may be aiming at something. */
const AIMING = 1200;
const NOWHERE = { step: null, attempt: null, part: null, log: null, whole: null, together: null };

/** @type {{ run: string, spot: Spot } | null} */
let followed = null;
let aimedAt = -AIMING;

/**
 * @param {Run} run
 * @returns {Spot | null}
 */
export function shownSpot(run) {
  const { step: id, attempt, part, log } = place();
  if (id === undefined) return follow(run);
  followed = null;
  const step = run.steps.find((step) => step.id === id);
  const usual = step ? opening(step) : { step: id };
  const spot = { step: id, attempt: attempt ? Number(attempt) : usual.attempt, part: part ?? usual.part, log };
  // The spot goes into the address, so that the pane stays on it while the step goes on.
  if (step?.attempts.length) amend(spot);
  return spot;
}

/**
 * Where a step opens: on what it is doing, on why it has failed, or on its answer.
 * @param {Step} step
 * @returns {Spot}
 */
function opening(step) {
  const outcome = step.attempts.at(-1)?.outcome;
  const hasAnswer = !outcome || outcome === "passed" || outcome === "asked";
  const part = outcome === "missed" ? "Verdicts" : hasAnswer ? "Answer" : "Log";
  return { step: step.id, attempt: step.attempts.length || undefined, part };
}

/** @param {Run} run */
function follow(run) {
  if (followed?.run !== keyIn(run)) followed = null;
  const current = run.steps.find(({ id }) => id === followed?.spot.step);
  const wait = aimedAt + AIMING - performance.now();
  if (followed && current && wait > 0) {
    redrawIn(wait + 1);
    return followed.spot;
  }

  const question = run.questions.find(({ step }) => step === current?.id) ?? run.questions[0];
  const isAtWork = (/** @type {Step | undefined} */ step) => step?.attempts.at(-1)?.outcome === "running";
  const step =
    run.steps.find(({ id }) => id === question?.step) ?? [current, ...run.steps].find(isAtWork) ?? lastToEnd(run.steps);
  followed = step ? { run: keyIn(run), spot: opening(step) } : null;
  return followed?.spot ?? null;
}

/** @param {Step[]} steps */
function lastToEnd(steps) {
  const end = (/** @type {Step | undefined} */ step) => step?.attempts.at(-1)?.end ?? 0;
  return steps.filter(end).reduce((last, step) => (end(step) >= end(last) ? step : last), steps.find(end));
}

export function noteAiming() {
  aimedAt = performance.now();
}

/** @param {Spot} spot */
export function stayAt(spot) {
  amend(spot);
}

export function followAgain() {
  [followed, aimedAt] = [null, -AIMING];
  amend(NOWHERE);
  redraw();
}
