// Execs and exits, and containers' starts, ends and restarts.

import { once } from '../data.js';
import { count, counted, duration, moment } from '../format.js';
import { forEachEvent } from '../selection.js';
import { containerKey, containerOf, groupBy, listed, tally } from './tally.js';
import { otherOf } from './words.js';

/** @import { Recording } from '../data.js' */
/** @import { Selection } from '../selection.js' */
/** @import { List, Sheet } from './sheets.js' */

/** The first fifteen, which x86-64 and arm64 number alike. */
const SIGNALS = 'HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM'.split(' ');

const groupsOf = once((/** @type {Recording} */ recording) => {
  const { process } = recording.table;
  return groupBy(containerKey(recording, process), process.at.kind, process.at.name, process.at.status, process.at.signal);
});

/** Both are -1 where they are not known. @param {number} status @param {number} signal */
function exitInWords(status, signal) {
  if (signal > 0) return `was killed by ${SIGNALS[signal - 1] ? `SIG${SIGNALS[signal - 1]}` : `signal ${signal}`}`;
  return status < 0 ? 'exited' : `exited with ${status}`;
}

/** @param {Recording} recording @param {Selection} selection @returns {List} */
function changes(recording, selection) {
  const { texts, table: { lifecycle: table } } = recording;
  const { time, kind, lifetime, other } = table.at;
  /** @type {number[]} */
  const rows = [];
  forEachEvent({ ...selection, table }, (i) => rows.push(i));
  return {
    title: 'Container',
    rows,
    name: (i) => containerOf(recording, table, i),
    aside: (i) => ({ start: 'started', end: 'ended' }[texts[kind[i]]] ?? `took the place of ${otherOf(recording, other[i]).container || 'another'}`),
    asideIsLong: true,
    columns: [
      { key: 'time', title: 'Time', value: (i) => time[i], show: (at) => moment(recording, at, 3) },
      { key: 'lived', title: 'Lived', value: (i) => lifetime[i] - 1, show: (lived) => (lived < 0 ? '' : duration(lived)) },
    ],
    scale: null,
  };
}

/** @param {Recording} recording @param {Selection} selection @returns {Sheet} */
export function processSheet(recording, selection) {
  const { texts, table: { lifecycle } } = recording;
  const { kind, name, status, signal } = selection.table.at;
  const sums = tally(selection, groupsOf(recording));
  const { rows, example } = sums;
  /** @param {number} row */
  const isExec = (row) => texts[kind[example[row]]] === 'exec';
  /** @param {number} row */
  const failed = (row) => status[example[row]] > 1 || signal[example[row]] > 1;
  /** @param {(row: number) => boolean} test */
  const sumOf = (test) => rows.filter(test).reduce((sum, row) => sum + sums.total[row], 0);
  const containers = changes(recording, selection);
  const restarts = containers.rows.filter((i) => texts[lifecycle.at.kind[i]] === 'replace').length;
  return {
    summary: `${counted(sumOf(isExec), 'exec')}, ${counted(sumOf((row) => !isExec(row)), 'exit')} (${count(sumOf(failed))} failed), `
      + `${counted(restarts, 'restart')}.`,
    title: 'Program',
    rows,
    name: (row) => texts[name[example[row]]] || '(unknown)',
    aside: (row) => listed(containerOf(recording, selection.table, example[row]),
      isExec(row) ? 'started' : exitInWords(status[example[row]] - 1, signal[example[row]] - 1)),
    asideIsLong: true,
    columns: [sums.column('total', 'Count', count)],
    rank: (row) => -Number(failed(row)),
    others: [containers],
  };
}
