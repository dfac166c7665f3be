// What the programs marked.

import { count, counted, duration } from '../format.js';
import { forEachEvent } from '../selection.js';
import { tally } from './tally.js';

/** @import { Recording } from '../data.js' */
/** @import { Selection } from '../selection.js' */
/** @import { Column, Sheet } from './sheets.js' */
/** @import { Tally } from './tally.js' */

/** A span counts whole, however little of it is selected. @param {Recording} recording @param {Selection} selection @returns {Sheet} */
export function spanSheet({ texts }, selection) {
  const { name, kind, duration: lasted } = selection.table.at;
  /** @param {number} i */
  const keyOf = (i) => name[i] * texts.length + kind[i];
  const { list, rows, column, sum } = tally(selection, keyOf);
  const groups = new Map(list.map((group) => [keyOf(group.example), Object.assign(group, { total: 0 })]));
  forEachEvent(selection, (i) => { /** @type {Tally} */ (groups.get(keyOf(i))).total += lasted[i]; });
  /** @type {Column['show']} */
  const ofSpans = (value, row) => (texts[kind[list[row].example]] === 'span' ? duration(value) : '');
  return {
    summary: list.length ? `The programs marked ${counted(sum('events'), 'event')}.` : 'No spans or marks here.',
    title: 'Name',
    rows,
    name: (row) => texts[name[list[row].example]],
    aside: (row) => texts[kind[list[row].example]],
    columns: [column('longest', 'Longest', ofSpans), column('total', 'In all', ofSpans),
      column('events', 'Count', count)],
  };
}
