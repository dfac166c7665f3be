// Crashes and OOM kills, which share their stream with the samples of perf events.

import { datedMoment } from '../clock.js';
import { count, counted, SECOND } from '../format.js';
import { forEachEvent } from '../selection.js';
import { streamsOf } from '../streams.js';
import { containerOf } from './tally.js';
import { deathInWords } from '../words/processes.js';

/** @import { Recording } from '../data.js' */
/** @import { Selection } from '../selection.js' */
/** @import { List } from './sheets.js' */

/** So much of the time before a death is chosen with it. */
const LEAD_UP = 10 * SECOND;

/** @param {string} name @param {number} events */
function sumInWords(name, events) {
  if (name === 'oom') return counted(events, 'OOM kill');
  return name === 'crash' ? counted(events, 'crash', 'crashes') : `${counted(events, 'sample')} of ${name || 'an event'}`;
}

/** What the table of functions cannot tell. @param {Recording} recording @param {Selection} selection @returns {{summary: string, others: List[]}} */
export function eventsByName(recording, selection) {
  const { texts, range } = recording;
  const { table } = selection;
  const { time, name, count: events } = table.at;
  /** @type {Map<string, number>} */
  const sums = new Map();
  /** @type {number[]} */
  const rows = [];
  forEachEvent(selection, (i) => {
    sums.set(texts[name[i]], (sums.get(texts[name[i]]) ?? 0) + events[i]);
    if (deathInWords(recording, i)) rows.push(i);
  });
  return {
    summary: sums.size ? `${[...sums].map((sum) => sumInWords(...sum)).join(', ')}.` : 'No events here.',
    others: [{
      title: 'Crashes and OOM kills',
      rows,
      name: (i) => deathInWords(recording, i),
      aside: (i) => containerOf(recording, table, i) + (events[i] > 1 ? `, ${count(events[i])} like it` : ''),
      asideIsLong: true,
      columns: [{ key: 'time', title: 'Time', value: (i) => time[i], show: (at) => datedMoment(recording, at, 1) }],
      scale: null,
      leadsTo: (i) => ({
        stream: texts[name[i]] === 'oom' && streamsOf(recording).includes('memory') ? 'memory' : 'event',
        time: { since: Math.max(time[i] - LEAD_UP, range.since), until: Math.min(time[i] + 1, range.until) },
        container: containerOf(recording, table, i), tid: '', finding: '', function: '', search: '', sort: '', zoom: [],
      }),
    }],
  };
}
