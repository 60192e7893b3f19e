// A message to an agent that has not ended.

import { h } from "flow/core/dom.js";
import { keyIn, recall, remember } from "flow/core/memory.js";
import { redraw } from "flow/core/redraw.js";
import { typed } from "flow/parts.js";
import { act, complain } from "flow/run/actions.js";

let isSending = false;

/**
 * @param {Run} run
 * @param {Step} step
 */
export function tellForm(run, step) {
  const key = keyIn(run, step.id, "message");
  const isHeard = step.takes_messages && run.offers.stop;
  // A message that was being typed stays, to be copied.
  if (!isHeard && !recall(key, "")) return null;

  /** @param {Event} event */
  const onsubmit = async (event) => {
    event.preventDefault();
    const text = recall(key, "");
    if (isSending) return;
    isSending = true;
    await act(run, { action: "tell", step: step.id, text }).then(
      () => recall(key, "") === text && remember(key, null),
      (error) => complain(run, error),
    );
    isSending = false;
    redraw();
  };
  return h(
    "form.tell",
    { onsubmit },
    h("input", { required: true, placeholder: `Tell ${step.id} something`, "aria-label": "Message", ...typed(key) }),
    h("button", { disabled: !isHeard }, isHeard ? "Send" : "It has ended"),
  );
}
