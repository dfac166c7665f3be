// What a flame graph's boxes stand for. Only those that are wide enough to see are ever worked out.

/** @import { Sums } from './profile.js' */
/** @import { Tree } from './tree.js' */
/** @typedef {{size: number, weight: number, count: number}} Extent `size` is the room that it takes. */
/** @typedef {{wide: Branch[], narrow: Extent & {length: number}}} Children */
/**
 * @typedef {object} BranchParts
 * @property {number} node One of the nodes that it stands for.
 * @property {(least: number) => Children} children Those of at least that size, and the sum of the others.
 * @property {() => Int32Array} steps For each stack that it has, how far up that it lies: 1 is the innermost frame.
 */
/** @typedef {Extent & BranchParts} Branch */

/** Callers above what they call. @param {Tree} tree @param {Sums} sums @param {Float64Array} sizes */
export function fromCallers({ parent, firstChild, nextSibling }, { total: { weight, count } }, sizes) {
  /** @param {number} node @returns {Branch} */
  const branch = (node) => ({
    node,
    size: sizes[node],
    weight: weight[node],
    count: count[node],
    children(least) {
      const [wide, narrow] = [/** @type {Branch[]} */ ([]), { length: 0, size: 0, weight: 0, count: 0 }];
      for (let child = firstChild[node]; child; child = nextSibling[child]) {
        if (!sizes[child]) continue;
        if (sizes[child] >= least) {
          wide.push(branch(child));
          continue;
        }
        narrow.length++;
        narrow.size += sizes[child];
        narrow.weight += weight[child];
        narrow.count += count[child];
      }
      return { wide, narrow };
    },
    steps() {
      const steps = new Int32Array(parent.length);
      steps[node] = 1;
      for (let later = node + 1; later < steps.length; later++) steps[later] = steps[parent[later]] && steps[parent[later]] + 1;
      return steps;
    },
  });
  return branch(0);
}

/** The functions that did the work, above their callers. @param {Tree} tree @param {Sums} sums @returns {Branch} */
export function fromLeaves({ parent, text, names }, { self, total }) {
  const weights = new Float64Array(names.length);

  /**
   * Groups stacks by the function that each has reached on its way to the root.
   * @param {number[]} stacks Pairs of a stack's innermost node and the node reached, or 0 past its root.
   * @param {number} least @param {number} depth @returns {Children}
   */
  function group(stacks, least, depth) {
    /** @type {Map<number, Branch & {stacks: number[]}>} */
    const groups = new Map();
    const narrow = { length: 0, size: 0, weight: 0, count: 0 };
    for (let i = 0; i < stacks.length; i += 2) weights[text[stacks[i + 1]]] += self.weight[stacks[i]];
    for (let i = 0; i < stacks.length; i += 2) {
      const leaf = stacks[i], node = stacks[i + 1], key = text[node];
      if (!node) continue;
      if (weights[key] < least) {
        // Only the first stack of a narrow function still finds its weight.
        narrow.length += Number(weights[key] > 0);
        narrow.size = narrow.weight += weights[key];
        narrow.count += self.count[leaf];
        weights[key] = 0;
        continue;
      }
      let branch = groups.get(key);
      if (!branch) groups.set(key, (branch = newGroup(node, weights[key], depth)));
      branch.count += self.count[leaf];
      branch.stacks.push(leaf, parent[node]);
    }
    for (let i = 1; i < stacks.length; i += 2) weights[text[stacks[i]]] = 0;
    return { wide: [...groups.values()], narrow };
  }

  /** @param {number} node @param {number} weight @param {number} depth @returns {Branch & {stacks: number[]}} */
  function newGroup(node, weight, depth) {
    /** @type {number[]} */
    const stacks = [];
    const steps = () => {
      const found = new Int32Array(parent.length);
      for (let i = 0; i < stacks.length; i += 2) found[stacks[i]] = depth;
      return found;
    };
    return { node, size: weight, weight, count: 0, stacks, steps, children: (least) => group(stacks, least, depth + 1) };
  }

  const root = newGroup(0, total.weight[0], 0);
  for (let node = 1; node < self.weight.length; node++) {
    if (self.weight[node]) root.stacks.push(node, node);
  }
  return root;
}
