// A row for each step: its place in the graph on the left, and its attempts in time on the right.

const ROW = 32;
const LANE = 9;
const INDENT = 22;
const MAX_LANES = 12;
/** @type {Record<string, string>} */
const SIGNS = { running: "›", waiting: "?", done: "✓", failed: "✕", skipped: "–" };

/**
 * Each step after its needs and before its children.
 * @param {Step[]} steps
 */
function inOrder(steps) {
  const byId = new Map(steps.map((step) => [step.id, step]));
  const children = Map.groupBy(steps, (step) => step.parent);
  /** @type {Set<Step>} */
  const ordered = new Set();
  /** @param {Step | undefined} step */
  const visit = (step) => {
    if (!step || ordered.has(step)) return;
    for (const need of step.needs) visit(byId.get(need));
    ordered.add(step);
    children.get(step.id)?.forEach(visit);
  };
  children.get(null)?.forEach(visit);
  return [...ordered];
}

/**
 * Leaves out each need that another need implies.
 * @param {number[][]} needs For each row, the rows that it needs.
 */
function directEdges(needs) {
  /** @type {bigint[]} For each row, a bit for each row upstream of it. */
  const upstream = [];
  return needs.flatMap((own, to) => {
    const implied = own.reduce((all, from) => all | (upstream[from] ?? 0n), 0n);
    upstream[to] = own.reduce((all, from) => all | (1n << BigInt(from)), implied);
    return own.filter((from) => !((implied >> BigInt(from)) & 1n)).map((from) => ({ from, to }));
  });
}

/**
 * The edges that cannot run straight down, bundled into lanes beside the steps.
 * @param {{ from: number, to: number }[]} edges
 */
function lanes(edges) {
  const bySource = [...Map.groupBy(edges, (edge) => edge.from).values()];
  const bundles = [...Map.groupBy(bySource, (own) => own.map((edge) => edge.to).join()).values()].map((own) =>
    own.flat(),
  );
  /** @type {number[]} */
  const freeFrom = [];
  return bundles
    .sort((ours, theirs) => ours[0].from - theirs[0].from)
    .flatMap((bundle) => {
      const free = freeFrom.findIndex((row) => row <= bundle[0].from);
      const lane = free < 0 ? freeFrom.length : free;
      freeFrom[lane] = Math.max(...bundle.map((edge) => edge.to));
      return bundle.map((edge) => ({ ...edge, lane: (lane % MAX_LANES) + 1 }));
    });
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {(Node | string)[]} children
 */
function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.append(...children);
  return made;
}

/**
 * @param {Step[]} steps
 * @param {string | undefined} chosen
 */
function graph(steps, chosen) {
  const rows = new Map(steps.map((step, row) => [step.id, row]));
  const edges = directEdges(steps.map((step) => step.needs.flatMap((need) => rows.get(need) ?? [])));
  /** @param {{ from: number, to: number }} edge */
  const isStraight = ({ from, to }) => steps.slice(from + 1, to).every((step) => step.depth > steps[to].depth);
  const bent = lanes(edges.filter((edge) => !isStraight(edge)));
  const left = 22 + LANE * bent.reduce((most, edge) => Math.max(most, edge.lane), 0);
  /** @param {number} row */
  const x = (row) => left + INDENT * steps[row].depth;
  /** @param {number} row */
  const y = (row) => ROW * (row + 0.5);

  const branches = steps.flatMap((step, to) =>
    step.parent === null ? [] : [{ from: rows.get(step.parent) ?? to, to }],
  );
  const paths = [
    ...[...branches, ...edges.filter(isStraight)].map((edge) => {
      const isBranch = x(edge.to) > x(edge.from);
      return {
        ...edge,
        d: `M${x(edge.from)} ${y(edge.from)}V${y(edge.to) - 8}${isBranch ? `q0 8 8 8H${x(edge.to)}` : ""}`,
      };
    }),
    ...bent.map((edge) => {
      const turn = left - LANE * edge.lane;
      return {
        ...edge,
        d: `M${x(edge.from)} ${y(edge.from)}H${turn}q-7 0 -7 7V${y(edge.to) - 7}q0 7 7 7H${x(edge.to)}`,
      };
    }),
  ].map(({ from, to, d }) => ({ d, class: steps[from].id === chosen || steps[to].id === chosen ? "near" : "" }));

  const picture = shape("svg", { width: left + INDENT * 9, height: ROW * steps.length, "aria-hidden": "true" });
  for (const path of paths.sort((ours, theirs) => ours.class.length - theirs.class.length))
    picture.append(shape("path", path));
  steps.forEach((step, row) => {
    const sign = shape("text", { x: x(row), y: y(row) + 4 }, SIGNS[step.status] ?? "");
    picture.append(shape("g", { class: step.status }, shape("circle", { cx: x(row), cy: y(row), r: 7.5 }), sign));
  });
  return { picture, x };
}

/**
 * Gives a moment's place on the timeline, in percent. Time in which no attempt ran takes no room.
 * @param {Step[]} steps
 */
function timeline(steps) {
  const moments = steps.flatMap((step) =>
    step.attempts.flatMap((attempt) => [
      [attempt.start, 1],
      [attempt.end, -1],
    ]),
  );
  /** @type {Map<number, number>} */
  const workedBy = new Map();
  let [worked, live, last] = [0, 0, 0];
  for (const [moment, change] of moments.sort((ours, theirs) => ours[0] - theirs[0])) {
    worked += live > 0 ? moment - last : 0;
    [live, last] = [live + change, moment];
    workedBy.set(moment, worked);
  }
  return (/** @type {number} */ moment) => (99 * (workedBy.get(moment) ?? 0)) / (worked || 1);
}

/**
 * @param {Run} run
 * @param {string | undefined} chosen
 */
function stepRows(run, chosen) {
  const steps = inOrder(run.steps);
  const { picture, x } = graph(steps, chosen);
  const percent = timeline(steps);
  const headings = ["Step", "Who", "Attempts", "Time", "Cost"].map((heading) => element("span", "", heading));
  const list = element("div", "steps", element("div", "row heading", ...headings));
  steps.forEach((step, row) => {
    const name = element(
      "span",
      "",
      element("b", "", step.name),
      step.status !== "skipped" && element("span", "faint", step.note),
    );
    name.style.paddingLeft = `${x(row) + 16}px`;
    const bars = step.attempts.map((attempt, index) => {
      const bar = Object.assign(element("i", attempt.outcome), { title: `Attempt ${index + 1}: ${attempt.outcome}` });
      Object.assign(bar.style, {
        left: `${percent(attempt.start)}%`,
        width: `${percent(attempt.end) - percent(attempt.start)}%`,
      });
      return bar;
    });
    const [who, time, cost] = [step.who, step.time, step.cost].map((text) => element("span", "faint", text));
    const cells = [name, who, element("span", "track", ...bars), time, cost];
    const made = link({ run: run.id, step: step.id }, `row ${step.status}`, step.id === chosen, ...cells);
    made.ariaLabel = `${step.id}, ${step.status}${step.needs.length ? `, after ${step.needs.join(", ")}` : ""}`;
    list.append(made);
  });
  list.append(picture);
  list.addEventListener("keydown", (event) => {
    const row = document.activeElement;
    const next = { ArrowDown: row?.nextElementSibling, ArrowUp: row?.previousElementSibling }[event.key];
    if (!(next instanceof HTMLAnchorElement)) return;
    event.preventDefault();
    next.focus();
  });
  return list;
}
