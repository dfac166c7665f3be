// The order of a table's rows.

/** @import { List } from './sheets.js' */

/**
 * The first `limit` rows in order, without sorting the many that will not be shown.
 * @param {number[]} rows @param {number} limit @param {(a: number, b: number) => number} compare
 */
export function firstInOrder(rows, limit, compare) {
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

/** A key that the list lacks gives its usual order. @param {List} list @param {string} sort */
export function orderOf({ columns, name, rank = () => 0 }, sort) {
  const [first, second = first] = columns;
  const wanted = sort.replace(/^-/, '');
  const column = columns.find(({ key }) => key === wanted);
  const reversed = sort.startsWith('-') && (wanted === 'name' || Boolean(column));
  /** @typedef {(a: number, b: number) => number} Compare */
  /** @type {Compare} */
  const byName = (a, b) => Number(name(a) > name(b)) - Number(name(a) < name(b));
  /** @type {Compare} */
  const byValue = (a, b) => (column ? column.value(b) - column.value(a) : rank(a) - rank(b))
    || first.value(b) - first.value(a) || second.value(b) - second.value(a) || byName(a, b);
  const compare = wanted === 'name' ? byName : byValue;
  return {
    key: wanted === 'name' ? wanted : (column ?? first).key,
    reversed,
    /** @type {Compare} */
    compare: reversed ? (a, b) => compare(b, a) : compare,
  };
}
