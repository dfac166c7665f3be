// Sums a selection over a call tree. A node always comes after its parent, so one pass from the
// end carries every sum to the root, and no stack is ever walked.

import { once, slice } from '../data.js';
import { allTime, forEachEvent } from '../selection.js';

/** @import { Recording } from '../data.js' */
/** @import { Selection } from '../selection.js' */
/** @import { Tree } from './tree.js' */
/** @typedef {{weight: Float64Array, events: Int32Array, count: Float64Array}} Amounts An event of the page may count for many. */
/** @typedef {{self: Amounts, total: Amounts}} Sums */
/** @typedef {{key: string, nodes: Sums, functions: Sums, functionCount: number}} Profile Functions are indexed by their text. */

/** Their arrays are kept between selections. @type {(tree: Tree) => Profile[]} */
const profilesOf = once(() => []);

/** @param {Tree} tree @returns {Profile} */
function newProfile(tree) {
  /** @param {number} length */
  const amounts = (length) => ({ weight: new Float64Array(length), events: new Int32Array(length), count: new Float64Array(length) });
  /** @param {number} length */
  const sums = (length) => ({ self: amounts(length), total: amounts(length) });
  return { key: '', nodes: sums(tree.length), functions: sums(tree.names.length), functionCount: 0 };
}

/** @param {Amounts} amounts */
function clear(amounts) {
  for (const column of Object.values(amounts)) column.fill(0);
  return amounts;
}

/** @param {Amounts} to @param {Amounts} from */
function copy(to, from) {
  to.weight.set(from.weight);
  to.events.set(from.events);
  to.count.set(from.count);
  return to;
}

/** @param {Amounts} to @param {number} row @param {Amounts} from @param {number} node */
function add(to, row, from, node) {
  to.weight[row] += from.weight[node];
  to.events[row] += from.events[node];
  to.count[row] += from.count[node];
}

/** @param {Tree} tree @param {Profile} profile */
function carryUp({ parent, text, outermost }, profile) {
  const { nodes, functions } = profile;
  // A call of add() for each of these takes twice as long.
  const { weight, events, count } = copy(nodes.total, nodes.self);
  const { weight: totalWeight, events: totalEvents, count: totalCount } = clear(functions.total);
  const [self, ownEvents] = [clear(functions.self), nodes.self.events];
  let functionCount = 0;
  for (let node = parent.length - 1; node > 0; node--) {
    if (!events[node]) continue;
    const caller = parent[node], name = text[node];
    weight[caller] += weight[node];
    events[caller] += events[node];
    count[caller] += count[node];
    if (ownEvents[node]) add(self, name, nodes.self, node);
    if (!outermost[node]) continue;
    if (!totalEvents[name]) functionCount++;
    totalWeight[name] += weight[node];
    totalEvents[name] += events[node];
    totalCount[name] += count[node];
  }
  profile.functionCount = functionCount;
}

/**
 * Sums again only what has changed.
 * @param {Tree} tree @param {number} slot Which of the tree's profiles to use.
 * @param {string} key Tells what it holds. @param {(amounts: Amounts) => void} sumStacks
 */
function fill(tree, slot, key, sumStacks) {
  const profile = (profilesOf(tree)[slot] ??= newProfile(tree));
  if (profile.key === key) return profile;
  sumStacks(profile.nodes.self);
  carryUp(tree, profile);
  return Object.assign(profile, { key });
}

/** @typedef {(visit: (event: number, weight: number) => void) => void} Events Visits some events. */

/** @param {Amounts} amounts @param {Tree} tree @param {Selection} selection @param {Events} each */
function addEvents({ weight, events, count }, { stack }, { table }, each) {
  const counts = table.at.count;
  each((i, amount) => {
    weight[stack[i]] += amount;
    events[stack[i]]++;
    count[stack[i]] += counts ? counts[i] : 1;
  });
}

/** @param {Tree} tree @param {number} slot @param {string} key @param {Selection} selection @param {Events} each */
export function sumEvents(tree, slot, key, selection, each) {
  return fill(tree, slot, key, (amounts) => addEvents(clear(amounts), tree, selection, each));
}

/**
 * The hottest loop, so it has no callback.
 * @param {Amounts} amounts @param {Tree} tree @param {Selection} selection @param {number} first @param {number} end
 * @param {1 | -1} sign
 */
function addSamples({ weight, events, count }, { stack }, { table, threads }, first, end, sign) {
  const { task, weight: weights, count: counts } = table.at;
  // As in a report, samples count alike where none has any weight.
  const hasWeights = weights.some(Boolean);
  for (let i = first; i < end; i++) {
    if (!threads[task[i]]) continue;
    const samples = counts ? counts[i] : 1;
    weight[stack[i]] += sign * (hasWeights ? weights[i] : samples);
    events[stack[i]] += sign;
    count[stack[i]] += sign * samples;
  }
}

/** @param {Tree} tree @param {Selection} selection @param {Profile} [whole] The same for all time. */
function sumSelection(tree, selection, whole) {
  const { table, range } = selection;
  const slot = whole ? 1 : 0;
  const key = [selection.key, range.since, range.until].join();
  if (table.at.duration) return sumEvents(tree, slot, key, selection, (visit) => forEachEvent(selection, visit));
  const [first, end] = slice(table, range);
  return fill(tree, slot, key, (amounts) => {
    if (!whole || end - first <= table.length / 2) return addSamples(clear(amounts), tree, selection, first, end, 1);
    addSamples(copy(amounts, whole.nodes.self), tree, selection, 0, first, -1);
    addSamples(amounts, tree, selection, end, table.length, -1);
  });
}

/** @param {Recording} recording @param {Tree} tree @param {Selection} selection @param {boolean} isPart Whether a time is chosen. */
export function sumOverTime(recording, tree, selection, isPart) {
  const whole = sumSelection(tree, { ...selection, range: allTime(recording) });
  return { whole, now: isPart ? sumSelection(tree, selection, whole) : whole };
}
