// The lines of one file's diff, with their numbers and comments.

import { h } from "flow/core/dom.js";
import { addComment, commentBox } from "flow/run/comments.js";
import { anchorOf, commentsOf } from "flow/run/unsent.js";

/** @typedef {{ kind: string, text: string, hasCr?: boolean, before?: number, after?: number }} Line */

/** @type {Record<string, string>} */
const KINDS = { "+": "added", "-": "removed", " ": "same", "@": "hunk", "\\": "remark" };
const BLOCK = 50;
/** These characters can make code look different from what it does. */
const DIRECTION_MARKS = /[\u202a-\u202e\u2066-\u2069]/g;

/** @param {string} hunks */
function parse(hunks) {
  let [before, after] = [0, 0];
  return hunks
    .replace(/\n$/, "")
    .split("\n")
    .map((raw) => {
      const kind = KINDS[raw[0]] ?? "same";
      if (kind === "hunk") [before, after] = (raw.match(/-(\d+)\S* \+(\d+)/) ?? []).slice(1).map(Number);
      if (kind === "hunk" || kind === "remark") return /** @type {Line} */ ({ kind, text: raw });
      const text = raw.slice(1).replace(/\r$/, "");
      return {
        kind,
        text,
        hasCr: raw.endsWith("\r"),
        before: kind === "added" ? undefined : before++,
        after: kind === "removed" ? undefined : after++,
      };
    });
}

/**
 * The browser only lays out the blocks that are in view.
 * @param {import("flow/core/dom.js").Shape[][]} rows
 */
function blocks(rows) {
  return Array.from({ length: Math.ceil(rows.length / BLOCK) }, (_, index) => {
    const own = rows.slice(index * BLOCK, (index + 1) * BLOCK);
    return h("div.block", { style: { "--lines": own.length } }, own);
  });
}

/** @param {string} text */
function visible(text) {
  return text.replace(DIRECTION_MARKS, (mark) => `‹U+${mark.charCodeAt(0).toString(16).toUpperCase()}›`);
}

/**
 * @param {Run} run
 * @param {string | null} step The step whose diff this is.
 * @param {ChangedFile} file
 * @param {string} hunks
 * @param {boolean} takesComments
 */
export function lines(run, step, file, hunks, takesComments) {
  const { path } = file;
  const comments = takesComments ? commentsOf(run).filter((comment) => comment.path === path) : [];
  const rows = () => {
    const unplaced = new Map(comments.map((comment) => [anchorOf(comment), comment]));
    const parsed = parse(hunks);
    // Where lines end in different ways, that may be all that tells two of them apart.
    const marksCr = parsed.some(({ hasCr }) => hasCr === false);
    const placed = parsed.map((line, index) => {
      const { kind, before, after, text } = line;
      const number = after ?? before;
      if (number === undefined)
        return [h("div.line", { class: kind }, h("span.number"), h("span.text", visible(text)))];

      const version = kind === "removed" ? file.former_version : file.version;
      const blank = { path, line: number, is_removed: kind === "removed", version, quote: text, text: "", step };
      const comment = unplaced.size ? unplaced.get(anchorOf(blank)) : undefined;
      if (comment) unplaced.delete(anchorOf(comment));
      const numbers = { "data-before": before, "data-after": after };
      // Tab stops at a file's first line, and the arrows go on from there.
      const action = { "data-row": true, tabindex: index === 1 ? 0 : -1, "aria-label": `Comment on line ${number}` };
      const gutter = takesComments
        ? h("button.number", { type: "button", ...numbers, ...action, onclick: () => addComment(run, blank) })
        : h("span.number", numbers);
      const shown = h("span.text", { class: marksCr && line.hasCr && "cr" }, visible(text));
      const row = h("div.line", { key: `${before} ${after}`, class: kind }, gutter, shown);
      return comment ? [row, commentBox(run, comment, false)] : [row];
    });
    return [[...unplaced.values()].map((comment) => commentBox(run, comment, true)), blocks(placed)];
  };
  return h("div.lines", { inputs: [hunks, file.version, takesComments, comments.map(boxState).join()] }, rows);
}

/**
 * Gives what a comment's box shows. The text of the box that is being typed in needs no drawing.
 * @param {LineComment} comment
 */
function boxState(comment) {
  const anchor = anchorOf(comment);
  const isTypedIn = document.activeElement?.closest(".comment")?.getAttribute("data-anchor") === anchor;
  return JSON.stringify([anchor, comment.sent, !isTypedIn && comment.text]);
}
