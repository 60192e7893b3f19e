// Asks before something that is hard to take back.

import { h } from "flow/core/dom.js";
import { redraw } from "flow/core/redraw.js";
import { button, problem } from "flow/parts.js";

/** @import { Child } from "flow/core/dom.js" */
/** @typedef {{ title: string, body: () => Child, label: string, act: () => Promise<unknown> }} Request */

/** @type {Request & { error: string, isBusy: boolean } | null} */
let open = null;

/** @param {Request} request */
export function confirm(request) {
  open = { ...request, error: "", isBusy: false };
  redraw();
}

export function closeDialog() {
  open = null;
  redraw();
}

export function dialog() {
  const shown = open;
  if (!shown) return null;
  /** @param {Event} event */
  const onsubmit = async (event) => {
    event.preventDefault();
    if (shown.isBusy) return;
    Object.assign(shown, { isBusy: true, error: "" });
    redraw();
    await shown.act().then(closeDialog, (error) => Object.assign(shown, { isBusy: false, error: error.message }));
    redraw();
  };
  const placed = (/** @type {HTMLDialogElement} */ node) => node.showModal();
  return h(
    "dialog",
    { placed, onclose: closeDialog, "aria-label": shown.title },
    h(
      "form",
      { onsubmit },
      h("h2", shown.title),
      shown.body(),
      problem(shown.error),
      h("div.buttons", button("Cancel", closeDialog), h("button.first", { disabled: shown.isBusy }, shown.label)),
    ),
  );
}
