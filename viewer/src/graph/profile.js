// Sums a selection over the call tree. A node always comes after its parent, so one pass from the
// end carries every sum to the root, and no stack is ever walked.

import { NODE, once, slice } from '../data.js';
import { allTime, forEachEvent } from '../selection.js';

/** @import { Recording } from '../data.js' */
/** @import { Selection } from '../selection.js' */
/** @typedef {{weight: Float64Array, events: Int32Array}} Amounts */
/** @typedef {{self: Amounts, total: Amounts}} Sums */
/** @typedef {{nodes: Sums, functions: Sums, functionCount: number}} Profile Functions are indexed by their text. */

/** Each node's children, and whether it is its function's outermost call. */
export const shapeOf = once((/** @type {Recording} */ { table: { nodes }, texts }) => {
  const { parent, text, kind } = nodes.at;
  const firstChild = new Int32Array(nodes.length);
  const nextSibling = new Int32Array(nodes.length);
  for (let node = nodes.length - 1; node > 0; node--) {
    nextSibling[node] = firstChild[parent[node]];
    firstChild[parent[node]] = node;
  }

  const outermost = new Uint8Array(nodes.length);
  const calls = new Int32Array(texts.length);
  for (let node = firstChild[0]; node;) {
    if (kind[node] !== NODE.container) outermost[node] = Number(calls[text[node]]++ === 0);
    let next = firstChild[node];
    for (; !next && node; node = parent[node]) {
      if (kind[node] !== NODE.container) calls[text[node]]--;
      next = nextSibling[node];
    }
    node = next;
  }
  return { firstChild, nextSibling, outermost };
});

/** @param {Recording} recording @returns {Profile} */
function newProfile({ table, texts }) {
  /** @param {number} length */
  const amounts = (length) => ({ weight: new Float64Array(length), events: new Int32Array(length) });
  /** @param {number} length */
  const sums = (length) => ({ self: amounts(length), total: amounts(length) });
  return { nodes: sums(table.nodes.length), functions: sums(texts.length), functionCount: 0 };
}

/** @param {Amounts} amounts */
function clear(amounts) {
  amounts.weight.fill(0);
  amounts.events.fill(0);
  return amounts;
}

/** @param {Amounts} to @param {Amounts} from */
function copy(to, from) {
  to.weight.set(from.weight);
  to.events.set(from.events);
  return to;
}

/** @param {Recording} recording @param {Profile} profile */
function carryUp(recording, profile) {
  const { nodes, functions } = profile;
  const { parent, text } = recording.table.nodes.at;
  const { outermost } = shapeOf(recording);
  const { weight, events } = copy(nodes.total, nodes.self);
  const { weight: ownWeight, events: ownEvents } = nodes.self;
  const [self, total] = [clear(functions.self), clear(functions.total)];
  let functionCount = 0;
  for (let node = events.length - 1; node > 0; node--) {
    if (!events[node]) continue;
    weight[parent[node]] += weight[node];
    events[parent[node]] += events[node];
    if (ownEvents[node]) {
      self.weight[text[node]] += ownWeight[node];
      self.events[text[node]] += ownEvents[node];
    }
    if (outermost[node]) {
      total.weight[text[node]] += weight[node];
      if (!total.events[text[node]]) functionCount++;
      total.events[text[node]] += events[node];
    }
  }
  profile.functionCount = functionCount;
}

/**
 * The hottest loop, so it has no callback.
 * @param {Amounts} amounts @param {Selection} selection @param {number} first @param {number} end
 * @param {1 | -1} sign
 */
function addSamples({ weight, events }, { table, threads }, first, end, sign) {
  const { stack, task, weight: weights } = table.at;
  // As in a report, samples count alike where none has any weight.
  const least = Number(!weights.some(Boolean));
  for (let i = first; i < end; i++) {
    if (!threads[task[i]]) continue;
    weight[stack[i]] += sign * (weights[i] + least);
    events[stack[i]] += sign;
  }
}

/** @param {Amounts} amounts @param {Selection} selection @param {Amounts} [whole] The same for all time. */
function sumStacks(amounts, selection, whole) {
  const { table } = selection;
  const [first, end] = slice(table, selection.range);
  if (table.at.duration) {
    const { weight, events } = clear(amounts);
    forEachEvent(selection, (i, amount) => {
      weight[table.at.stack[i]] += amount;
      events[table.at.stack[i]]++;
    });
  } else if (whole && end - first > table.length / 2) {
    addSamples(copy(amounts, whole), selection, 0, first, -1);
    addSamples(amounts, selection, end, table.length, -1);
  } else {
    addSamples(clear(amounts), selection, first, end, 1);
  }
}

/** Keeps its arrays between selections, and sums again only what has changed. */
export class Profiler {
  /** @param {Recording} recording */
  constructor(recording) {
    this.recording = recording;
    this.whole = { key: '', profile: newProfile(recording) };
    this.part = { key: '', profile: newProfile(recording) };
  }

  /** @param {{key: string, profile: Profile}} slot @param {Selection} selection @param {Profile} [whole] */
  fill(slot, selection, whole) {
    const key = [selection.key, selection.range.since, selection.range.until].join();
    if (slot.key === key) return slot.profile;
    sumStacks(slot.profile.nodes.self, selection, whole?.nodes.self);
    carryUp(this.recording, slot.profile);
    slot.key = key;
    return slot.profile;
  }

  /** @param {Selection} selection @param {boolean} isPart Whether a time is chosen. */
  sum(selection, isPart) {
    const whole = this.fill(this.whole, { ...selection, range: allTime(this.recording) });
    return { whole, now: isPart ? this.fill(this.part, selection, whole) : whole };
  }
}
