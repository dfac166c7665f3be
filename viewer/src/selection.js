// Which events the state asks for. The rules are those of `lookback report`.

import { rangeOfMemory } from './censuses.js';
import { timeOptions } from './clock.js';
import { isNobody, lengthOf, slice } from './data.js';
import { hasProcessCounters } from './counters.js';
import { STREAMS } from './streams.js';

/** @import { Range, Recording, Table } from './data.js' */
/** @import { State } from './state.js' */
/**
 * @typedef {object} Selection
 * @property {string} key Equal for selections that differ only in their time.
 * @property {string} stream
 * @property {Table} table
 * @property {Uint8Array} threads 1 for each that is chosen.
 * @property {boolean} skipsUsual
 * @property {Range} range
 * @property {Range} recorded A wait may have begun long before this.
 */

/** @param {Recording} recording @returns {Range} */
export function allTime(recording) {
  return recording.cut ? recording.range : { since: -Infinity, until: Infinity };
}

/** @param {Recording} recording @param {State} state @returns {Selection} */
export function select(recording, state) {
  const { rows } = recording;
  const chosen = rows.findIndex((row) => row.name === state.container);
  /** @param {number} row */
  const takes = (row) => chosen < 0 || row === chosen || rows[row]?.within.includes(chosen);
  return {
    key: [state.stream, chosen, state.tid, state.usual].join(),
    stream: STREAMS[state.stream].table,
    table: recording.table[STREAMS[state.stream].table],
    threads: Uint8Array.from(recording.threads, ({ row, tid }) => (
      Number(takes(row) && (!state.tid || tid === Number(state.tid))))),
    skipsUsual: state.stream === 'wait' && !state.usual,
    range: state.time ?? allTime(recording),
    recorded: recording.range,
  };
}

/**
 * The time that a part of an event's duration stands for. Only a sampled wait has a weight, which is that of all its like.
 * @param {number} part @param {number} duration @param {number | undefined} weight
 */
export const weightOf = (part, duration, weight) => (weight ? (weight * part) / duration : part);

/**
 * Visits each selected event with its weight, or that of the part of it that is recorded and within the range.
 * @param {Selection} selection @param {(event: number, amount: number) => void} visit
 */
export function forEachEvent({ table, threads, skipsUsual, range, recorded }, visit) {
  const { time, task, duration, weight, usual } = table.at;
  const [first, end] = slice(table, range);
  const counted = { since: Math.max(range.since, recorded.since), until: Math.min(range.until, recorded.until) };
  /** @param {number} i @param {Range} part */
  const within = (i, part) => Math.min(time[i] + duration[i], part.until) - Math.max(time[i], part.since);
  for (let i = first; i < end; i++) {
    if (!threads[task[i]] || (skipsUsual && usual[i])) continue;
    if (!duration) visit(i, weight?.[i] ?? 0);
    else if (within(i, range) >= 0) visit(i, weightOf(Math.max(within(i, counted), 0), duration[i] || 1, weight?.[i]));
  }
}

/** The gaps that may have hidden selected events. @param {Recording} recording @param {State} state @param {Selection} selection */
export function gapsIn(recording, state, selection) {
  const { texts, threads, table: { gap: table } } = recording;
  const everybody = selection.threads.map((taken, i) => {
    const isContainer = threads[i].tid < 0 && recording.rows[threads[i].row]?.name === state.container;
    return Number(taken || isContainer || isNobody(threads[i]));
  });
  /** @type {number[]} */
  const gaps = [];
  forEachEvent({ ...selection, table, threads: everybody, skipsUsual: false }, (i) => {
    if (['', selection.stream].includes(texts[table.at.lost[i]])) gaps.push(i);
  });
  return gaps;
}

/**
 * A range's length, without the gaps in which a stream had nothing of anybody.
 * @param {Recording} recording @param {string} stream @param {Range} range
 */
export function recordedLength({ table: { gap }, texts, threads }, stream, range) {
  const { time, duration, lost, task, cpu, count } = gap.at;
  let [length, reached] = [lengthOf(range), range.since];
  for (let i = 0; i < gap.length; i++) {
    const end = Math.min(time[i] + duration[i], range.until);
    const isTotal = !cpu[i] && !count[i] && isNobody(threads[task[i]])
      && (!lost[i] || texts[lost[i]] === stream);
    if (!isTotal || end <= reached) continue;
    length -= Math.max(end - Math.max(time[i], reached), 0);
    reached = end;
  }
  return length;
}

/** The command that prints the same numbers. @param {Recording} recording @param {State} state */
export function commandFor(recording, state) {
  const row = recording.rows.find(({ name }) => name === state.container);
  const chosen = state.time ?? (recording.cut ? recording.range : null);
  const range = state.stream === 'memory' ? rangeOfMemory(recording, chosen) : chosen;
  const { table, cost } = STREAMS[state.stream];
  const keys = {
    pages: 'page_size',
    wait: 'state,container,function',
    counter: hasProcessCounters(recording) ? 'container,cgroup,process,device,port' : '',
    process: 'container,kind,name,status,signal',
  }[state.stream] ?? (cost && 'function');
  return [
    recording.command,
    table === 'cpu' ? '' : ` --stream ${table}`,
    row?.option ?? recording.containerOptions,
    state.tid ? ` --tid ${state.tid}` : recording.threadOptions,
    range ? timeOptions(recording, range) : '',
    keys ? ` --by ${keys}` : '',
  ].join('');
}
