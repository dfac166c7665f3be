// Faults by the size of their pages.

import { count, size } from '../format.js';
import { tally } from './tally.js';

/** @import { Recording } from '../data.js' */
/** @import { Selection } from '../selection.js' */
/** @import { Sheet } from './sheets.js' */

/** @param {Recording} _ @param {Selection} selection @returns {Sheet} */
export function pageSheet(_, selection) {
  const { page_size: sizes } = selection.table.at;
  const { list, rows, column } = tally(selection, (i) => sizes[i]);
  return {
    summary: 'Huge pages make large memory faster to reach. Faults count first touches, not accesses.',
    title: 'Page size',
    rows,
    name: (row) => (sizes[list[row].example] ? size(sizes[list[row].example]) : '(unknown)'),
    aside: () => '',
    columns: [column('total', 'Faults', count), column('events', 'Samples', count)],
  };
}
