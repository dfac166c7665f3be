// What the tables hold for each stream, and the sentence above them.

import { diskSheet, networkSheet } from './devices.js';
import { pageSheet } from './pages.js';
import { processSheet } from './processes.js';
import { counterSheet } from './readings.js';
import { spanSheet } from './spans.js';
import { waitSheet } from './waits.js';

/** @import { State } from '../state.js' */
/**
 * Rows are numbers that only the sheet understands, so that none is built until it is shown.
 * @typedef {object} Column
 * @property {string} key
 * @property {string} title
 * @property {string} [help]
 * @property {(row: number) => number} value
 * @property {(value: number, row: number) => string | Element} show
 * @property {(value: number, row: number) => string} [style]
 * @property {boolean} [isMinor] It gives way in a narrow pane.
 */
/**
 * @typedef {object} List One table.
 * @property {string} title Of the names.
 * @property {number[]} rows
 * @property {(row: number) => string} name
 * @property {(row: number) => string} [term] What a report calls it, if that differs. A search finds this too.
 * @property {(row: number) => string} aside
 * @property {boolean} [asideIsLong] It wraps under the name, where another is left out.
 * @property {Column[]} columns The first two give the usual order.
 * @property {(row: number) => number} [rank] In the usual order it comes before them, lowest first. Rows above 0 are faint.
 * @property {((row: number) => string | number) | null} [scale] Bars compare the rows that share one. Null for no bars.
 * @property {(row: number) => Partial<State>} [leadsTo] What a click changes.
 */
/** @typedef {List & {summary: string, others?: List[]}} Sheet */

/** For the streams that are not summed by their stacks. @type {Record<string, typeof waitSheet | undefined>} */
export const SHEETS = {
  wait: waitSheet,
  mark: spanSheet,
  counter: counterSheet,
  disk: diskSheet,
  network: networkSheet,
  process: processSheet,
  pages: pageSheet,
};
