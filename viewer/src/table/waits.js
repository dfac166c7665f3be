// Where threads waited, and why.

import { count, counted, duration } from '../format.js';
import { tally } from './tally.js';

/** @import { Recording } from '../data.js' */
/** @import { Selection } from '../selection.js' */
/** @import { Sheet } from './sheets.js' */

/** "waiting for a CPU that batch had". @param {Recording} recording @param {number} wait */
export function waitInWords({ table, texts }, wait) {
  const [state, cause, call] = ['state', 'cause', 'call'].map((column) => texts[table.wait.at[column][wait]]);
  const other = texts[table.others.at.container[table.wait.at.other[wait]]];
  if (state === 'runnable') {
    if (cause === 'quota') return 'held by its CPU limit';
    return other ? `waiting for a CPU that ${other} had` : 'waiting for a CPU';
  }
  const earlier = table.wait.at.time[wait] < 0 ? ' since before the recording' : '';
  const ongoing = table.wait.at.ongoing[wait] ? ', still waiting at the end' : '';
  return `${state === 'io' ? 'waiting for I/O' : 'asleep'}${call && ` in ${call}`}${earlier}${ongoing}`;
}

/** @param {Recording} recording @param {Selection} selection @returns {Sheet} */
export function waitSheet(recording, selection) {
  const { texts } = recording;
  const { site, call, state, usual, cause, other } = selection.table.at;
  const runnable = texts.indexOf('runnable');
  /** @param {number} i */
  const placeOf = (i) => `${site[i]} ${state[i]} ${state[i] === runnable ? 0 : call[i]} ${usual[i]}`;
  const { list, rows, column, sum } = tally(selection, placeOf);
  // The later entries win, so each place gets the cause behind most of its time.
  const causes = new Map(tally(selection, (i) => `${placeOf(i)} ${cause[i]} ${other[i]}`).list
    .sort((a, b) => a.total - b.total).map(({ example }) => [placeOf(example), example]));
  /** @param {number} i */
  const why = (i) => (usual[i] ? 'usual: ' : '') + waitInWords(recording, causes.get(placeOf(i)) ?? i);
  const noun = selection.skipsUsual ? 'unusual wait' : 'wait';
  return {
    summary: list.length
      ? `${counted(sum('events'), noun)}, ${duration(sum('total'))} in all.` : `No ${noun}s here.`,
    title: 'Waited in',
    rows,
    name: (row) => texts[site[list[row].example]],
    aside: (row) => why(list[row].example),
    asideIsLong: true,
    columns: [column('longest', 'Longest', duration), column('total', 'In all', duration),
      column('events', 'Waits', count)],
  };
}
