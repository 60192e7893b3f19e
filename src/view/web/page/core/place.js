// What is being looked at. It lives in the address, so that links, the back button and a reload keep it.

import { encode } from "flow/core/api.js";
import { redraw } from "flow/core/redraw.js";

/** @type {{ hash: string, values: Record<string, string | undefined> }} This is cached, since every row of a long list asks for it. */
let parsed = { hash: "", values: {} };

export function place() {
  const { hash } = location;
  if (hash !== parsed.hash) parsed = { hash, values: Object.fromEntries(new URLSearchParams(hash.slice(1))) };
  return parsed.values;
}

/** @param {Query} target */
export function address(target) {
  return `#${encode(target)}`;
}

/**
 * Gives the address of a place in the run that is open.
 * @param {Query} target
 */
export function inRun(target) {
  const { project, run } = place();
  return address({ project, run, ...target });
}

/**
 * Gives the address of one of the run's tabs. The step that was chosen stays chosen.
 * @param {string} tab
 */
export function inTab(tab) {
  const { step, attempt, part, log, whole, find, show } = place();
  return inRun({ tab, step, attempt, part, log, whole, find, show });
}

/**
 * Changes the place without a new entry in the browser's history.
 * @param {Query} changes
 */
export function amend(changes) {
  const amended = address({ ...place(), ...changes });
  if (amended === (location.hash || "#")) return;
  history.replaceState(null, "", amended);
  redraw();
}
