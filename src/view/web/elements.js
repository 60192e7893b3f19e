// Builds the page's parts. Text only ever becomes text nodes, except in `prose`.

/** @typedef {Node | string | null | false} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {Child[]} children
 */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children.filter((child) => child !== null && child !== false));
  return made;
}

/** @param {string} html Markdown that flow has rendered, with all of its own HTML escaped. */
function prose(html) {
  return Object.assign(element("div", "prose padded"), { innerHTML: html });
}

/** @param {string} text */
function nothing(text) {
  return element("div", "padded faint", text);
}

/** @param {string} status */
function pill(status) {
  return element("span", `pill ${status}`, status);
}

/** What is being looked at. It lives in the address, so that links and the back button work. */
function place() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

/**
 * @param {Record<string, string>} target
 * @param {string} className
 * @param {boolean} isCurrent
 * @param {Child[]} children
 */
function link(target, className, isCurrent, ...children) {
  const made = element("a", className, ...children);
  made.href = `#${new URLSearchParams(target)}`;
  made.ariaCurrent = isCurrent ? "true" : null;
  return made;
}

/**
 * @param {string[]} headings
 * @param {Child[][]} rows
 */
function table(headings, rows) {
  const head = element("tr", "", ...headings.map((heading) => element("th", "", heading)));
  const made = element("table", "", head);
  for (const cells of rows) made.append(element("tr", "", ...cells.map((cell) => element("td", "", cell))));
  return made;
}

/** @param {string} patch */
function diff(patch) {
  if (!patch) return nothing("No file has changed.");
  /** @type {Record<string, string>} */
  const kinds = { "+": "added", "-": "removed", "@": "hunk" };
  const made = element("pre", "diff");
  let isHeader = false;
  for (const line of patch.replace(/\n$/, "").split("\n")) {
    isHeader = line.startsWith("diff --git ") || (isHeader && !line.startsWith("@@"));
    if (!isHeader) made.append(element("div", kinds[line[0]] ?? "", line));
    else if (line.startsWith("diff --git ")) made.append(element("div", "file", line.replace(/^.* "?b\/|"$/g, "")));
    else if (/^(new|deleted|old|rename|GIT|Binary)/.test(line)) made.append(element("div", "faint", line));
  }
  return made;
}

/** @type {Map<string, string>} */
const drawn = new Map();

/**
 * Rebuilds a part of the page if `inputs` have changed, and keeps the focus and the scroll position.
 * @param {string} id
 * @param {unknown} inputs
 * @param {() => Child[]} build
 */
function draw(id, inputs, build) {
  const part = document.getElementById(id);
  const key = JSON.stringify(inputs);
  if (!part || drawn.get(id) === key) return;
  drawn.set(id, key);
  const controls = () => [...part.querySelectorAll("a, button")].filter((control) => control instanceof HTMLElement);
  const focused = controls().findIndex((control) => control.matches(":focus"));
  const before = part.querySelector(".scroll");
  const top = before?.scrollTop ?? 0;
  const wasAtEnd = !before?.matches(".log") || top + before.clientHeight >= before.scrollHeight - 4;
  part.replaceChildren(...build().filter((child) => child !== null && child !== false));
  controls()[focused]?.focus({ preventScroll: true });
  const after = part.querySelector(".scroll");
  if (after) after.scrollTop = after.matches(".log") && wasAtEnd ? after.scrollHeight : top;
}
