// What a search finds in a flame graph, however deep or narrow it is.

import { matcher, matchingRows } from '../search.js';

/** @import { Branch } from './branches.js' */
/** @import { Comparison } from './compare.js' */
/** @import { Sheet } from '../table/sheets.js' */

/** A match is zoomed to until it is this part of the width. */
const READABLE = 1 / 8;

export class Matches {
  /**
   * A function matches by its name, or by a row of the table that names it.
   * @param {Comparison} comparison @param {Sheet} sheet @param {string} search
   * @param {Float64Array} sizes Of the nodes. @param {boolean} isInverted
   */
  constructor(comparison, sheet, search, sizes, isInverted) {
    const { names, text, parent, outermost } = (this.tree = comparison.tree);
    const { self, total } = (this.sums = comparison.now.nodes);
    const [matches, inTable] = [matcher(search), new Set(matchingRows(sheet, search).map(sheet.name))];
    this.isInverted = isInverted;
    /** By text. */
    this.isMatch = names.map((name) => inTable.has(name) || matches(name));

    const within = new Uint8Array(parent.length);
    /** @type {Map<number, number>} Inverted, a function is found once: at its widest. */
    const found = new Map();
    /** Of the stacks that have a match. */
    this.weight = 0;
    for (let node = 1; node < parent.length; node++) {
      const isMatch = this.isMatch[text[node]] && sizes[node] > 0;
      within[node] = within[parent[node]] | Number(isMatch);
      if (!isMatch) continue;
      if (!within[parent[node]]) this.weight += total.weight[node];
      if (!isInverted) {
        if (outermost[node] || !parent[node]) found.set(node, node);
        continue;
      }
      const best = found.get(text[node]);
      if (!best || (self.weight[node] - self.weight[best] || sizes[node] - sizes[best]) > 0) found.set(text[node], node);
    }
    /** The widest first. */
    this.nodes = [...found.values()].sort((a, b) => sizes[b] - sizes[a] || a - b);
  }

  /** The names that lead to a match. @param {number} index */
  pathTo(index) {
    const { names, text, parent, firstChild, nextSibling } = this.tree;
    const { self, total } = this.sums;
    const path = [names[text[this.nodes[index]]]];
    let node = this.nodes[index];
    if (!this.isInverted) while ((node = parent[node])) path.push(names[text[node]]);
    while (this.isInverted && !self.weight[node]) {
      let widest = firstChild[node];
      for (let child = widest; child; child = nextSibling[child]) if (total.weight[child] > total.weight[widest]) widest = child;
      path.push(names[text[(node = widest)]]);
    }
    return path.reverse();
  }

  /** The least zoom at which the box at a path can be read. @param {Branch} root @param {string[]} path */
  zoomFor(root, path) {
    const { names, text } = this.tree;
    const branches = [root];
    for (const name of path) {
      const next = branches[branches.length - 1].children(0).wide.find(({ node }) => names[text[node]] === name);
      if (next) branches.push(next);
    }
    const { size } = branches[branches.length - 1];
    return path.slice(0, branches.findIndex((branch) => size >= branch.size * READABLE));
  }
}
