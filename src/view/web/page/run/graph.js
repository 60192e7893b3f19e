// The lines between the steps' rows.

import { h } from "flow/core/dom.js";

/** These are in pixels. The style sheet has the same height of a row. */
const ROW = 34;
const LANE = 9;
export const INDENT = 22;
const MAX_LANES = 12;

/** @typedef {Pick<Step, "id" | "parent" | "depth" | "needs">} Row */

/**
 * Sorts the steps so that each comes after its needs and before its children.
 * @param {Step[]} steps
 */
export function inOrder(steps) {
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
 * Bundles the edges that cannot run straight down into lanes beside the steps.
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
 * Gives the picture, and the left margin of the top-level steps.
 * @param {Row[]} steps
 * @param {string | undefined} chosen
 */
export function graph(steps, chosen) {
  const rows = new Map(steps.map((step, row) => [step.id, row]));
  const edges = directEdges(steps.map((step) => step.needs.flatMap((need) => rows.get(need) ?? [])));
  /** @param {{ from: number, to: number }} edge */
  const isStraight = ({ from, to }) => {
    let row = from + 1;
    while (row < to && steps[row].depth > steps[to].depth) row++;
    return row >= to;
  };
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
  ];
  const { near = [], far = [] } = Object.groupBy(paths, ({ from, to }) =>
    steps[from].id === chosen || steps[to].id === chosen ? "near" : "far",
  );
  const outline = (/** @type {typeof paths} */ some) => some.map(({ d }) => d).join("");
  const size = { width: left + INDENT * 9, height: ROW * steps.length, "aria-hidden": "true" };
  return { picture: h("svg", size, h("path", { d: outline(far) }), h("path.near", { d: outline(near) })), left };
}
