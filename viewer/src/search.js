// What the search box matches, in the table and in the graph.

/** @import { List } from './table/sheets.js' */

/** Text that is copied from the page has spaces around it, and line breaks within. @param {string} search */
export function wordsOf(search) {
  return search.toLowerCase().split(/\s+/).filter(Boolean);
}

/** Tells whether a text has every word, in any letter case. @param {string} search */
export function matcher(search) {
  const words = wordsOf(search);
  return (/** @type {string} */ text) => {
    const lower = text.toLowerCase();
    return words.every((word) => lower.includes(word));
  };
}

/** By their names and what stands beside those. @param {List} sheet @param {string} search */
export function matchingRows(sheet, search) {
  const matches = matcher(search);
  return wordsOf(search).length ? sheet.rows.filter((row) => matches(`${sheet.name(row)} ${sheet.term?.(row) ?? ''} ${sheet.aside(row)}`)) : sheet.rows;
}
