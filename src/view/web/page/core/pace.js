// Keeps a page that is left open from using more than a small share of a core, however fast events come.

const SHARE = 0.05;
/** So many milliseconds of work may be done at once, after a quiet time or once a person has done something. */
const BURST = 2000;
const SHORTEST_REST = 25;
const LONGEST_REST = 3000;

let credit = BURST;
let countedAt = performance.now();
/** @type {Set<(value?: unknown) => void>} */
const resting = new Set();

/** @param {number} milliseconds Of work, in the page or in the server. */
export function spend(milliseconds) {
  const now = performance.now();
  credit = Math.min(BURST, credit + (now - countedAt) * SHARE) - milliseconds;
  credit = Math.max(credit, -LONGEST_REST * SHARE);
  countedAt = now;
}

/** Waits until the work that has been done is paid for. */
export async function rest() {
  await new Promise((resolve) => setTimeout(resolve, SHORTEST_REST));
  spend(0);
  if (credit >= 0) return;
  await new Promise((resolve) => {
    resting.add(resolve);
    setTimeout(() => resting.delete(resolve) && resolve(null), -credit / SHARE);
  });
}

/** A person who acts must see what comes of it at once. */
export function hurry() {
  credit = BURST;
  for (const wake of resting) wake();
  resting.clear();
}
