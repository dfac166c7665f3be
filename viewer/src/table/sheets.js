// What the table holds for each stream, and the sentence above it.

import { counterSeries, counterText } from './counters.js';
import { lengthOf } from '../data.js';
import { count, counted, duration, percent, SECOND, size } from '../format.js';
import { forEachEvent, recordedLength } from '../selection.js';
import { changeInWords } from '../graph/significance.js';

/** @import { Recording } from '../data.js' */
/** @import { Comparison } from '../graph/significance.js' */
/** @import { Selection } from '../selection.js' */
/** @import { State } from '../state.js' */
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

/** @param {Recording} recording @param {State} state @param {number} events @param {number} weight */
function profileSummary(recording, state, events, weight) {
  const samples = counted(events, 'sample');
  if (!events) return 'No samples here.';
  if (state.stream === 'fault') return `About ${count(weight)} page faults, from ${samples}.`;
  const length = recordedLength(recording, state.stream, state.time ?? recording.range);
  if (state.stream !== 'cpu' || !recording.frequency || length <= 0) return `${samples}.`;
  const time = recording.rateVaries ? weight : (events * SECOND) / recording.frequency;
  const caution = events < 20 ? ' That is too few to trust the shares.' : '';
  return `About ${duration(time)} of CPU time, or ${(time / length).toFixed(2)} CPUs kept busy, `
    + `from ${samples}.${caution}`;
}

/** @param {Recording} recording @param {State} state @param {Comparison} comparison @returns {Sheet} */
export function functionSheet(recording, state, comparison) {
  const { now, hasBaseline } = comparison;
  const { texts, table } = recording;
  const { self, total } = now.functions;
  const all = now.nodes.total.weight[0];
  const rows = [];
  for (let text = 0; text < texts.length; text++) if (total.events[text]) rows.push(text);
  /** @param {number} weight */
  const share = (weight) => percent(weight / all);
  /** @type {Column[]} */
  const columns = [
    { key: 'self', title: 'Itself', help: "The share in the function's own code", value: (row) => self.weight[row], show: share },
    { key: 'total', title: 'With calls', help: 'Its own share, and that of all it called', value: (row) => total.weight[row], show: share },
    { key: 'samples', title: 'Samples', help: 'In its own code', value: (row) => self.events[row], show: count },
  ];
  if (hasBaseline) {
    columns.push({
      key: 'change',
      title: 'Change',
      help: 'With its calls, against the rest of the recording. Blank where chance could explain it.',
      value: (row) => comparison.change('functions', row),
      show: changeInWords,
      style: (factor) => (factor > 1 ? 'more' : 'less'),
    });
  }
  return {
    summary: profileSummary(recording, state, now.nodes.total.events[0], all),
    title: 'Function',
    rows,
    name: (row) => texts[row],
    aside: (row) => texts[table.functions.at.binary[row]],
    columns,
  };
}

/** @typedef {{events: number, total: number, longest: number, example: number}} Tally `example` is the longest event. */

/** @param {Selection} selection @param {(event: number) => string | number} keyOf */
function tally(selection, keyOf) {
  const { duration: lasted } = selection.table.at;
  /** @type {Map<string | number, Tally>} */
  const groups = new Map();
  forEachEvent(selection, (event, amount) => {
    const key = keyOf(event);
    let group = groups.get(key);
    if (!group) groups.set(key, (group = { events: 0, total: 0, longest: 0, example: event }));
    group.events++;
    group.total += amount;
    if (lasted?.[event] >= group.longest) {
      group.longest = lasted[event];
      group.example = event;
    }
  });
  const list = [...groups.values()];
  /** @param {keyof Tally} field @param {string} title @param {Column['show']} show @returns {Column} */
  const column = (field, title, show) => ({ key: field, title, show, value: (row) => list[row][field] });
  /** @param {keyof Tally} field */
  const sum = (field) => list.reduce((so, group) => so + group[field], 0);
  return { list, rows: [...list.keys()], column, sum };
}

/** "waiting for a CPU that batch had". @param {Recording} recording @param {number} wait */
export function waitInWords({ table, texts }, wait) {
  const [state, cause, other, call] = ['state', 'cause', 'other', 'call']
    .map((column) => texts[table.wait.at[column][wait]]);
  if (state === 'runnable') {
    if (cause === 'quota') return 'held by its CPU limit';
    return other ? `waiting for a CPU that ${other} had` : 'waiting for a CPU';
  }
  const earlier = table.wait.at.time[wait] < 0 ? ' since before the recording' : '';
  const ongoing = table.wait.at.ongoing[wait] ? ', still waiting at the end' : '';
  return `${state === 'io' ? 'waiting for I/O' : 'asleep'}${call && ` in ${call}`}${earlier}${ongoing}`;
}

/** @param {Recording} recording @param {Selection} selection @returns {Sheet} */
function waitSheet(recording, selection) {
  const { texts } = recording;
  const { site, call, state, usual, cause, other } = selection.table.at;
  const runnable = texts.indexOf('runnable');
  /** @param {number} i */
  const placeOf = (i) => `${site[i]} ${state[i]} ${state[i] === runnable ? 0 : call[i]} ${usual[i]}`;
  const { list, rows, column, sum } = tally(selection, placeOf);
  // The later entries win, so each place gets the cause behind most of its time.
  const causes = new Map(tally(selection, (i) => `${placeOf(i)} ${cause[i]} ${other[i]}`).list
    .sort((a, b) => a.total - b.total).map(({ example }) => [placeOf(example), example]));
  /** @param {number} i */
  const why = (i) => (usual[i] ? 'usual: ' : '') + waitInWords(recording, causes.get(placeOf(i)) ?? i);
  const noun = selection.skipsUsual ? 'unusual wait' : 'wait';
  return {
    summary: list.length
      ? `${counted(sum('events'), noun)}, ${duration(sum('total'))} in all.` : `No ${noun}s here.`,
    title: 'Waited in',
    rows,
    name: (row) => texts[site[list[row].example]],
    aside: (row) => why(list[row].example),
    asideIsLong: true,
    columns: [column('longest', 'Longest', duration), column('total', 'In all', duration),
      column('events', 'Waits', count)],
  };
}

/** A span counts whole, however little of it is selected. @param {Recording} recording @param {Selection} selection @returns {Sheet} */
function spanSheet({ texts }, selection) {
  const { name, kind, duration: lasted } = selection.table.at;
  /** @param {number} i */
  const keyOf = (i) => name[i] * texts.length + kind[i];
  const { list, rows, column, sum } = tally(selection, keyOf);
  const groups = new Map(list.map((group) => [keyOf(group.example), Object.assign(group, { total: 0 })]));
  forEachEvent(selection, (i) => { /** @type {Tally} */ (groups.get(keyOf(i))).total += lasted[i]; });
  /** @type {Column['show']} */
  const ofSpans = (value, row) => (texts[kind[list[row].example]] === 'span' ? duration(value) : '');
  return {
    summary: list.length ? `The programs marked ${counted(sum('events'), 'event')}.` : 'No spans or marks here.',
    title: 'Name',
    rows,
    name: (row) => texts[name[list[row].example]],
    aside: (row) => texts[kind[list[row].example]],
    columns: [column('longest', 'Longest', ofSpans), column('total', 'In all', ofSpans),
      column('events', 'Count', count)],
  };
}

/** @param {Recording} _ @param {Selection} selection @returns {Sheet} */
function pageSheet(_, selection) {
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

/** @param {Recording} recording @param {Selection} selection @returns {Sheet} */
function counterSheet(recording, { table, threads, range }) {
  const { time, value } = table.at;
  const list = counterSeries(recording).filter((series) => threads[series.thread]).flatMap((series) => {
    const values = series.readings.filter((i) => time[i] >= range.since && time[i] <= range.until)
      .map((i) => value[i]);
    const rise = values.reduce((sum, now, i) => sum + (i && Math.max(now - values[i - 1], 0)), 0);
    return values.length ? [{ series, rise, last: values[values.length - 1] }] : [];
  });
  /** @type {Column['show']} */
  const show = (amount, row) => counterText(list[row].series.name, amount);
  const advice = lengthOf(range) < 2 * SECOND ? ' Most are read once a second: choose a longer time.' : '';
  return {
    summary: `${counted(list.filter(({ rise }) => rise).length, 'counter')} rose.${advice}`,
    title: 'Counter',
    rows: [...list.keys()],
    name: (row) => list[row].series.name,
    aside: (row) => list[row].series.owner,
    columns: [{ key: 'rise', title: 'Rose by', value: (row) => list[row].rise, show },
      { key: 'last', title: 'Last reading', value: (row) => list[row].last, show }],
  };
}

/** For the streams that are not summed by their stacks. @type {Record<string, typeof waitSheet | undefined>} */
export const SHEETS = { wait: waitSheet, mark: spanSheet, pages: pageSheet, counter: counterSheet };
