// Shows a sheet as a sortable table.

import { all, byId, make } from '../dom.js';
import { count } from '../format.js';
import { STREAMS } from '../streams.js';

/** @import { Sheet } from './sheets.js' */
/** @import { Store } from '../state.js' */

const FIRST_ROWS = 30;
const MORE_ROWS = 500;

/**
 * The first `limit` rows in order, without sorting the many that will not be shown.
 * @param {number[]} rows @param {number} limit @param {(a: number, b: number) => number} compare
 */
function firstInOrder(rows, limit, compare) {
  /** @type {number[]} */
  let kept = [];
  let last = -1;
  for (const row of rows) {
    if (last >= 0 && compare(row, last) >= 0) continue;
    if (kept.push(row) < 2 * limit) continue;
    kept = kept.sort(compare).slice(0, limit);
    last = kept[limit - 1];
  }
  return kept.sort(compare).slice(0, limit);
}

/** @param {Sheet} sheet @param {string} sort */
function orderOf(sheet, sort) {
  const [first, second] = sheet.columns;
  const wanted = sort.replace(/^-/, '');
  const column = sheet.columns.find(({ key }) => key === wanted) ?? first;
  const sign = sort.startsWith('-') ? -1 : 1;
  /** @param {number} a @param {number} b */
  const byName = (a, b) => Number(sheet.name(a) > sheet.name(b)) - Number(sheet.name(a) < sheet.name(b));
  /** @param {number} a @param {number} b */
  const byValue = (a, b) => column.value(b) - column.value(a) || first.value(b) - first.value(a)
    || second.value(b) - second.value(a) || byName(a, b);
  const compare = wanted === 'name' ? byName : byValue;
  return {
    key: wanted === 'name' ? wanted : column.key,
    reversed: sign < 0,
    compare: (/** @type {number} */ a, /** @type {number} */ b) => sign * compare(a, b),
  };
}

export class TableView {
  /** @param {Store} store */
  constructor(store) {
    this.store = store;
    this.element = byId('table');
    this.limit = FIRST_ROWS;
    this.subject = '';
  }

  /** @param {Sheet} sheet @param {ReturnType<typeof orderOf>} order */
  head(sheet, order) {
    const columns = [{ key: 'name', title: sheet.title, help: '' }, ...sheet.columns];
    return make('thead', {}, make('tr', {}, ...columns.map(({ key, title, help }) => {
      const isSorted = key === order.key;
      const onclick = () => this.store.set({ sort: isSorted && !order.reversed ? `-${key}` : key });
      const direction = (key === 'name') === order.reversed ? 'descending' : 'ascending';
      return make('th', { className: key === 'name' ? '' : 'number', ariaSort: isSorted ? direction : null },
        make('button', { onclick, title: help ?? '' }, title));
    })));
  }

  /** @param {Sheet} sheet @param {number} row @param {number} largest */
  row(sheet, row, largest) {
    const { store } = this;
    const [name, aside] = [sheet.name(row), sheet.aside(row)];
    const label = make('td', { className: 'name', title: `${name}\n${aside}` },
      make('div', { className: sheet.asideIsLong ? '' : 'one-line' }, make('span', {}, name), make('small', {}, aside)));
    label.style.setProperty('--share', String(largest && sheet.columns[0].value(row) / largest));
    const line = make('tr', {}, label, ...sheet.columns.map(({ value, show, style }) => (
      make('td', { className: `number ${style?.(value(row)) ?? ''}` }, show(value(row), row)))));
    if (!STREAMS[store.state.stream].cost) return line;
    const isChosen = name === store.state.function;
    const choose = () => store.set({ function: isChosen ? '' : name }, false);
    line.tabIndex = 0;
    line.ariaCurrent = String(isChosen);
    // Dragging over a name to copy it ends in a click too.
    line.onclick = () => getSelection()?.isCollapsed && choose();
    line.onkeydown = (event) => event.key === 'Enter' && choose();
    return line;
  }

  /** @param {Sheet} sheet @param {number} shown @param {number} matching */
  foot(sheet, shown, matching) {
    const cell = make('td', { colSpan: sheet.columns.length + 1 });
    const onclick = () => {
      this.limit += MORE_ROWS;
      this.draw(sheet);
    };
    if (shown < matching) cell.append(make('button', { onclick }, `Show more (${count(matching - shown)} left)`));
    if (!matching) cell.append(sheet.rows.length ? 'Nothing matches the search.' : 'Nothing in this selection.');
    return make('tfoot', {}, make('tr', {}, cell));
  }

  /** @param {Sheet} sheet */
  draw(sheet) {
    const { search, sort, stream, time, container } = this.store.state;
    const subject = JSON.stringify([search, stream, time, container]);
    if (subject !== this.subject) this.limit = FIRST_ROWS;
    this.subject = subject;

    const wanted = search.toLowerCase();
    const rows = wanted ? sheet.rows.filter((row) => sheet.name(row).toLowerCase().includes(wanted)) : sheet.rows;
    const order = orderOf(sheet, sort);
    const shown = firstInOrder(rows, this.limit, order.compare);
    const largest = rows.reduce((most, row) => Math.max(most, sheet.columns[0].value(row)), 0);
    const stops = () => all(this.element, 'button, [tabindex]');
    const focused = stops().findIndex((stop) => stop === document.activeElement);
    this.element.style.setProperty('--tint', `var(--${STREAMS[stream].colour})`);
    this.element.replaceChildren(this.head(sheet, order),
      make('tbody', {}, ...shown.map((row) => this.row(sheet, row, largest))),
      this.foot(sheet, shown.length, rows.length));
    stops()[focused]?.focus({ preventScroll: true });
  }
}
