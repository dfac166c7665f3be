// Who used each disk and how slow it was, which files held calls up, and whose connections had trouble.

import { lengthOf, once } from '../data.js';
import { count, counted, duration, SECOND, size } from '../format.js';
import { forEachEvent } from '../selection.js';
import { containerKey, containerOf, groupBy, keyFrom, listed, Tally, tally } from './tally.js';
import { opening } from '../wait.js';
import { troubleInWords } from '../words/network.js';

/** @import { Recording, Table } from '../data.js' */
/** @import { Selection } from '../selection.js' */
/** @import { List, Sheet } from './sheets.js' */
/** @import { Key } from './tally.js' */

/** LB_LONG_WAIT. A sample of shorter waits has one file's name on the time of many. */
const LONG_WAIT = 1e7;

/** Rows by container and some keys, and their parts by the name of the process. @param {Recording} recording @param {Table} table @param {Key[]} keys */
function withProcesses(recording, table, ...keys) {
  const rows = groupBy(containerKey(recording, table), ...keys);
  const process = keyFrom(table, (i) => recording.table.threads.at.process[table.at.task[i]]);
  return { rows, process, parts: groupBy(rows.of, process) };
}

const diskGroups = once((/** @type {Recording} */ recording) => {
  const { disk } = recording.table;
  return withProcesses(recording, disk, disk.at.device, disk.at.direction);
});

const networkGroups = once((/** @type {Recording} */ recording) => {
  const { network } = recording.table;
  return withProcesses(recording, network, network.at.kind, network.at.reason, network.at.target, network.at.peer);
});

const fileGroups = once((/** @type {Recording} */ recording) => {
  const { wait } = recording.table;
  return groupBy(containerKey(recording, wait), wait.at.target);
});

/** Gives each row's "mostly by". @param {Recording} recording @param {Selection} selection @param {ReturnType<typeof withProcesses>} groups */
function busiest({ texts }, selection, { rows, process, parts }) {
  const byPart = tally(selection, parts);
  const byRow = new Tally(rows.count);
  for (const part of byPart.rows) byRow.add(rows.of[byPart.example[part]], byPart.example[part], 0, 0, byPart.total[part]);
  return (/** @type {number} */ row) => process[byRow.example[row]] && `mostly by ${texts[process[byRow.example[row]]]}`;
}

/** @param {Recording} recording @param {Selection} chosen @returns {List} */
function slowFiles(recording, chosen) {
  const { texts, table: { wait: table } } = recording;
  const selection = { ...chosen, table };
  const { state, target_kind: kind, target, duration: lasted, weight, count: events } = table.at;
  const [io, file] = [texts.indexOf('io'), texts.indexOf('file')];
  const groups = fileGroups(recording);
  const sums = new Tally(groups.count);
  forEachEvent(selection, (i, amount) => {
    if (state[i] === io && kind[i] === file && !(weight[i] && lasted[i] < LONG_WAIT)) sums.add(groups.of[i], i, events[i], amount, lasted[i]);
  });
  return {
    title: 'Files behind slow calls',
    rows: sums.rows,
    name: (row) => texts[target[sums.example[row]]] || '(unknown)',
    aside: (row) => containerOf(recording, table, sums.example[row]),
    asideIsLong: true,
    columns: [sums.column('total', 'In all', duration), sums.column('longest', 'Longest', duration), sums.column('events', 'Waits', count)],
    leadsTo: (row) => opening(recording, sums.example[row]),
  };
}

/** @param {Recording} recording @param {Selection} selection @returns {Sheet} */
export function diskSheet(recording, selection) {
  const { texts } = recording;
  const { table, range, recorded } = selection;
  const { device, direction, operations, latency, longest } = table.at;
  const groups = diskGroups(recording);
  const sums = new Tally(groups.rows.count);
  const waited = new Float64Array(groups.rows.count);
  forEachEvent(selection, (i, bytes) => {
    sums.add(groups.rows.of[i], i, operations[i], bytes, longest[i]);
    waited[groups.rows.of[i]] += latency[i];
  });
  const mostlyBy = busiest(recording, selection, groups);
  const length = Math.min(lengthOf(range), lengthOf(recorded)) || 1;
  /** Requests that were not timed have no latency. @param {number} time */
  const timed = (time) => (time ? duration(time) : '');
  return {
    summary: sums.rows.length ? `${size(sums.sum('total'))} read and written.` : 'Nothing was read or written here. Disks are summed once a second.',
    title: 'Disk',
    rows: sums.rows,
    name: (row) => `${texts[direction[sums.example[row]]] === 'read' ? 'Reads from' : 'Writes to'} ${texts[device[sums.example[row]]]}`,
    aside: (row) => listed(containerOf(recording, table, sums.example[row]), mostlyBy(row)),
    asideIsLong: true,
    columns: [
      sums.column('total', 'Size', size),
      { key: 'rate', title: 'A second', value: (row) => Math.floor((sums.total[row] * SECOND) / length), show: size, isMinor: true },
      sums.column('events', 'Requests', count, { isMinor: true }),
      { key: 'mean', title: 'Mean', help: 'How long the device took', value: (row) => Math.floor(waited[row] / (sums.events[row] || 1)), show: timed },
      sums.column('longest', 'Longest', timed),
    ],
    others: [slowFiles(recording, selection)],
  };
}

/** @param {Recording} recording @param {Selection} selection @returns {Sheet} */
export function networkSheet(recording, selection) {
  const groups = networkGroups(recording);
  const sums = tally(selection, groups.rows);
  const mostlyBy = busiest(recording, selection, groups);
  return {
    summary: `${counted(sums.sum('total'), 'network error')}. They are summed once a second.`,
    title: 'Trouble with TCP',
    rows: sums.rows,
    name: (row) => troubleInWords(recording, sums.example[row]).replace(/^./, (first) => first.toUpperCase()),
    aside: (row) => listed(containerOf(recording, selection.table, sums.example[row]), mostlyBy(row)),
    asideIsLong: true,
    columns: [sums.column('total', 'Count', count)],
  };
}
