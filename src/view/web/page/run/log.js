// A log that grows at its end, and otherwise stays where the person has scrolled it.

import { about, isOnline, look } from "flow/core/api.js";
import { h } from "flow/core/dom.js";
import { keyIn, recall, remember } from "flow/core/memory.js";
import { version } from "flow/core/news.js";
import { redraw } from "flow/core/redraw.js";
import { button, problem } from "flow/parts.js";
import { stayAt } from "flow/run/spot.js";

/** @import { Spot } from "flow/run/spot.js" */
/** @typedef {{ start: number, end: number, top: number }} Bookmark */

/** Beyond so many bytes, a log that is followed loses its start, and any other log stops growing. */
const MAX_HELD = 2 << 20;
const REST_MILLISECONDS = 40;

class Log {
  /** @type {LogPiece[]} */
  pieces = [];
  error = "";
  isBusy = false;
  loaded = "";
  /** How far the log was scrolled when last seen. */
  top = 0;
  /** @type {number | null} While an earlier piece is put in, the distance from the view's top to the end. */
  fromBottom = null;

  /**
   * @param {string} key
   * @param {Query} query
   */
  constructor(key, query) {
    this.key = key;
    this.query = query;
    /** @type {Bookmark | null} Where to scroll to, once that part of the log has loaded. */
    this.bookmark = recall(key, null);
    this.isAtEnd = this.bookmark === null;
  }

  get held() {
    return (this.pieces.at(-1)?.end ?? 0) - (this.pieces[0]?.start ?? 0);
  }

  /** @param {string} wanted */
  async catchUp(wanted) {
    const last = this.pieces.at(-1);
    const isBehind = this.loaded !== wanted || (last?.has_more && !this.error);
    const hasRoom = this.isAtEnd || this.bookmark || this.held < MAX_HELD;
    if (this.isBusy || !isBehind || !hasRoom || (last && !isOnline())) return;
    this.loaded = wanted;
    const isFarBehind = last && this.isAtEnd && last.size - last.end > MAX_HELD;
    await this.load({ from: isFarBehind ? null : (last?.end ?? this.bookmark?.start) }, (piece) => this.append(piece));
  }

  /** @param {LogPiece} piece */
  append(piece) {
    // A piece that does not follow the last means that the log was skipped ahead or rewritten.
    if (piece.start !== this.pieces.at(-1)?.end) this.pieces = [];
    if (this.pieces.at(-1)?.text === "") this.pieces.pop();
    this.pieces.push(piece);
    while (this.isAtEnd && this.held > MAX_HELD && getSelection()?.isCollapsed) this.pieces.shift();
  }

  /** @param {Element} view */
  loadEarlier(view) {
    if (this.isBusy) return setTimeout(() => this.loadEarlier(view), REST_MILLISECONDS);
    this.load({ until: this.pieces[0].start }, (piece) => {
      this.fromBottom = view.scrollHeight - view.scrollTop;
      this.pieces.unshift(piece);
    });
  }

  /**
   * @param {Query} range
   * @param {(piece: LogPiece) => void} take
   */
  async load(range, take) {
    this.isBusy = true;
    try {
      take(await look("log", { ...this.query, ...range }));
      this.error = "";
    } catch (error) {
      this.error = /** @type {Error} */ (error).message;
    }
    redraw();
    await new Promise((resolve) => setTimeout(resolve, REST_MILLISECONDS));
    this.isBusy = false;
    redraw();
  }

  /** @param {Element} view */
  keepPlace(view) {
    const last = this.pieces.at(-1);
    if (this.bookmark && last && (last.end >= this.bookmark.end || !last.has_more)) {
      view.scrollTop = this.bookmark.top;
      this.bookmark = null;
    } else if (this.fromBottom !== null) {
      view.scrollTop = view.scrollHeight - this.fromBottom;
      this.fromBottom = null;
    } else if (this.isAtEnd && getSelection()?.isCollapsed !== false) {
      view.scrollTop = view.scrollHeight;
    }
    this.top = view.scrollTop;
  }

  /**
   * A scroll event comes late, when the log may have grown. So the end is only left by scrolling up.
   * @param {Element} view
   */
  noteScroll(view) {
    if (this.bookmark || view.scrollTop === this.top) return;
    const isAtBottom = view.scrollTop + view.clientHeight >= view.scrollHeight - 4;
    this.isAtEnd = isAtBottom || (this.isAtEnd && view.scrollTop > this.top);
    this.top = view.scrollTop;
    const bookmark = { start: this.pieces[0]?.start, end: this.pieces.at(-1)?.end, top: view.scrollTop };
    remember(this.key, this.isAtEnd ? null : bookmark);
  }
}

/** @type {{ log: Log, view: Element | null, isHeld: boolean, drawings: number } | null} */
let open = null;
document.addEventListener("selectionchange", () => open?.isHeld && redraw());

/**
 * @param {Run} run
 * @param {Spot} spot
 */
export function logView(run, spot) {
  const { step, attempt, log: name } = spot;
  const key = keyIn(run, step, attempt, name, "log");
  if (open?.log.key !== key || open.view?.isConnected === false) {
    open = { log: new Log(key, { ...about(run), step, attempt, log: name }), view: null, isHeld: false, drawings: 0 };
  }
  const shown = open;
  const { log } = shown;
  const onscroll = () => {
    if (shown.view) log.noteScroll(shown.view);
    if (!log.isAtEnd) stayAt(spot);
  };
  // The person may have scrolled since the last event.
  onscroll();
  log.catchUp(version(`logs ${run.id}`));
  // The next piece replaces the unfinished line, and with it any selection there.
  const rest = shown.view?.querySelector(".rest");
  const selection = getSelection();
  shown.isHeld = Boolean(rest?.textContent && selection?.isCollapsed === false && selection.containsNode(rest, true));
  if (!shown.isHeld) shown.drawings++;

  /** @param {Element} view */
  const drawn = (view) => {
    shown.view = view;
    log.keepPlace(view);
  };
  const earlier = isOnline()
    ? button("Show earlier lines", () => shown.view && log.loadEarlier(shown.view))
    : "The start of this log is in the run's folder.";
  return h(
    "div.scroll.log",
    { key, tabindex: 0, drawn, onscroll: () => redraw() },
    log.pieces[0]?.start > 0 && h("div.earlier", earlier),
    h(
      "pre",
      { inputs: [shown.drawings] },
      log.pieces.map(({ start, text }) => h("span", { key: start }, text)),
      h("span.rest", log.pieces.at(-1)?.rest),
    ),
    !log.pieces.length && problem(log.error),
  );
}
