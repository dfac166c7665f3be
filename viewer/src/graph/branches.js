// The boxes of a flame graph. Only those that are wide enough to see are ever worked out.

import { shapeOf } from './profile.js';

/** @import { Recording } from '../data.js' */
/** @import { Sums } from './profile.js' */
/**
 * @typedef {object} Branch
 * @property {number} node One of the nodes that it stands for.
 * @property {number} weight
 * @property {number} events
 * @property {(least: number) => Branch[]} children Those that weigh at least that.
 */

/** Callers above what they call. @param {Recording} recording @param {Sums} sums */
export function fromCallers(recording, { total }) {
  const { firstChild, nextSibling } = shapeOf(recording);
  /** @param {number} node @returns {Branch} */
  const branch = (node) => ({
    node,
    weight: total.weight[node],
    events: total.events[node],
    children(least) {
      const found = [];
      for (let child = firstChild[node]; child; child = nextSibling[child]) {
        if (total.weight[child] && total.weight[child] >= least) found.push(branch(child));
      }
      return found;
    },
  });
  return branch(0);
}

/** The functions that did the work, above their callers. @param {Recording} recording @param {Sums} sums @returns {Branch} */
export function fromLeaves(recording, { self, total }) {
  const { parent, text, kind } = recording.table.nodes.at;
  /** A function and a container of one name stay apart. @param {number} node */
  const keyOf = (node) => 2 * text[node] + Number(!parent[node] && kind[node] > 0);
  const weights = new Float64Array(2 * recording.texts.length);

  /**
   * Groups stacks by the function that each has reached on its way to the root.
   * @param {number[]} stacks Pairs of a stack's innermost node and the node reached.
   * @param {number} least
   */
  function group(stacks, least) {
    /** @type {Map<number, Branch & {stacks: number[]}>} */
    const groups = new Map();
    for (let i = 0; i < stacks.length; i += 2) weights[keyOf(stacks[i + 1])] += self.weight[stacks[i]];
    for (let i = 0; i < stacks.length; i += 2) {
      const leaf = stacks[i], node = stacks[i + 1], key = keyOf(node);
      if (weights[key] < least) continue;
      let branch = groups.get(key);
      if (!branch) groups.set(key, (branch = newGroup(node, weights[key])));
      branch.events += self.events[leaf];
      if (parent[node]) branch.stacks.push(leaf, parent[node]);
    }
    for (let i = 1; i < stacks.length; i += 2) weights[keyOf(stacks[i])] = 0;
    return [...groups.values()];
  }

  /** @param {number} node @param {number} weight @returns {Branch & {stacks: number[]}} */
  function newGroup(node, weight) {
    /** @type {number[]} */
    const stacks = [];
    return { node, weight, events: 0, stacks, children: (least) => group(stacks, least) };
  }

  const root = newGroup(0, total.weight[0]);
  for (let node = 1; node < self.weight.length; node++) {
    if (self.weight[node]) root.stacks.push(node, node);
  }
  return root;
}

/** @typedef {{branch: Branch, name: string, x: number, width: number, depth: number, above: Box | null}} Box */

/**
 * Places the boxes, the widest first in each row. Those that lead to `zoom` fill the width.
 * @param {Recording} recording @param {Branch} root @param {string[]} zoom
 * @param {number} width @param {number} maxDepth Below the zoomed box.
 */
export function layOut(recording, root, zoom, width, maxDepth) {
  /** @param {Branch} branch */
  const nameOf = (branch) => recording.texts[recording.table.nodes.at.text[branch.node]];
  /** @type {Box[]} */
  const boxes = [];
  /** @type {Box | null} */
  let zoomed = null;
  let top = root;
  for (const name of zoom) {
    const branch = top.children(0).find((child) => nameOf(child) === name);
    if (!branch) break;
    zoomed = { branch, name, x: 0, width, depth: boxes.length, above: zoomed };
    boxes.push(zoomed);
    top = branch;
  }

  const [scale, zoomDepth] = [width / top.weight, boxes.length];
  /** @param {Branch} branch @param {Box | null} above */
  function place(branch, above) {
    const depth = above ? above.depth + 1 : 0;
    let x = above?.x ?? 0;
    if (depth >= zoomDepth + maxDepth) return;
    for (const child of branch.children(1 / scale).sort((a, b) => b.weight - a.weight)) {
      const box = { branch: child, name: nameOf(child), x, width: child.weight * scale, depth, above };
      boxes.push(box);
      place(child, box);
      x += box.width;
    }
  }
  if (top.weight) place(top, zoomed);
  return { boxes, zoomDepth };
}
