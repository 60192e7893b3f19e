// The small parts that every view is made of.

import { h } from "flow/core/dom.js";
import { recall, remember } from "flow/core/memory.js";
import { amend, place } from "flow/core/place.js";
import { redraw } from "flow/core/redraw.js";
import { count } from "flow/words.js";

/** @import { Child, Props } from "flow/core/dom.js" */
/** @typedef {{ target: HTMLInputElement }} Typed */

/** @param {string} html Markdown that flow has rendered, with all of its own HTML escaped. */
export function prose(html) {
  return h("div.prose", { html });
}

/**
 * Shows an agent's Markdown, with a switch to the text as it was written.
 * @param {string} html
 * @param {string} exact
 */
export function proseOrExact(html, exact) {
  const isExact = recall("exact text", false);
  const flip = (/** @type {boolean} */ checked) => remember("exact text", checked);
  if (!exact) return [prose(html)];
  return [h("div.exact", checkbox("Exact text", isExact, flip)), isExact ? h("pre", exact) : prose(html)];
}

/** @param {string} text One of flow's own messages, in which backticks mark code. */
export function message(text) {
  return text.split("`").map((piece, index) => (index % 2 ? h("code", piece) : piece));
}

/** @param {Child[]} children */
export function nothing(...children) {
  return h("p.nothing", ...children);
}

/** @param {string} text */
export function problem(text) {
  return text !== "" && h("p.problem", { role: "alert" }, message(text));
}

/**
 * @param {string} status
 * @param {string} text
 */
export function pill(status, text = status) {
  return h("span.pill", { class: status }, text);
}

/** @param {Listed} run */
export function statusOf(run) {
  if (run.has_question && run.status === "failed") return pill("waiting", "has a question");
  return run.need && run.status === "running" ? pill("waiting", "waits for you") : pill(run.status);
}

/** @param {Listed} run */
export function proofOf({ proof }) {
  if (!proof) return null;
  const changed = proof.changed_tests > 0 && `, ${count(proof.changed_tests, "test")} changed`;
  return h("span.proof", { class: proofTone(proof) }, proof.result, changed);
}

/**
 * Changed tests need a look, whatever else has been shown.
 * @param {Listed["proof"]} proof
 */
export function proofTone(proof) {
  return proof?.changed_tests === 0 ? proof.result : "doubtful";
}

/** @param {Listed} run */
export function pullRequests(run) {
  const isWebPage = (/** @type {{ url: string }} */ { url }) => /^https?:\/\//.test(url);
  const link = { target: "_blank", rel: "noreferrer", title: "Its state is as flow last saw it." };
  return run.pull_requests
    .filter(isWebPage)
    .map(({ number, url, state }) =>
      h("a.link.pull", { ...link, href: url }, `Pull request #${number} `, h("span.state", { class: state }, state)),
    );
}

/** @type {WeakMap<Element, number>} For each row of tabs, the one that was last brought into view. */
const revealed = new WeakMap();

/**
 * @param {string} label
 * @param {{ name: Child, href: string, isCurrent: boolean }[]} links
 */
export function tabs(label, links) {
  const tab = (/** @type {typeof links[0]} */ { name, href, isCurrent }) =>
    h("a", { href, "aria-current": isCurrent && "true" }, name);
  const current = links.findIndex(({ isCurrent }) => isCurrent);
  /** @param {Element} row */
  const drawn = (row) => {
    if (current < 0 || revealed.get(row) === current) return;
    revealed.set(row, current);
    const [outer, inner] = [row, row.children[current]].map((node) => node.getBoundingClientRect());
    row.scrollLeft += Math.max(0, inner.right - outer.right) + Math.min(0, inner.left - outer.left);
  };
  return h("nav.tabs", { key: label, "aria-label": label, drawn }, links.map(tab));
}

/**
 * @param {string} text
 * @param {() => unknown} onclick
 * @param {Props} props
 */
export function button(text, onclick, props = {}) {
  return h("button", { type: "button", onclick, ...props }, text);
}

/**
 * The props of a field whose text is remembered.
 * @param {string} key
 * @param {string} otherwise
 */
export function typed(key, otherwise = "") {
  /** @param {Typed} event */
  const oninput = ({ target }) => {
    remember(key, target.value);
    redraw();
  };
  return { value: recall(key, otherwise), oninput };
}

/**
 * The props of a field whose text is in the address.
 * @param {string} name
 */
export function inAddress(name) {
  const oninput = (/** @type {Typed} */ { target }) => amend({ [name]: target.value || null, page: null });
  return { value: place()[name] ?? "", oninput };
}

/**
 * @param {Props} props
 * @param {[value: string, text: string][]} options
 */
export function select(props, options) {
  return h(
    "select",
    { ...props, oninput: null, onchange: props.oninput },
    options.map(([value, text]) => h("option", { key: value, value }, text)),
  );
}

/**
 * @param {Child} label
 * @param {boolean} checked
 * @param {(checked: boolean) => void} change
 * @param {Props} props
 */
export function checkbox(label, checked, change, props = {}) {
  /** @param {Typed} event */
  const onclick = ({ target }) => {
    change(target.checked);
    redraw();
  };
  return h("label.check", { key: props.key }, h("input", { type: "checkbox", checked, onclick, ...props }), label);
}
