// Sums the selected events in groups. A table's events are put in their groups once, so a redraw only adds.

import { forEachEvent } from '../selection.js';

/** @import { Range, Recording, Table } from '../data.js' */
/** @import { Selection } from '../selection.js' */
/** @import { Column } from './sheets.js' */
/** @import { State } from '../state.js' */
/** @typedef {{of: Int32Array, count: number}} Groups The group of each event, from 0. */
/** @typedef {ArrayLike<number>} Key A whole number for each event, from 0. */

/**
 * Splits groups by one more key. Most of a group's events agree with its first, and need no lookup.
 * @param {Groups} groups @param {Key} key
 */
function split(groups, key) {
  const { of } = groups;
  const firsts = new Float64Array(groups.count).fill(-1);
  /** @type {(Map<number, number> | undefined)[]} */
  const others = new Array(groups.count);
  for (let i = 0; i < of.length; i++) {
    const group = of[i], value = key[i];
    if (firsts[group] < 0) firsts[group] = value;
    if (firsts[group] === value) continue;
    const known = (others[group] ??= new Map());
    const part = known.get(value);
    if (part === undefined) known.set(value, (of[i] = groups.count++));
    else of[i] = part;
  }
}

/** Events that agree in every key share a group. @param {Key[]} keys @returns {Groups} */
export function groupBy(...keys) {
  const groups = { of: new Int32Array(keys[0].length), count: Math.min(keys[0].length, 1) };
  for (const key of keys) split(groups, key);
  return groups;
}

/** A key that is worked out. @param {Table} table @param {(event: number) => number} keyOf */
export function keyFrom({ length }, keyOf) {
  const key = new Int32Array(length);
  for (let event = 0; event < length; event++) key[event] = keyOf(event);
  return key;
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

/** What chooses an event's time and thread. @param {Recording} recording @param {Table} table @param {number} event @returns {Partial<State>} */
export function choosing(recording, table, event) {
  const { tid } = recording.threads[table.at.task[event]];
  return { time: rangeOf(recording, table, event), container: containerOf(recording, table, event), tid: tid < 0 ? '' : String(tid), finding: '', zoom: [] };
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
