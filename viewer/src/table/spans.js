// What the programs marked. A span counts whole, however little of it is selected.

import { once } from '../data.js';
import { count, counted, duration } from '../format.js';
import { stepAt } from '../resolution.js';
import { forEachEvent } from '../selection.js';
import { choosing, containerKey, containerOf, groupBy, listed, Tally } from './tally.js';

/** @import { Recording } from '../data.js' */
/** @import { Selection } from '../selection.js' */
/** @import { Column, Sheet } from './sheets.js' */

const groupsOf = once((/** @type {Recording} */ recording) => {
  const { mark } = recording.table;
  return groupBy(containerKey(recording, mark), mark.at.name, mark.at.kind);
});

/** @param {Recording} recording @param {Selection} selection @returns {Sheet} */
export function spanSheet(recording, selection) {
  const { texts } = recording;
  const { table } = selection;
  const { time, name, kind, duration: lasted, weight, count: events, summed, ongoing, trace_id: trace } = table.at;
  const groups = groupsOf(recording);
  const sums = new Tally(groups.count);
  const { example, rows } = sums;
  forEachEvent(selection, (i) => sums.add(groups.of[i], i, events[i], weight[i] || lasted[i], lasted[i]));
  /** @param {number} row */
  const isSpan = (row) => texts[kind[example[row]]] === 'span';
  /** @type {Column['show']} */
  const ofSpans = (value, row) => (isSpan(row) ? duration(value) : '');
  const spans = rows.filter(isSpan).reduce((sum, row) => sum + sums.events[row], 0);
  return {
    summary: rows.length ? `${counted(spans, 'span')} and ${counted(sums.sum('events') - spans, 'mark')}. A row leads to its slowest.`
      : 'No spans or marks here.',
    title: 'Name',
    rows,
    name: (row) => texts[name[example[row]]],
    aside: (row) => {
      const slowest = example[row];
      return listed(containerOf(recording, table, slowest), !isSpan(row) && texts[kind[slowest]],
        ongoing[slowest] && 'the slowest had not ended', trace[slowest] && `slowest in trace ${texts[trace[slowest]]}`);
    },
    asideIsLong: true,
    columns: [sums.column('longest', 'Longest', ofSpans), sums.column('total', 'In all', ofSpans), sums.column('events', 'Count', count)],
    leadsTo: (row) => {
      const slowest = example[row];
      const step = summed[slowest] ? stepAt(recording, time[slowest]) : null;
      return { ...choosing(recording, table, slowest), ...step && { time: step, tid: '' } };
    },
  };
}
