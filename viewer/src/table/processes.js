// Execs and exits, and containers' starts, ends and restarts.

import { datedMoment } from '../clock.js';
import { once } from '../data.js';
import { count, counted, duration } from '../format.js';
import { forEachEvent } from '../selection.js';
import { containerKey, containerOf, groupBy, listed, tally } from './tally.js';
import { deedInWords, endOf, hasFailed } from '../words/processes.js';
import { otherOf } from '../words/waits.js';

/** @import { Recording } from '../data.js' */
/** @import { Selection } from '../selection.js' */
/** @import { List, Sheet } from './sheets.js' */

const groupsOf = once((/** @type {Recording} */ recording) => {
  const { process } = recording.table;
  return groupBy(containerKey(recording, process), process.at.kind, process.at.name, process.at.status, process.at.signal);
});

/** @param {Recording} recording @param {Selection} selection @returns {List} */
function changes(recording, selection) {
  const { texts, table: { lifecycle: table } } = recording;
  const { time, kind, lifetime, other } = table.at;
  /** @type {number[]} */
  const events = [];
  forEachEvent({ ...selection, table }, (i) => events.push(i));
  // A start that replaces another comes as two events.
  const restarted = new Set(events.filter((i) => texts[kind[i]] === 'replace').map((i) => containerOf(recording, table, i)));
  return {
    title: 'Container',
    rows: events.filter((i) => texts[kind[i]] !== 'start' || !restarted.has(containerOf(recording, table, i))),
    name: (i) => containerOf(recording, table, i),
    aside: (i) => ({ start: 'started', end: 'ended' }[texts[kind[i]]] ?? `took the place of ${otherOf(recording, other[i]).container || 'another'}`),
    asideIsLong: true,
    columns: [
      { key: 'time', title: 'Time', value: (i) => time[i], show: (at) => datedMoment(recording, at, 3) },
      { key: 'lived', title: 'Lived', value: (i) => lifetime[i] - 1, show: (lived) => (lived < 0 ? '' : duration(lived)) },
    ],
    scale: null,
  };
}

/** @param {Recording} recording @param {Selection} selection @returns {Sheet} */
export function processSheet(recording, selection) {
  const { texts, table: { lifecycle } } = recording;
  const { kind, name } = selection.table.at;
  const sums = tally(selection, groupsOf(recording));
  const { rows, example } = sums;
  /** @param {number} row */
  const isExec = (row) => texts[kind[example[row]]] === 'exec';
  /** @param {number} row */
  const failed = (row) => hasFailed(recording, example[row]);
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
    aside: (row) => listed(containerOf(recording, selection.table, example[row]), deedInWords(recording, example[row])),
    asideIsLong: true,
    columns: [sums.column('total', 'Count', count)],
    // Scripts and health checks exit with a status all day.
    rank: (row) => -Number(failed(row)) - Number(endOf(recording, example[row]).signal > 0),
    others: [containers],
  };
}
