// Places attempts in time. Time in which none ran takes no room.

const LEAP = 1.5;

/**
 * Gives the working time up to each attempt's start and end, and the whole of it.
 * @param {Step[]} steps
 * @param {number} now
 * @param {boolean} isGrowing The whole then grows by leaps, since each change of it moves every bar.
 */
export function timeline(steps, now, isGrowing) {
  const attempts = steps.flatMap((step) => step.attempts);
  const moments = attempts.flatMap((attempt) => [
    [attempt.start, 1],
    [endOf(attempt, now), -1],
  ]);
  /** @type {Map<number, number>} */
  const workedBy = new Map();
  let [worked, live, last] = [0, 0, 0];
  for (const [moment, change] of moments.sort((ours, theirs) => ours[0] - theirs[0])) {
    worked += live > 0 ? moment - last : 0;
    [live, last] = [live + change, moment];
    workedBy.set(moment, worked);
  }
  const whole = Math.max(1, worked);
  return { workedBy, whole: isGrowing ? LEAP ** Math.ceil(Math.log(whole) / Math.log(LEAP)) : whole };
}

/**
 * @param {Step["attempts"][0]} attempt
 * @param {number} now
 */
export function endOf(attempt, now) {
  return attempt.outcome === "running" ? now : attempt.end;
}
