// Shows a sheet as sortable tables.

import { period } from '../clock.js';
import { all, byId, make } from '../dom.js';
import { count } from '../format.js';
import { namesAmong } from '../names.js';
import { firstInOrder, orderOf } from './order.js';
import { addChoosing, makeStop } from './rows.js';
import { matchingRows } from '../search.js';
import { STREAMS } from '../streams.js';

/** @import { List, Sheet } from './sheets.js' */
/** @import { State, Store } from '../state.js' */

const FIRST_ROWS = 30;
/** So that a table does not hide those below it. */
const FIRST_ROWS_ABOVE = 6;
const MORE_ROWS = 500;
/** As in table.css. */
const [NARROWEST_TABLE, WIDEST_GRID] = [470, 1400];

/** Gives each row's share of the longest bar. @param {List} list @param {number[]} rows */
function barsOf({ scale = () => 0, columns: [{ value }] }, rows) {
  if (!scale) return () => 0;
  const largest = new Map();
  for (const row of rows) largest.set(scale(row), Math.max(largest.get(scale(row)) ?? 0, value(row)));
  return (/** @type {number} */ row) => value(row) / (largest.get(scale(row)) || 1);
}

/** A click on a trace's id selects it whole, for copying. @param {string} aside */
function asideOf(aside) {
  return make('small', {}, ...aside.split(/\b([\da-f]{16,})\b/).map((part, i) => (i % 2 ? make('code', {}, part) : part)));
}

/** @param {{isMinor?: boolean}} column */
function classOf({ isMinor }) {
  return isMinor ? 'number minor' : 'number';
}

export class TableView {
  /** @param {Store} store */
  constructor(store) {
    this.store = store;
    // The page comes with one table, for readers without scripts.
    this.element = make('div', { id: 'table' });
    byId('table').replaceWith(this.element);
    this.scroller = /** @type {HTMLElement} */ (this.element.parentElement);
    /** The rows that were asked for beyond the first, by title. @type {Map<string, number>} */
    this.more = new Map();
    this.subject = '';
    this.look = '';
    /** What was last chosen, to return to. */
    this.chosen = '';
  }

  /** @param {List} list @param {ReturnType<typeof orderOf>} order */
  head(list, order) {
    const columns = [{ key: 'name', title: list.title, help: '', isMinor: false }, ...list.columns];
    return make('thead', {}, make('tr', {}, ...columns.map((column) => {
      const { key, title, help } = column;
      const isSorted = key === order.key;
      const onclick = () => this.store.set({ sort: isSorted && !order.reversed ? `-${key}` : key });
      const direction = (key === 'name') === order.reversed ? 'descending' : 'ascending';
      const button = make('button', { onclick, title: help ?? '' }, title);
      button.dataset.key = `${list.title} ${key}`;
      return make('th', { className: key === 'name' ? '' : classOf(column), ariaSort: isSorted ? direction : null }, button);
    })));
  }

  /** @param {List} list @param {number} row @param {HTMLElement} label @param {number} bar */
  row(list, row, label, bar) {
    const { store } = this;
    const [name, aside] = [list.name(row), list.aside(row)];
    const first = make('td', { className: 'name', title: `${list.term?.(row) ?? name}\n${aside}` },
      make('div', { className: list.asideIsLong ? '' : 'one-line' }, label, asideOf(aside)));
    first.style.setProperty('--share', String(bar));
    const line = make('tr', { className: (list.rank?.(row) ?? 0) > 0 ? 'faint' : '' }, first, ...list.columns.map((column) => {
      const value = column.value(row);
      return make('td', { className: `${classOf(column)} ${column.style?.(value, row) ?? ''}` }, column.show(value, row));
    }));
    const hasGraph = Boolean(STREAMS[store.state.stream].cost);
    const key = (line.dataset.key = `${list.title} ${row}`);
    if (hasGraph) line.dataset.function = name;
    if (!hasGraph && !list.leadsTo) return line;
    addChoosing(line, () => {
      this.chosen = key;
      store.set(list.leadsTo?.(row) ?? { function: name === store.state.function ? '' : name });
    });
    return line;
  }

  /** @param {Sheet} sheet @param {List} list @param {number[]} rows Those that match. @param {number} firstRows */
  table(sheet, list, rows, firstRows) {
    const order = orderOf(list, this.store.state.sort);
    const more = this.more.get(list.title) ?? 0;
    const shown = firstInOrder(rows, firstRows + more, order.compare);
    const [labelOf, barOf] = [namesAmong(shown.map(list.name)), barsOf(list, rows)];
    const lines = shown.map((row) => this.row(list, row, labelOf(list.name(row)), barOf(row)));
    const stop = lines.find((line) => line.dataset.function === this.store.state.function) ?? lines[0];
    if (stop.hasAttribute('tabindex')) makeStop(stop);
    const table = make('table', {}, this.head(list, order), make('tbody', {}, ...lines));
    if (shown.length === rows.length) return table;
    const onclick = () => {
      this.more.set(list.title, more + (more || firstRows === FIRST_ROWS ? MORE_ROWS : FIRST_ROWS));
      this.fill(sheet);
    };
    table.append(make('tfoot', {}, make('tr', {}, make('td', { colSpan: list.columns.length + 1 },
      make('button', { onclick }, `Show more (${count(rows.length - shown.length)} left)`)))));
    return table;
  }

  /** Says what matched nothing, and offers to drop each part of that. @param {boolean} hasRows Whether any are selected. */
  nothing(hasRows) {
    const { recording, state: { search, container, tid, time, stream, usual } } = this.store;
    /** @param {string} label @param {Partial<State>} change */
    const offer = (label, change) => make('button', { onclick: () => this.store.set(change) }, label);
    const whose = container && ` of ${tid && `thread ${tid} in `}${container}`;
    const where = `${whose} ${time ? `from ${period(recording, time)}` : 'in the whole recording'}`;
    return make('div', { className: 'nothing' },
      make('p', {}, hasRows ? `“${search.trim()}” matches no row${where}.` : `There is nothing${where}.`),
      ...hasRows ? [offer('Drop the search', { search: '' })] : [],
      ...stream === 'wait' && !usual ? [offer('Include the usual waits', { usual: 'yes' })] : [],
      ...container ? [offer('All containers', { container: '', tid: '', finding: '', zoom: [] })] : [],
      ...time ? [offer('The whole recording', { time: null, finding: '' })] : []);
  }

  /** Focuses the control or row that has a key, or else the one in a place. @param {string | undefined} key @param {number} place */
  focus(key, place) {
    const stops = all(this.element, 'button, [tabindex]');
    (stops.find((stop) => key && stop.dataset.key === key) ?? stops[Math.min(place, stops.length - 1)])?.focus({ preventScroll: true });
  }

  /** Several rows may have the chosen function, and a link or the timeline may have chosen it. */
  takeFocus() {
    const current = all(this.element, '[aria-current="true"]');
    (current.find((row) => row.dataset.key === this.chosen) ?? current[0] ?? all(this.element, 'tr[tabindex], button')[0])?.focus();
  }

  get tablesAcross() {
    return Math.max(Math.floor(Math.min(this.scroller.offsetWidth, WIDEST_GRID) / NARROWEST_TABLE), 1);
  }

  markFunction() {
    for (const line of all(this.element, '[data-function]')) line.ariaCurrent = String(line.dataset.function === this.store.state.function);
  }

  /** @param {Sheet} sheet */
  fill(sheet) {
    const { search, stream } = this.store.state;
    const lists = [sheet, ...sheet.others ?? []].filter((list) => list.rows.length);
    const found = lists.map((list) => ({ list, rows: matchingRows(list, search) })).filter(({ rows }) => rows.length);
    const stops = all(this.element, 'button, [tabindex]');
    const focused = stops.findIndex((stop) => stop === document.activeElement);
    this.element.style.setProperty('--tint', `var(--${STREAMS[stream].colour})`);
    const above = found.length > 1 ? found.length - ((found.length - 1) % this.tablesAcross) - 1 : 0;
    this.element.replaceChildren(...found.map(({ list, rows }, i) => this.table(sheet, list, rows, i < above ? FIRST_ROWS_ABOVE : FIRST_ROWS)));
    if (!found.length) this.element.append(this.nothing(lists.length > 0));
    this.markFunction();
    if (focused >= 0) this.focus(stops[focused].dataset.key, focused);
  }

  /** Rows that would be the same stay, and with them any text that is selected. @param {Sheet} sheet */
  draw(sheet) {
    const { search, stream, time, container, tid, sort, usual, flame, group } = this.store.state;
    const subject = JSON.stringify([search, stream, time, container, tid]);
    const look = JSON.stringify([subject, sort, usual, flame, group, sheet.others && this.tablesAcross]);
    const [isNew, isSame] = [subject !== this.subject, look === this.look];
    Object.assign(this, { subject, look });
    if (isNew) this.more.clear();
    if (isSame) this.markFunction();
    else this.fill(sheet);
    if (isNew) this.scroller.scrollTo(0, 0);
  }
}
