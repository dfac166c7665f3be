// Amounts over time, in equal steps, and the way to the events that a lane adds up.

import { lengthOf, once } from '../data.js';
import { SECOND } from '../format.js';
import { snap, stepAt } from '../resolution.js';

/** @import { Range, Recording, Table } from '../data.js' */

/** An event of these tables adds up the second before it. */
const BY_THE_SECOND = ['disk', 'network'];
/** A sample that comes this long after a time may still stand for some of it. */
const LONGEST_SAMPLE = 60 * SECOND;

export class Bins {
  /** @param {Range} range @param {number} count */
  constructor(range, count) {
    this.since = range.since;
    this.step = lengthOf(range) / count;
    this.values = new Float64Array(count);
  }

  /** @param {number} time */
  binAt(time) {
    return Math.floor((time - this.since) / this.step);
  }

  /** @param {number} time */
  at(time) {
    return this.values[this.binAt(time)] ?? 0;
  }

  /** The bin's amount for each second of it. @param {number} time */
  rateAt(time) {
    return (this.at(time) * SECOND) / this.step;
  }

  /** @param {number} time @returns {Range} */
  rangeAt(time) {
    const since = this.since + this.binAt(time) * this.step;
    return { since, until: since + this.step };
  }

  /**
   * Shares an amount out evenly over a time, which may have no length.
   * @param {number} time @param {number} length @param {number} amount
   */
  spread(time, length, amount) {
    const { values, step } = this;
    const start = (time - this.since) / step;
    if (!length && start >= 0 && start < values.length) values[Math.floor(start)] += amount;
    const from = Math.max(start, 0);
    const to = Math.min(start + length / step, values.length);
    for (let bin = Math.floor(from); length && bin < to; bin++) {
      values[bin] += ((Math.min(to, bin + 1) - Math.max(from, bin)) * step * amount) / length;
    }
  }

  get peak() {
    return this.values.reduce((most, value) => Math.max(most, value), 0);
  }
}

/** Keeps the greatest value in each bin, and whose it is, so that a tip tells of the very thing that was drawn. */
export class Peaks extends Bins {
  /** @param {Range} range @param {number} count */
  constructor(range, count) {
    super(range, count);
    this.owners = new Int32Array(count).fill(-1);
  }

  /** @param {number} time @param {number} length @param {number} value @param {number} owner */
  raise(time, length, value, owner = 0) {
    const last = Math.min(this.binAt(time + Math.max(length - 1, 0)), this.values.length - 1);
    for (let bin = Math.max(this.binAt(time), 0); bin <= last; bin++) {
      if (value < this.values[bin]) continue;
      this.values[bin] = value;
      this.owners[bin] = owner;
    }
  }

  /** Of the bin at a time, or else of a neighbour, since a bin is too thin to aim at. -1 for none. @param {number} time */
  ownerNear(time) {
    const bin = this.binAt(time);
    return [bin, bin - 1, bin + 1].map((near) => this.owners[near] ?? -1).find((owner) => owner >= 0) ?? -1;
  }
}

/**
 * Gives a function that adds an event of a table to bins, over the time that it stands for. A CPU
 * sample stands for the period before it. Spread over that, a busy thread reads as exactly one CPU,
 * where counting samples in each bin would draw stripes.
 * @param {Recording} recording @param {string} name
 * @returns {(bins: Bins, event: number) => void}
 */
export function spreader(recording, name) {
  const { time, duration, weight, count, summed } = recording.table[name].at;
  const { frequency, rateVaries } = recording;
  const isCpu = name === 'cpu';
  const before = BY_THE_SECOND.includes(name) ? SECOND : 0;
  /** @param {number} i */
  function amountOf(i) {
    if (!isCpu) return weight?.[i] || duration?.[i] || 1;
    if (!frequency) return count?.[i] ?? 1;
    return rateVaries ? weight[i] : SECOND / frequency;
  }
  return (bins, i) => {
    const amount = amountOf(i);
    const step = summed?.[i] && stepAt(recording, time[i]);
    if (step) bins.spread(step.since, lengthOf(step), amount);
    else if (isCpu && frequency) bins.spread(time[i] - amount, amount, amount);
    else bins.spread(time[i] - before, duration?.[i] ?? before, amount);
  };
}

/** Gives a function from a thread to its events, in order of time. */
export const byThread = once((/** @type {Table} */ { at: { task }, length }) => {
  let threads = 0;
  for (let i = 0; i < length; i++) threads = Math.max(threads, task[i] + 1);
  const starts = new Int32Array(threads + 1);
  for (let i = 0; i < length; i++) starts[task[i] + 1]++;
  for (let thread = 0; thread < threads; thread++) starts[thread + 1] += starts[thread];
  const [order, next] = [new Int32Array(length), starts.slice()];
  for (let i = 0; i < length; i++) order[next[task[i]]++] = i;
  return (/** @type {number} */ thread) => order.subarray(starts[thread] ?? length, starts[thread + 1]);
});

/** The times of the events that may stand for some of a view. @param {Recording} recording @param {Range} view @returns {Range} */
export function reachOf(recording, view) {
  return { since: snap(recording, view).since, until: view.until + LONGEST_SAMPLE };
}

/**
 * Visits those events of some threads that may show in a view.
 * @param {Recording} recording @param {string} name @param {number[]} threads @param {Range} view
 * @param {(event: number) => void} visit
 */
export function eachIn(recording, name, threads, view, visit) {
  const { time, duration } = recording.table[name].at;
  const eventsOf = byThread(recording.table[name]);
  const { since, until } = reachOf(recording, view);
  for (const thread of threads) {
    const events = eventsOf(thread);
    for (let i = 0; i < events.length && time[events[i]] <= until; i++) {
      if (time[events[i]] + (duration ? duration[events[i]] : 0) >= since) visit(events[i]);
    }
  }
}

const textIds = once((/** @type {Recording} */ { texts }) => {
  /** @type {Map<string, number>} */
  const known = new Map();
  return (/** @type {string} */ text) => known.get(text) ?? /** @type {number} */ (known.set(text, texts.indexOf(text)).get(text));
});

/**
 * What a column holds for a text; -1 where none does. A day has too many texts to search for each lane.
 * @param {Recording} recording @param {string} text
 */
export function idOf(recording, text) {
  return textIds(recording)(text);
}

/** In order of time. @param {Recording} recording @param {string} name @param {number} thread */
export function readingsOf(recording, name, thread) {
  const { counter } = recording.table;
  const [all, names, wanted] = [byThread(counter)(thread), counter.at.name, idOf(recording, name)];
  const found = [];
  for (let i = 0; i < all.length; i++) if (names[all[i]] === wanted) found.push(all[i]);
  return found;
}
