// Asks for a higher limit, where a run has spent its own.

import { h } from "flow/core/dom.js";
import { keyIn, recall } from "flow/core/memory.js";
import { typed } from "flow/parts.js";
import { duration } from "flow/words.js";

/**
 * @param {Run} run
 * @param {Limit | null} limit
 */
export function limitField(run, limit) {
  if (!limit) return null;
  const label =
    limit === "budget"
      ? `The budget is spent, at ${run.cost}. Give a new one for the whole run, in US dollars.`
      : `The run is out of time, after ${duration(run.seconds * 1000)}. Give a new limit for the whole run.`;
  const placeholder = limit === "budget" ? "10" : "1h 30m";
  return h("label.field", label, h("input", { required: true, placeholder, ...typed(keyIn(run, limit)) }));
}

/**
 * Gives the new limit that has been typed into `limitField`.
 * @param {Run} run
 * @param {Limit | null} limit
 */
export function newLimits(run, limit) {
  return limit ? { [limit]: recall(keyIn(run, limit), "") } : {};
}
