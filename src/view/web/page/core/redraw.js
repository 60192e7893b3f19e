// Decides when the page is drawn.

import { hurry, spend } from "flow/core/pace.js";

/** A press whose end the page never hears of must not hold it up for ever. */
const LONGEST_PRESS = 1500;

let paint = () => {};
let isDue = false;
let isPressed = false;
let release = 0;
/** @type {{ at: number, timer: number } | null} */
let alarm = null;

/** @param {() => void} painter */
export function startDrawing(painter) {
  paint = painter;
  // A click only counts if the same element is under the pointer at its start and its end.
  addEventListener("pointerdown", () => hold(LONGEST_PRESS), true);
  for (const name of ["pointerup", "pointercancel", "change"]) addEventListener(name, () => hold(0), true);
  // A click is drawn at once, since the next key may be meant for a field that the click has opened.
  addEventListener("click", letGo);
  for (const name of ["click", "keydown"]) addEventListener(name, hurry, true);
  redraw();
}

/** @param {number} milliseconds */
function hold(milliseconds) {
  isPressed = true;
  clearTimeout(release);
  release = setTimeout(letGo, milliseconds);
}

function letGo() {
  isPressed = false;
  flush();
}

function flush() {
  if (!isDue || isPressed) return;
  isDue = false;
  const began = performance.now();
  paint();
  spend(performance.now() - began);
}

export function redraw() {
  isDue = true;
  queueMicrotask(flush);
}

/**
 * Schedules a drawing. Only the earliest request is kept, so each drawing must make its requests again.
 * @param {number} milliseconds
 */
export function redrawIn(milliseconds) {
  const at = performance.now() + milliseconds;
  if (alarm && alarm.at <= at) return;
  clearTimeout(alarm?.timer);
  const ring = () => {
    alarm = null;
    redraw();
  };
  alarm = { at, timer: setTimeout(ring, milliseconds) };
}

/**
 * Gives a number that goes up at this interval, and has the page drawn that often while it is visible.
 * @param {number} milliseconds
 */
export function beat(milliseconds) {
  if (!document.hidden) redrawIn(milliseconds - (Date.now() % milliseconds) + 1);
  return Math.floor(Date.now() / milliseconds);
}
