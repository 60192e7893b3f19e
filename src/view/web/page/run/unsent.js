// The comments that no agent has read. The server keeps them, and this tab holds only what is on its way there.

import { about, isOnline, post } from "flow/core/api.js";
import { keyIn, recall, remember } from "flow/core/memory.js";
import { version } from "flow/core/news.js";
import { redraw } from "flow/core/redraw.js";
import { use } from "flow/core/store.js";
import { complain } from "flow/run/actions.js";

/** @typedef {{ comment: LineComment, isRemoved: boolean, state: "typed" | "saved" | "refused" }} Edit */

/** @type {Promise<void> | null} */
let saving = null;
let saveCount = 0;

/**
 * Gives a key for the line that a comment is on.
 * @param {LineComment} comment
 */
export function anchorOf({ path, line, is_removed, quote }) {
  return JSON.stringify([path, line, is_removed, quote]);
}

/**
 * @param {Run} run
 * @returns {Record<string, Edit>}
 */
function editsOf(run) {
  return recall(keyIn(run, "comment edits"), {});
}

/**
 * @param {Run} run
 * @param {Record<string, Edit>} edits
 */
function keep(run, edits) {
  remember(keyIn(run, "comment edits"), edits);
}

/** @param {Run} run */
export function commentsOf(run) {
  if (!isOnline()) return [];
  const wanted = `${version(`run ${run.id}`)} ${saveCount}`;
  const known = use("comments", about(run), wanted);
  // A box with no text yet only exists in this tab.
  const isKnown = (/** @type {Edit} */ { comment, isRemoved, state }) =>
    state === "saved" && known.version?.endsWith(` ${saveCount}`) && (isRemoved || comment.text.trim() !== "");
  const edits = Object.entries(editsOf(run)).filter(([, edit]) => !isKnown(edit));
  if (edits.length < Object.keys(editsOf(run)).length) keep(run, Object.fromEntries(edits));
  if (edits.some(([, { state }]) => state === "typed")) save(run);

  const comments = new Map(known.data?.map((comment) => [anchorOf(comment), comment]));
  for (const [anchor, { comment, isRemoved }] of edits) {
    if (isRemoved) comments.delete(anchor);
    else comments.set(anchor, comment);
  }
  return [...comments.values()];
}

/**
 * Gives the comments that would be sent now. One that a working agent may still read is left out.
 * @param {Run} run
 */
export function unsentComments(run) {
  return run.offers.review ? commentsOf(run).filter(({ text, sent }) => text.trim() && !sent?.may_be_read) : [];
}

/**
 * @param {Run} run
 * @param {LineComment} comment
 * @param {string | null} text Null removes the comment.
 */
export function setComment(run, { sent: _, ...comment }, text) {
  /** @type {Edit} */
  const edit = { comment: { ...comment, text: text ?? "" }, isRemoved: text === null, state: "typed" };
  keep(run, { ...editsOf(run), [anchorOf(comment)]: edit });
  save(run);
  redraw();
}

/**
 * Returns once the server has all that has been typed. One request goes at a time, so that none overtakes another.
 * @param {Run} run
 */
export function save(run) {
  saving ??= saveEach(run).finally(() => {
    saving = null;
    redraw();
  });
  return saving;
}

/** @param {Run} run */
async function saveEach(run) {
  const next = () => Object.values(editsOf(run)).find(({ state }) => state === "typed");
  for (let edit = next(); edit; edit = next()) {
    try {
      await post("act", about(run), { action: "save_comment", comment: edit.comment });
      edit.state = "saved";
      saveCount++;
    } catch (error) {
      // With the server gone, the comment is saved once it is back.
      if (!isOnline()) return;
      edit.state = "refused";
      complain(run, /** @type {Error} */ (error));
    }
    keep(run, editsOf(run));
  }
}

/**
 * Forgets this tab's own copies of comments that have been sent.
 * @param {Run} run
 */
export function noteSent(run) {
  keep(run, {});
}
