// A selection's sums, and how they differ from its baseline's.

import { forEachHeld, momentFor, uncountedAt } from '../censuses.js';
import { once } from '../data.js';
import { sumEvents, sumOverTime } from './profile.js';
import { forEachEvent } from '../selection.js';
import { isLevelChanged, Rates } from './significance.js';
import { treeOf } from './tree.js';

/** @import { Recording } from '../data.js' */
/** @import { Events, Profile } from './profile.js' */
/** @import { Selection } from '../selection.js' */
/** @import { Kind } from './significance.js' */
/** @import { State } from '../state.js' */
/** @import { Tree } from './tree.js' */
/**
 * @typedef {object} Comparison
 * @property {Tree} tree
 * @property {Selection} selection
 * @property {Events} each What `now` is the sum of.
 * @property {Profile} now
 * @property {boolean} hasBaseline
 * @property {(kind: Kind, row: number) => boolean} isKnown Whether the baseline tells of a row.
 * @property {(kind: Kind, row: number, sum?: 'self' | 'total', unit?: 'weight' | 'count') => number} usual What the baseline would have had.
 * @property {(kind: Kind, row: number) => number} change How many times that it has: 1 if noise could explain it.
 */

/** Against the rest of the recording, second for second. @param {Recording} recording @param {Tree} tree @param {Selection} selection @param {boolean} isPart @returns {Comparison} */
function compareRates(recording, tree, selection, isPart) {
  const { now, whole } = sumOverTime(recording, tree, selection, isPart);
  const rates = new Rates(recording, tree, selection, { now, whole });
  const scale = rates.hasBaseline ? rates.windows[0].time / rates.windows[1].time : 0;
  return {
    tree, selection, now,
    each: (visit) => forEachEvent(selection, visit),
    hasBaseline: rates.hasBaseline,
    isKnown: () => true,
    usual: (kind, row, sum = 'total', unit = 'weight') => (whole[kind][sum][unit][row] - now[kind][sum][unit][row]) * scale,
    change: (kind, row) => rates.change(kind, row),
  };
}

/** So small a part of a row cannot make it seem to have changed. */
const MOST_UNKNOWN = 0.05;

/** The end of the chosen time against its start. @param {Recording} recording @param {Tree} tree @param {Selection} selection @param {boolean} isPart @returns {Comparison} */
function compareLevels(recording, tree, selection, isPart) {
  const [start, end] = [selection.range.since, selection.range.until].map((time) => momentFor(recording, time));
  const [key, hasBaseline] = [[selection.key, start, end].join(), isPart && start < end];
  /** @type {Events} */
  const each = (visit) => forEachHeld(selection, end, visit);
  const now = sumEvents(tree, 0, key, selection, each);
  const before = hasBaseline ? sumEvents(tree, 1, key, selection, (visit) => forEachHeld(selection, start, visit)) : now;
  // All that a process has long held would look new if it had no census at the start.
  const [uncounted, { pid }] = [uncountedAt(recording, selection, start), recording.table.threads.at];
  const unknown = sumEvents(tree, 2, key, selection, (visit) => (
    each((row, bytes) => uncounted.has(pid[selection.table.at.task[row]]) && visit(row, bytes))));
  /** @type {Comparison['isKnown']} */
  const isKnown = (kind, row) => unknown[kind].total.weight[row] <= MOST_UNKNOWN * now[kind].total.weight[row];
  let functionCount = 0;
  now.functions.total.events.forEach((events, row) => { if (events || before.functions.total.events[row]) functionCount++; });
  return {
    tree, selection, now, hasBaseline, each, isKnown,
    usual: (kind, row, sum = 'total', unit = 'weight') => before[kind][sum][unit][row],
    change(kind, row) {
      const [was, is] = [before, now].map((profile) => profile[kind].total.weight[row]);
      return isKnown(kind, row) && isLevelChanged(recording, was, is, functionCount) ? is / was : 1;
    },
  };
}

/** @param {Recording} recording @param {State} state @param {Selection} selection */
export function compare(recording, state, selection) {
  const tree = treeOf(recording, selection.table, state.group);
  return (state.stream === 'memory' ? compareLevels : compareRates)(recording, tree, selection, Boolean(state.time));
}

/** A loss that is less than this part of the graph would be too narrow to see. */
const LEAST_LOSS = 1 / 4000;

/** Fresh memory for each frame would cost more than the sums. */
const sizesOf = once((/** @type {Tree} */ tree) => new Float64Array(tree.length));

/**
 * Each node's size against the baseline, where what has clearly shrunk or stopped keeps the room that it had.
 * @param {Comparison} comparison
 */
export function sizesWithLosses({ tree, now, usual, change }) {
  const { firstChild, nextSibling } = tree;
  const { weight } = now.nodes.total;
  const least = Math.max(weight[0], usual('nodes', 0)) * LEAST_LOSS;
  const sizes = sizesOf(tree);
  sizes.set(weight);
  /** Gives the room that it has added. @param {number} node @param {boolean} hasStopped Whether a caller clearly has. */
  function widen(node, hasStopped) {
    const before = usual('nodes', node);
    if (before <= (hasStopped ? 0 : least)) return 0;
    const hasShrunk = hasStopped || (node > 0 && before > weight[node] && change('nodes', node) < 1);
    let below = 0;
    for (let child = firstChild[node]; child; child = nextSibling[child]) below += widen(child, hasShrunk && !weight[node]);
    const added = Math.max(below, hasShrunk ? before - weight[node] : 0);
    sizes[node] += added;
    return added;
  }
  widen(0, false);
  return sizes;
}
