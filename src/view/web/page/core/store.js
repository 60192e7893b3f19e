// Holds what the server has said, for as long as the page shows it.

import { encode, lookForText } from "flow/core/api.js";
import { rest, spend } from "flow/core/pace.js";
import { redraw } from "flow/core/redraw.js";

/**
 * @template Data
 * @typedef {object} Known
 * @property {Data | null} data The server's last answer. It is the same object until it differs.
 * @property {string} error Why the last request failed, if it did.
 * @property {number} heardAt
 * @property {string} [version] The version for which the server has last answered.
 */
/** @typedef {Known<any> & { text: string, wanted: string, loaded: string | null, isBusy: boolean }} Entry */

/** @type {Map<string, Entry>} */
let shown = new Map();
/** @type {Map<string, Entry>} */
let used = new Map();

/**
 * Gives what is known of a view. It asks the server again if `version` is new, and has the page drawn with the answer.
 * @template {keyof Views} View
 * @param {View} view
 * @param {Query} query
 * @param {string} version
 * @returns {Known<Views[View]>}
 */
export function use(view, query, version) {
  const key = `${view}?${encode(query)}`;
  const blank = { data: null, error: "", heardAt: 0, text: "", wanted: version, loaded: null, isBusy: false };
  const entry = used.get(key) ?? shown.get(key) ?? blank;
  used.set(key, entry);
  entry.wanted = version;
  if (!entry.isBusy) load(entry, view, query);
  return entry;
}

/** Forgets the views that were not used. It is called after each drawing. */
export function forgetUnused() {
  [shown, used] = [used, new Map()];
}

/**
 * @param {Entry} entry
 * @param {keyof Views} view
 * @param {Query} query
 */
async function load(entry, view, query) {
  entry.isBusy = true;
  while (entry.loaded !== entry.wanted) {
    entry.loaded = entry.wanted;
    const began = performance.now();
    try {
      const text = await lookForText(view, query);
      if (text !== entry.text) Object.assign(entry, { text, data: JSON.parse(text), heardAt: Date.now() });
      Object.assign(entry, { error: "", version: entry.loaded });
    } catch (error) {
      entry.error = /** @type {Error} */ (error).message;
    }
    spend(performance.now() - began);
    redraw();
    await rest();
  }
  entry.isBusy = false;
}
