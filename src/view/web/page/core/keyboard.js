// The keys that work on every page. All else is reached with Tab.

/** @param {KeyboardEvent} event */
export function hearKey(event) {
  const { target, key } = event;
  if (!(target instanceof HTMLElement) || event.altKey) return;
  if (key === "Enter" && (event.ctrlKey || event.metaKey)) target.closest("form")?.requestSubmit();
  if (event.ctrlKey || event.metaKey || target.matches("input, textarea, select")) return;

  const next = key === "/" ? document.querySelector("[type=search]") : neighbour(target, key);
  if (!(next instanceof HTMLElement)) return;
  event.preventDefault();
  next.focus();
}

/**
 * Finds the row of a list that an arrow key leads to.
 * @param {HTMLElement} row
 * @param {string} key
 */
function neighbour(row, key) {
  const offset = { ArrowDown: 1, j: 1, ArrowUp: -1, k: -1 }[key];
  if (!offset || !row.matches("[data-row]")) return null;
  const rows = [...(row.closest("[data-rows]")?.querySelectorAll("[data-row]") ?? [])];
  return rows[rows.indexOf(row) + offset];
}
