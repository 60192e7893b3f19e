// A person's comments on a diff, until they are sent to the agents that wrote it.

import { isOnline } from "flow/core/api.js";
import { h } from "flow/core/dom.js";
import { inRun } from "flow/core/place.js";
import { confirm } from "flow/dialog.js";
import { button } from "flow/parts.js";
import { act, complain } from "flow/run/actions.js";
import { limitField, newLimits } from "flow/run/limits.js";
import { anchorOf, commentsOf, noteSent, save, setComment, unsentComments } from "flow/run/unsent.js";
import { count } from "flow/words.js";

/** The comment whose box takes the focus when it is drawn. */
let justAdded = "";

/**
 * @param {Run} run
 * @param {LineComment} comment
 */
export function addComment(run, comment) {
  justAdded = anchorOf(comment);
  if (!commentsOf(run).some((other) => anchorOf(other) === justAdded)) setComment(run, comment, "");
}

/**
 * @param {Run} run
 * @param {LineComment} comment
 * @param {boolean} isAdrift Whether its line is not in this diff.
 */
export function commentBox(run, comment, isAdrift) {
  const anchor = anchorOf(comment);
  const { sent } = comment;
  const oninput = (/** @type {{ target: HTMLTextAreaElement }} */ { target }) => setComment(run, comment, target.value);
  const remove = () => {
    const line = document.activeElement?.closest(".comment")?.previousElementSibling;
    line?.querySelector("button")?.focus();
    setComment(run, comment, null);
  };
  /** @param {HTMLElement} node */
  const placed = (node) => {
    if (justAdded === anchor) node.focus();
    justAdded = "";
  };
  return h(
    "div.comment",
    { key: anchor, "data-anchor": anchor },
    isAdrift && h("p.faint", `On ${comment.path}, line ${comment.line} of another diff: `, h("code", comment.quote)),
    sent &&
      h(
        "p.sent",
        sent.may_be_read
          ? `Sent. ${sent.to} has not read it yet.`
          : `${sent.to} has not read this. You can send it again.`,
      ),
    h("textarea", {
      rows: 2,
      placeholder: "What should change here?",
      "aria-label": "Comment",
      value: comment.text,
      oninput,
      placed,
    }),
    button("Remove", remove),
  );
}

/** @param {Run} run */
export function reviewBar(run) {
  if (!isOnline() || !run.offers.review) return null;
  const comments = unsentComments(run);
  const disabled = comments.length === 0;
  const discard = () =>
    confirm({
      title: `Discard ${count(comments.length, "comment")}?`,
      body: () => null,
      label: "Discard",
      act: () => {
        for (const comment of comments) setComment(run, comment, null);
        return save(run);
      },
    });
  return h(
    "div.toolbar.sending",
    disabled ? h("span.faint", "Click a line's number to comment on it.") : h("b", count(comments.length, "comment")),
    button("Discard", discard, { disabled }),
    button("Send to the agent", () => propose(run, comments).catch((error) => complain(run, error)), {
      class: "first",
      disabled,
    }),
  );
}

/**
 * @param {Run} run
 * @param {LineComment[]} comments
 */
async function propose(run, comments) {
  await save(run);
  /** @type {{ effect: string, notes: string[], spent_limit: Limit | null }} */
  const { effect, notes, spent_limit: limit } = await act(run, { action: "review", comments });
  confirm({
    title: `Send ${count(comments.length, "comment")}?`,
    body: () => [h("p", effect), ...notes.map((note) => h("pre", note)), limitField(run, limit)],
    label: "Send",
    act: async () => {
      await act(run, { action: "review", comments, agreed: effect, limits: newLimits(run, limit) });
      noteSent(run);
      location.hash = inRun({});
    },
  });
}
