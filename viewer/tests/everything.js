// The pages of tests/support/view_tables.py, and how to read their tables.

import { compose, shell } from './fixture.js';

/** @import { Reader } from './fixture.js' */

compose('view_tables');
shell('lookback view everything.lbk && lookback view spans.lbk');

/** Each row of the table that has this title: its name, its aside, then its numbers. @param {Reader} reader @param {string} title */
export function rowsOf(reader, title) {
  return reader.page.$$eval('#table table', (tables, wanted) => {
    const table = tables.find((candidate) => candidate.querySelector('th')?.textContent === wanted);
    return [...table?.querySelectorAll('tbody tr') ?? []].map((row) => (
      [...row.querySelectorAll('.name span, .name small, .number')].map((cell) => cell.textContent ?? '')));
  }, title);
}
