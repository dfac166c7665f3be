// What each counter did in the chosen time. Each unit has a table of its own, and so have levels.

import { counterLabel, counterSeries, counterText, isLevel } from '../counters.js';
import { lengthOf, slice } from '../data.js';
import { count, counted, SECOND } from '../format.js';
import { sparkline } from './sparkline.js';

/** @import { Recording } from '../data.js' */
/** @import { Selection } from '../selection.js' */
/** @import { Series } from '../counters.js' */
/** @import { Column, List, Sheet } from './sheets.js' */
/** @typedef {{series: Series, readings: number[], first: number, last: number, peak: number, rise: number, moved: boolean, growth: number}} Course */

/** A level has grown steadily if it rose by no more than this many times what it gained. */
const STEADY = 1.5;

/** Among counts, a kill is always news, and a limit's periods never are. */
const RANKS = new Map([['memory.oom_kills', -1], ['cpu.periods', 1]]);

/**
 * `growth` tells a leak from a swing. It is what a level gained up to its peak if it went straight there, even if
 * a kill then ended that. Otherwise it is how far its troughs rose, as those of a collected heap do.
 * @param {Series} series @param {number[]} readings @param {ArrayLike<number>} value @returns {Course}
 */
function courseOf(series, readings, value) {
  const first = value[readings[0]];
  const troughs = [Infinity, Infinity];
  let [last, peak, rise] = [first, first, 0];
  for (let i = 0; i < readings.length; i++) {
    const now = value[readings[i]];
    const half = Number(2 * i >= readings.length);
    troughs[half] = Math.min(troughs[half], now);
    rise += Math.max(now - last, 0);
    peak = Math.max(peak, now);
    last = now;
  }
  const growth = rise <= STEADY * (peak - first) ? peak - first : Math.max(troughs[1] - troughs[0], 0);
  return { series, readings, first, last, peak, rise, moved: rise > 0 || last !== first, growth };
}

/** @param {string} name */
function kindOf(name) {
  if (isLevel(name)) return 'level';
  if (name.endsWith('_ns')) return 'time';
  return name.endsWith('_bytes') ? 'data' : 'count';
}

/** @param {Recording} recording @param {Selection} selection @returns {Sheet} */
export function counterSheet(recording, { table, threads, range }) {
  const { time, value } = table.at;
  const [firstReading, end] = slice(table, range);
  const courses = counterSeries(recording).filter((series) => threads[series.thread]).flatMap((series) => {
    const isWhole = series.readings[0] >= firstReading && series.readings[series.readings.length - 1] < end;
    const readings = isWhole ? series.readings : series.readings.filter((i) => i >= firstReading && i < end);
    return readings.length ? [courseOf(series, readings, value)] : [];
  });
  /** @param {number} row */
  const nameOf = (row) => courses[row].series.name;
  /** @param {'first' | 'last' | 'peak' | 'rise'} key @param {string} title @param {boolean} isMinor @returns {Column} */
  const figure = (key, title, isMinor = false) => (
    { key, title, isMinor, value: (row) => courses[row][key], show: (amount, row) => counterText(nameOf(row), amount) });
  /** @param {string} kind @param {string} title @param {Partial<List>} more @returns {List} */
  const list = (kind, title, more = {}) => ({
    title,
    rows: [...courses.keys()].filter((row) => kindOf(nameOf(row)) === kind),
    name: (row) => counterLabel(nameOf(row)),
    term: nameOf,
    aside: (row) => courses[row].series.owner,
    asideIsLong: true,
    columns: [figure('rise', 'Rose by'), figure('last', 'Last')],
    rank: (row) => (courses[row].moved ? RANKS.get(nameOf(row)) ?? 0 : 2),
    ...more,
  });
  /** @type {Column} */
  const growth = {
    key: 'growth',
    title: 'Growth',
    help: 'From zero up to the peak. What keeps growing comes before what swings.',
    value: (row) => courses[row].growth,
    show: (_, row) => sparkline(courses[row].readings.map((i) => [time[i], value[i]])),
  };
  const advice = lengthOf(range) < 2 * SECOND ? ' Most are read once a second: choose a longer time.' : '';
  return {
    summary: `${count(courses.filter(({ moved }) => moved).length)} of ${counted(courses.length, 'counter')} moved.${advice}`,
    ...list('level', 'Memory', { columns: [growth, figure('first', 'First', true), figure('last', 'Last'), figure('peak', 'Peak')], scale: null }),
    others: [list('time', 'Time'), list('data', 'Data'), list('count', 'Counts', { scale: nameOf })],
  };
}
