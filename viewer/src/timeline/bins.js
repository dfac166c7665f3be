// Amounts over time, in equal steps.

import { lengthOf, once } from '../data.js';
import { SECOND } from '../format.js';

/** @import { Range, Recording, Table } from '../data.js' */

export class Bins {
  /** @param {Range} range @param {number} count */
  constructor(range, count) {
    this.since = range.since;
    this.step = lengthOf(range) / count;
    this.values = new Float64Array(count);
  }

  /** @param {number} time @param {number} amount */
  addAt(time, amount) {
    const bin = Math.floor((time - this.since) / this.step);
    if (bin >= 0 && bin < this.values.length) this.values[bin] += amount;
  }

  /** Adds to each bin the part of it that the time covers. @param {number} time @param {number} length */
  cover(time, length) {
    const from = Math.max((time - this.since) / this.step, 0);
    const to = Math.min((time + length - this.since) / this.step, this.values.length);
    for (let bin = Math.floor(from); bin < to; bin++) {
      this.values[bin] += Math.min(to, bin + 1) - Math.max(from, bin);
    }
  }

  /** Lifts each bin that the time touches to `value`. @param {number} time @param {number} length @param {number} value */
  raise(time, length, value) {
    const last = Math.min((time + length - this.since) / this.step, this.values.length - 1);
    for (let bin = Math.max(Math.floor((time - this.since) / this.step), 0); bin <= last; bin++) {
      this.values[bin] = Math.max(this.values[bin], value);
    }
  }

  /**
   * A CPU sample stands for the period before it. Spread over that, a busy thread reads as exactly
   * one CPU, where counting samples in each bin would draw stripes.
   * @param {Recording} recording @param {number} time @param {number} weight
   */
  addSample({ frequency, rateVaries }, time, weight) {
    const period = rateVaries ? weight : SECOND / frequency;
    if (frequency) this.cover(time - period, period);
    else this.addAt(time, 1);
  }

  get peak() {
    return this.values.reduce((most, value) => Math.max(most, value), 0);
  }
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
