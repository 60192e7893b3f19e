// Asks the server, or a saved copy of the run if there is no server.

import { redraw } from "flow/core/redraw.js";

/** @type {Copy | null} What a saved report holds. */
export const saved = JSON.parse(document.getElementById("saved")?.textContent ?? "null");
export const token = new URLSearchParams(location.search).get("token");

const GONE = "flow has ended or cannot be reached, so this page is not live. Run `flow ui` for a new link.";

/** Why the server cannot be used. It is empty while it can. */
export let outage = "";
let copy = saved;

export function isOnline() {
  return !saved && !outage;
}

/** @param {Query} query */
export function encode(query) {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== null);
  return new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
}

/**
 * @param {string} route
 * @param {Query} query
 * @param {object} [body]
 */
export function send(route, query, body) {
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  const options = body ? { method: "POST", headers, body: JSON.stringify(body) } : { headers };
  return fetch(`/api/${route}?${encode(query)}`, options);
}

/**
 * Gives JSON as text, so that a caller can tell that nothing has changed.
 * @param {string} route
 * @param {Query} query
 * @param {object} [body]
 */
async function ask(route, query, body) {
  const { status, text } = await send(route, query, body)
    .then(async (response) => ({ status: response.status, text: await response.text() }))
    .catch(() => ({ status: 0, text: GONE }));
  const cause = status === 0 || status === 403 ? text : "";
  if (cause !== outage) redraw();
  outage = cause;
  if (status !== 200) throw new Error(text);
  return text;
}

/**
 * @param {keyof Views} view
 * @param {Query} query
 */
export async function lookForText(view, query) {
  // saved.rs builds the same key.
  const key = [view, query.step, query.attempt, query.log].join("\n");
  const copied = () => (copy?.id === query.id && !query.file ? JSON.stringify(copy?.views[key]) : undefined);
  /** @param {Error} error */
  const fallBack = (error) => (isOnline() ? undefined : copied()) ?? Promise.reject(error);
  return saved ? fallBack(new Error("This copy does not hold that.")) : ask(view, query).catch(fallBack);
}

/**
 * @template {keyof Views} View
 * @param {View} view
 * @param {Query} query
 * @returns {Promise<Views[View]>}
 */
export async function look(view, query) {
  return JSON.parse(await lookForText(view, query));
}

/**
 * @param {string} route
 * @param {Query} query
 * @param {object} body
 */
export async function post(route, query, body) {
  return JSON.parse(await ask(route, query, body));
}

/**
 * Keeps a copy of a run, from which requests are answered once the server is gone.
 * @param {Copy} kept
 */
export function keep(kept) {
  copy = kept;
}

/**
 * Gives the parameters that name a run to the server.
 * @param {Listed} run
 */
export function about(run) {
  return { project: run.project, id: run.id };
}
