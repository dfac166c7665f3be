// What the table holds for each stream, and the sentence above it.

import { pageSheet } from './pages.js';
import { counterSheet } from './readings.js';
import { spanSheet } from './spans.js';
import { waitSheet } from './waits.js';

/**
 * Rows are numbers that only the sheet understands, so that none is built until it is shown.
 * @typedef {object} Column
 * @property {string} key
 * @property {string} title
 * @property {string} [help]
 * @property {(row: number) => number} value
 * @property {(value: number, row: number) => string} show
 * @property {(value: number) => string} [style]
 */
/**
 * @typedef {object} Sheet
 * @property {string} summary
 * @property {string} title Of the names.
 * @property {number[]} rows
 * @property {(row: number) => string} name
 * @property {(row: number) => string} aside
 * @property {boolean} [asideIsLong]
 * @property {Column[]} columns The first two give the usual order.
 */

/** For the streams that are not summed by their stacks. @type {Record<string, typeof waitSheet | undefined>} */
export const SHEETS = { wait: waitSheet, mark: spanSheet, pages: pageSheet, counter: counterSheet };
