// Keeps a click or a key that was meant for one button from reaching another that has taken its place.

import { redrawIn } from "flow/core/redraw.js";

/** This is longer than the gap in a double click. */
const SETTLING = 600;

/** @type {Map<string, number>} When each set of buttons was first shown. */
let shown = new Map();
/** @type {Map<string, number>} */
let showing = new Map();

/**
 * Whether buttons have been in view for so long that a click must be meant for them.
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

/** Forgets the buttons that were not drawn. It is called after each drawing. */
export function forgetHidden() {
  [shown, showing] = [showing, new Map()];
}
