// Hears from the server which runs have changed.
//
// A browser opens only six connections to one server. So one tab listens, and tells the others.

import { send, token } from "flow/core/api.js";
import { redraw } from "flow/core/redraw.js";

const RETRY_MILLISECONDS = 2000;
const FORBIDDEN = 403;

/** @type {Map<string, number>} How often each thing has changed. */
const counts = new Map();
/** Why the server no longer says what changes. */
export let failure = "";

/**
 * Gives a value that differs each time that the subject has changed.
 * @param {"any run" | "nothing" | `run ${string}` | `logs ${string}`} subject
 */
export function version(subject) {
  return `${counts.get("everything")}.${counts.get(subject)}`;
}

/** @param {News} news */
export function hear(news) {
  const { runs = [], logs = [] } = news;
  const subjects = [...runs.map((id) => `run ${id}`), ...[...runs, ...logs].map((id) => `logs ${id}`)];
  if (runs.length) subjects.push("any run");
  if (news.everything) subjects.push("everything");
  for (const subject of subjects) counts.set(subject, (counts.get(subject) ?? 0) + 1);
  failure = news.failure ?? failure;
  redraw();
}

export function listen() {
  const name = `news ${token}`;
  const otherTabs = new BroadcastChannel(name);
  otherTabs.onmessage = (event) => hear(event.data);
  /** @param {News} news */
  const share = (news) => {
    hear(news);
    otherTabs.postMessage(news);
  };
  navigator.locks.request(name, () => follow(share));
  // A tab that has slept may have missed something.
  document.addEventListener("visibilitychange", () => document.hidden || hear({ everything: true }));
}

/** @param {(news: News) => void} share */
async function follow(share) {
  let wasOpen = true;
  for (;;) {
    const response = await send("events", {}).catch(() => null);
    if (response?.ok) await readLines(response, (line) => share(JSON.parse(line))).catch(() => {});
    // This makes each tab ask the server again, and so find out whether something is wrong.
    if (response || wasOpen) share({ everything: true });
    if (response?.status === FORBIDDEN) return;
    wasOpen = false;
    await new Promise((resolve) => setTimeout(resolve, RETRY_MILLISECONDS));
  }
}

/**
 * @param {Response} response
 * @param {(line: string) => void} take
 */
async function readLines(response, take) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read = await reader?.read(); read?.value; read = await reader?.read()) {
    const lines = (rest + read.value).split("\n");
    rest = lines.pop() ?? "";
    lines.forEach(take);
  }
}
