// Keeps a click or a key that was meant for one button from reaching another that has taken its place.

import { redrawIn } from "flow/core/redraw.js";

/** Longer than the gap in a double click. */
const SETTLING = 600;

/** @type {Map<string, number>} When each was first shown. */
let shown = new Map();
/** @type {Map<string, number>} */
let showing = new Map();

/**
 * Whether buttons have been in view for long enough to be meant.
 * @param {unknown[]} identity All that says what they do, and where they are.
 */
export function isSteady(...identity) {
  const key = JSON.stringify(identity);
  const since = shown.get(key) ?? performance.now();
  showing.set(key, since);
  const left = since + SETTLING - performance.now();
  if (left > 0) redrawIn(left + 1);
  return left <= 0;
}

/** To be called after each drawing. */
export function forgetHidden() {
  [shown, showing] = [showing, new Map()];
}
