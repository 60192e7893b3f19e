// The files that a run, a step or an attempt has changed.

import { about, isOnline } from "flow/core/api.js";
import { h } from "flow/core/dom.js";
import { keepsScroll, keyIn, recall, remember } from "flow/core/memory.js";
import { version } from "flow/core/news.js";
import { inRun, place } from "flow/core/place.js";
import { beat, redraw } from "flow/core/redraw.js";
import { use } from "flow/core/store.js";
import { button, message, nothing, problem, tabs } from "flow/parts.js";
import { commentBox } from "flow/run/comments.js";
import { lines } from "flow/run/lines.js";
import { commentsOf } from "flow/run/unsent.js";
import { count } from "flow/words.js";

/** Files that would take the page beyond so many changed lines begin folded. */
const MAX_UNFOLDED = 10_000;
/** How often the diff of a writer at work is fetched again. */
const PEEK_MILLISECONDS = 2000;

let shownVersion = "";

/** @param {Run} run */
export function changesTab(run) {
  const writers = run.steps.filter(
    (step) => step.owns && !["done", "skipped"].includes(step.status) && step.attempts.length,
  );
  const links = writers
    .slice(0, 5)
    .map(({ id }) => h("a.link", { key: id, href: inRun({ step: id, part: "Diff" }) }, id));
  return changes(run, {}, false, links.length > 0 && h("span.unlanded", "See the work so far of ", links));
}

/**
 * @param {Run} run
 * @param {Step} step
 * @param {number} attempt
 * @param {(changes: Query) => string} near
 */
export function stepChanges(run, step, attempt, near) {
  // A group's own attempts only check what the steps inside it have changed.
  const hasSeveral = step.attempts.length > 1 && !["playbook", "fan_out"].includes(step.kind);
  const isWhole = !hasSeveral || place().whole !== "no";
  const links = [
    { name: "All attempts", href: near({ whole: null }), isCurrent: isWhole },
    { name: `Attempt ${attempt} alone`, href: near({ whole: "no" }), isCurrent: !isWhole },
  ];
  const isAtWork = step.status === "running" && step.owns !== null;
  const query = { step: step.id, attempt: isWhole ? null : attempt };
  return changes(run, query, isAtWork, hasSeveral && tabs("Whose changes", links));
}

/**
 * @param {Run} run
 * @param {{ step?: string, attempt?: number | null }} whose
 * @param {boolean} isAtWork
 * @param {import("flow/core/dom.js").Child} extra
 * @param {boolean} takesComments
 */
export function changes(run, whose, isAtWork, extra, takesComments = true) {
  const peek = isAtWork && isOnline() ? beat(PEEK_MILLISECONDS) : 0;
  if (!isInUse()) shownVersion = `${version("nothing")} ${run.revision} ${peek}`;
  const query = { ...about(run), ...whose };
  const { data, error } = use("changes", query, shownVersion);
  if (!data) return [h("div.review", problem(error))];

  const { files } = data;
  const foldKey = keyIn(run, whose.step, whose.attempt, "folded");
  /** @type {[string, boolean][]} */
  const remembered = recall(foldKey, []);
  const folds = new Map([...usualFolds(files), ...remembered]);
  /**
   * @param {ChangedFile[]} some
   * @param {boolean} isFolded
   */
  const fold = (some, isFolded) => {
    const changed = some.map(({ path }) => /** @type {[string, boolean]} */ ([path, isFolded]));
    remember(foldKey, [...new Map([...remembered, ...changed])]);
    redraw();
  };
  // Comments on files outside this diff will be sent too, so they must be shown.
  const isElsewhere = (/** @type {LineComment} */ { path }) =>
    !files.some((file) => file.path === path && file.hunks !== "");
  const elsewhere = takesComments && isOnline() ? commentsOf(run).filter(isElsewhere) : [];
  const areFolded = files.every(({ path }) => folds.get(path));

  /** @param {ChangedFile} file */
  const section = (file) => {
    const isFolded = folds.get(file.path) ?? false;
    const name = file.former_path ? `${file.former_path} → ${file.path}` : file.path;
    return h(
      "section.file",
      { key: file.path },
      h(
        "button.name",
        {
          type: "button",
          "data-row": true,
          "aria-expanded": String(!isFolded),
          onclick: () => fold([file], !isFolded),
        },
        h("span.path", name),
        file.status !== "changed" && h("span.faint", file.status),
        file.changed_tests && h("span.edited", "earlier tests changed"),
        totals([file]),
      ),
      file.changed_tests?.map(changedTest),
      !isFolded && fileBody(run, query, file, takesComments),
    );
  };
  /**
   * @param {ChangedFile} file
   * @param {number} index
   */
  const entry = (file, index) => {
    const onclick = () => {
      const name = /** @type {HTMLElement} */ (document.querySelectorAll(".file > .name")[index]);
      fold([file], false);
      name.parentElement?.scrollIntoView();
      name.focus({ preventScroll: true });
    };
    return h(
      "button",
      { type: "button", key: file.path, class: file.changed_tests && "edited", "data-row": true, onclick },
      h("span.path", file.path),
      totals([file]),
    );
  };
  return [
    h(
      "div.toolbar.summary",
      h("b", `${count(files.length, "file")} changed${data.is_unfinished ? " so far" : ""}`),
      totals(files),
      extra,
      files.length > 1 && button(areFolded ? "Unfold all" : "Fold all", () => fold(files, !areFolded)),
    ),
    h(
      "div.review",
      !whose.step &&
        files.length > 1 &&
        h("nav.scroll.index", { "aria-label": "Files", "data-rows": true }, files.map(entry)),
      h(
        "div.scroll.files",
        { "data-rows": true, ...keepsScroll(keyIn(run, whose.step, whose.attempt, "files")) },
        elsewhere.map((comment) => commentBox(run, comment, true)),
        files.length ? files.map(section) : nothing("No file has changed."),
      ),
    ),
  ];
}

/** @param {{ test: string, reason: string | null }} changed */
function changedTest({ test, reason }) {
  return h("p.changed-test", h("code", test), reason ? [" The agent says: ", h("q", reason)] : " No reason was given.");
}

/** A diff is held still while a person writes a comment in it, or selects from it. */
function isInUse() {
  const selection = getSelection();
  const isSelected = selection?.isCollapsed === false && selection.anchorNode?.parentElement?.closest(".files");
  return Boolean(isSelected || document.activeElement?.closest(".comment"));
}

/**
 * @param {ChangedFile[]} files
 * @returns {[string, boolean][]}
 */
function usualFolds(files) {
  let room = MAX_UNFOLDED;
  return files.map(({ path, added, removed, hunks }) => {
    const fits = hunks !== null && added + removed <= room;
    room -= fits ? added + removed : 0;
    return [path, !fits];
  });
}

/** @param {ChangedFile[]} files */
function totals(files) {
  const sum = (/** @type {"added" | "removed"} */ kind) => files.reduce((all, file) => all + file[kind], 0);
  return h(
    "span.totals",
    sum("added") > 0 && h("ins", `+${sum("added")}`),
    sum("removed") > 0 && h("del", `−${sum("removed")}`),
  );
}

/**
 * @param {Run} run
 * @param {Query & { step?: string }} query
 * @param {ChangedFile} file
 * @param {boolean} takesComments
 */
function fileBody(run, query, file, takesComments) {
  const whole = file.hunks === null ? use("changes", { ...query, file: file.path }, shownVersion) : null;
  const hunks = file.hunks ?? whole?.data?.files[0]?.hunks;
  return [
    file.note && nothing(file.note),
    whole?.error && nothing(message("It is too long to be shown here. `flow diff` has it.")),
    hunks && lines(run, query.step ?? null, file, hunks, takesComments && isOnline() && run.offers.review),
  ];
}
