// What each counter did in the chosen time.

import { counterSeries, counterText } from './counters.js';
import { lengthOf } from '../data.js';
import { counted, SECOND } from '../format.js';

/** @import { Recording } from '../data.js' */
/** @import { Selection } from '../selection.js' */
/** @import { Column, Sheet } from './sheets.js' */

/** @param {Recording} recording @param {Selection} selection @returns {Sheet} */
export function counterSheet(recording, { table, threads, range }) {
  const { time, value } = table.at;
  const list = counterSeries(recording).filter((series) => threads[series.thread]).flatMap((series) => {
    const values = series.readings.filter((i) => time[i] >= range.since && time[i] <= range.until)
      .map((i) => value[i]);
    const rise = values.reduce((sum, now, i) => sum + (i && Math.max(now - values[i - 1], 0)), 0);
    return values.length ? [{ series, rise, last: values[values.length - 1] }] : [];
  });
  /** @type {Column['show']} */
  const show = (amount, row) => counterText(list[row].series.name, amount);
  const advice = lengthOf(range) < 2 * SECOND ? ' Most are read once a second: choose a longer time.' : '';
  return {
    summary: `${counted(list.filter(({ rise }) => rise).length, 'counter')} rose.${advice}`,
    title: 'Counter',
    rows: [...list.keys()],
    name: (row) => list[row].series.name,
    aside: (row) => list[row].series.owner,
    columns: [{ key: 'rise', title: 'Rose by', value: (row) => list[row].rise, show },
      { key: 'last', title: 'Last reading', value: (row) => list[row].last, show }],
  };
}
