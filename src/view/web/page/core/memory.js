// What a person has typed, folded and scrolled to. It lasts as long as the tab, through any reload.

/** @type {Map<string, any>} */
const values = new Map();

/**
 * @template Value
 * @param {string} key
 * @param {Value} otherwise
 * @returns {Value}
 */
export function recall(key, otherwise) {
  if (!values.has(key)) values.set(key, JSON.parse(inStorage(() => sessionStorage.getItem(key)) ?? "null"));
  return values.get(key) ?? otherwise;
}

/**
 * @param {string} key
 * @param {unknown} value Null forgets it.
 */
export function remember(key, value) {
  values.set(key, value);
  inStorage(() =>
    value === null ? sessionStorage.removeItem(key) : sessionStorage.setItem(key, JSON.stringify(value)),
  );
}

/**
 * Storage may be full, or forbidden to a report in a frame. Values then last only until a reload.
 * @template Result
 * @param {() => Result} act
 */
function inStorage(act) {
  try {
    return act();
  } catch {
    return null;
  }
}

/**
 * The props of an element that comes back scrolled as it was left.
 * @param {string} key
 */
export function keepsScroll(key) {
  return {
    key,
    onscroll: (/** @type {{ target: Element }} */ { target }) => remember(`scroll ${key}`, target.scrollTop),
    placed: (/** @type {Element} */ node) => node.scrollTo(0, recall(`scroll ${key}`, 0)),
  };
}

/**
 * Makes the key for remembering something that belongs to one run.
 * @param {Listed} run
 * @param {(string | number | null | undefined)[]} parts
 */
export function keyIn(run, ...parts) {
  return JSON.stringify([run.project, run.id, run.began, ...parts]);
}
