// Faults by the size of their pages.

import { once } from '../data.js';
import { count, size } from '../format.js';
import { groupBy, tally } from './tally.js';

/** @import { Recording } from '../data.js' */
/** @import { Selection } from '../selection.js' */
/** @import { Sheet } from './sheets.js' */

const groupsOf = once((/** @type {Recording} */ { table }) => groupBy(table.fault.at.page_size));

/** @param {Recording} recording @param {Selection} selection @returns {Sheet} */
export function pageSheet(recording, selection) {
  const { page_size: sizes } = selection.table.at;
  const sums = tally(selection, groupsOf(recording));
  return {
    summary: 'Huge pages make large memory faster to reach. Faults count first touches, not accesses.',
    title: 'Page size',
    rows: sums.rows,
    name: (row) => (sizes[sums.example[row]] ? size(sizes[sums.example[row]]) : '(unknown)'),
    aside: () => '',
    columns: [sums.column('total', 'Faults', count), sums.column('events', 'Samples', count)],
  };
}
