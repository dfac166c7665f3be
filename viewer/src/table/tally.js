// Sums the selected events in groups. A table's events are put in their groups once, so a redraw only adds.

import { forEachEvent } from '../selection.js';

/** @import { Range, Recording, Table } from '../data.js' */
/** @import { Selection } from '../selection.js' */
/** @import { Column } from './sheets.js' */
/** @typedef {{of: Int32Array, count: number}} Groups The group of each event, from 0. */
/** @typedef {ArrayLike<number>} Key A whole number for each event, from 0. */

/** @param {Float64Array} codes @returns {Groups} */
function numbered(codes) {
  const known = new Map();
  const of = new Int32Array(codes.length);
  for (let i = 0; i < codes.length; i++) {
    const group = known.get(codes[i]);
    if (group === undefined) known.set(codes[i], (of[i] = known.size));
    else of[i] = group;
  }
  return { of, count: known.size };
}

/** Events that agree in every key share a group. @param {Key[]} keys */
export function groupBy(...keys) {
  const codes = new Float64Array(keys[0].length);
  let used = 1;
  for (const key of keys) {
    let base = 1;
    for (let i = 0; i < key.length; i++) base = Math.max(base, key[i] + 1);
    if (used * base > Number.MAX_SAFE_INTEGER) {
      const groups = numbered(codes);
      codes.set(groups.of);
      used = groups.count;
    }
    for (let i = 0; i < key.length; i++) codes[i] = codes[i] * base + key[i];
    used *= base;
  }
  return numbered(codes);
}

/** A key that is worked out. @param {Table} table @param {(event: number) => number} keyOf */
export function keyFrom({ length }, keyOf) {
  return new Int32Array(length).map((_, event) => keyOf(event));
}

/** @param {Recording} recording @param {Table} table */
export function containerKey({ threads }, table) {
  return keyFrom(table, (event) => threads[table.at.task[event]].row + 1);
}

/** Empty for an event that is nobody's. @param {Recording} recording @param {Table} table @param {number} event */
export function containerOf({ rows, threads }, table, event) {
  return rows[threads[table.at.task[event]].row]?.name ?? '';
}

/** An event's time, as far as it was recorded; never empty. @param {Recording} recording @param {Table} table @param {number} event @returns {Range} */
export function rangeOf({ range }, { at: { time, duration } }, event) {
  const margin = duration[event] ? 0 : 1e7;
  const since = Math.max(time[event] - margin, range.since);
  const until = Math.min(time[event] + duration[event] + margin, range.until);
  return since < until ? { since, until } : range;
}

/** Gives how much of an event's duration is selected and was recorded. @param {Selection} selection */
export function selectedPart({ table: { at: { time, duration } }, range, recorded }) {
  const [since, until] = [Math.max(range.since, recorded.since), Math.min(range.until, recorded.until)];
  return (/** @type {number} */ i) => Math.max(Math.min(time[i] + duration[i], until) - Math.max(time[i], since), 0);
}

/** For each group: how many events, the sum of their amounts, and the longest. */
export class Tally {
  /** @param {number} groups */
  constructor(groups) {
    this.events = new Float64Array(groups);
    this.total = new Float64Array(groups);
    this.longest = new Float64Array(groups);
    /** The longest event. */
    this.example = new Int32Array(groups).fill(-1);
    /** The groups that have any. @type {number[]} */
    this.rows = [];
  }

  /** @param {number} group @param {number} event @param {number} events @param {number} amount @param {number} length */
  add(group, event, events, amount, length) {
    if (this.example[group] < 0) this.rows.push(group);
    this.events[group] += events;
    this.total[group] += amount;
    if (length < this.longest[group]) return;
    this.longest[group] = length;
    this.example[group] = event;
  }

  /** @param {'events' | 'total'} field */
  sum(field) {
    return this.rows.reduce((sum, row) => sum + this[field][row], 0);
  }

  /** @param {'events' | 'total' | 'longest'} key @param {string} title @param {Column['show']} show @param {Partial<Column>} more @returns {Column} */
  column(key, title, show, more = {}) {
    return { key, title, show, value: (row) => this[key][row], ...more };
  }
}

/** @param {Selection} selection @param {Groups} groups @param {(event: number) => number} lengthOf */
export function tally(selection, { of, count: groups }, lengthOf = () => 0) {
  const sums = new Tally(groups);
  const { count } = selection.table.at;
  forEachEvent(selection, (event, amount) => sums.add(of[event], event, count[event], amount, lengthOf(event)));
  return sums;
}

/** The parts of an aside that are not empty. @param {(string | false | 0)[]} parts */
export function listed(...parts) {
  return parts.filter(Boolean).join(' · ');
}
