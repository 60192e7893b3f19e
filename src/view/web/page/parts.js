// The small parts that every view is made of.

import { h } from "flow/core/dom.js";
import { recall, remember } from "flow/core/memory.js";
import { amend, place } from "flow/core/place.js";
import { redraw } from "flow/core/redraw.js";

/** @import { Child, Props } from "flow/core/dom.js" */
/** @typedef {{ target: HTMLInputElement }} Typed */

/** @param {string} html Markdown that flow has rendered, with all of its own HTML escaped. */
export function prose(html) {
  return h("div.prose", { html });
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
  return run.need && run.status === "running" ? pill("waiting", "waits for you") : pill(run.status);
}

/** @param {Listed} run */
export function pullRequests(run) {
  const isWebPage = (/** @type {{ url: string }} */ { url }) => /^https?:\/\//.test(url);
  const link = { target: "_blank", rel: "noreferrer" };
  return run.pull_requests
    .filter(isWebPage)
    .map(({ number, url, state }) => h("a.link.pull", { ...link, href: url }, `Pull request #${number} (${state})`));
}

/**
 * @param {string} label
 * @param {{ name: Child, href: string, isCurrent: boolean }[]} links
 */
export function tabs(label, links) {
  const tab = (/** @type {typeof links[0]} */ { name, href, isCurrent }) =>
    h("a", { href, "aria-current": isCurrent && "true" }, name);
  return h("nav.tabs", { key: label, "aria-label": label }, links.map(tab));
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
