// Where threads waited, and why: the rows of `report --stream wait --by state,container,function`.

import { once } from '../data.js';
import { count, counted, duration } from '../format.js';
import { containerKey, containerOf, groupBy, keyFrom, listed, selectedPart, Tally, tally } from './tally.js';
import { opening } from '../wait.js';
import { causeInWords, stateAndCall, targetOf } from '../words/waits.js';

/** @import { Recording } from '../data.js' */
/** @import { Selection } from '../selection.js' */
/** @import { Sheet } from './sheets.js' */
/** @import { Target } from '../words/waits.js' */

/** As in a report: below this share of a row's time, its main cause is only "partly" the cause. */
const SOLE_CAUSE = 0.8;
/** A wait's whole length is worth telling if it is this many times its selected part. */
const MUCH_LONGER = 1.1;

/** A place is a row. Its waits have causes, and each cause has targets. */
export const waitGroups = once((/** @type {Recording} */ recording) => {
  const { wait, others } = recording.table;
  const { site, call, state, usual, activity, cause, other, target_kind: kind, target, peer, connection } = wait.at;
  const runnable = recording.texts.indexOf('runnable');
  const places = groupBy(containerKey(recording, wait), site, state, usual, activity,
    keyFrom(wait, (i) => (state[i] === runnable ? 0 : call[i])));
  const processes = groupBy(others.at.container, others.at.process).of;
  const causes = groupBy(places.of, cause, keyFrom(wait, (i) => processes[other[i]]));
  return { places, causes, targets: groupBy(causes.of, kind, target, peer, connection) };
});

/** What some waits' targets have in common. @param {Recording} recording @param {number[]} waits */
function sharedTarget(recording, waits) {
  const shared = targetOf(recording, waits[0]);
  for (const wait of waits.slice(1)) {
    const own = targetOf(recording, wait);
    for (const part of /** @type {(keyof Target)[]} */ (Object.keys(own))) if (own[part] !== shared[part]) shared[part] = '';
  }
  return shared;
}

/** @param {Recording} recording @param {Selection} selection */
function sumUp(recording, selection) {
  const { places, causes, targets } = waitGroups(recording);
  const byTarget = tally(selection, targets, selectedPart(selection));
  const [byPlace, byCause] = [new Tally(places.count), new Tally(causes.count)];
  /** For each place, a wait of each cause and target. @type {number[][]} */
  const kinds = [];
  for (const row of byTarget.rows) {
    const wait = byTarget.example[row];
    byPlace.add(places.of[wait], wait, byTarget.events[row], byTarget.total[row], byTarget.longest[row]);
    byCause.add(causes.of[wait], wait, byTarget.events[row], byTarget.total[row], byTarget.longest[row]);
    (kinds[places.of[wait]] ??= []).push(wait);
  }
  /** @param {number} wait */
  const caused = (wait) => byCause.total[causes.of[wait]];
  /** @param {number} place */
  const mainCause = (place) => {
    const wait = kinds[place].reduce((best, next) => (caused(next) > caused(best) ? next : best));
    const words = causeInWords(recording, wait);
    return words && caused(wait) < SOLE_CAUSE * byPlace.total[place] ? `partly ${words}` : words;
  };
  return { byPlace, kinds, mainCause };
}

/** @param {Recording} recording @param {Selection} selection @returns {Sheet} */
function sheetOf(recording, selection) {
  const { site, usual, ongoing, duration: lasted } = selection.table.at;
  const { byPlace, kinds, mainCause } = sumUp(recording, selection);
  const { example, longest, rows } = byPlace;
  /** @param {number} row */
  const aside = (row) => {
    const wait = example[row];
    const whole = `${byPlace.events[row] > 1 ? 'the longest ' : ''}${duration(lasted[wait])} ${ongoing[wait] ? 'so far' : 'from start to end'}`;
    return listed(containerOf(recording, selection.table, wait), usual[wait] && 'usual',
      [stateAndCall(recording, wait, sharedTarget(recording, kinds[row])), mainCause(row)].filter(Boolean).join(', '),
      !usual[wait] && lasted[wait] > MUCH_LONGER * longest[row] && whole);
  };
  /** @type {string[]} */
  const asides = [];
  const noun = selection.skipsUsual ? 'unusual wait' : 'wait';
  return {
    summary: rows.length ? `${counted(byPlace.sum('events'), noun)}, ${duration(byPlace.sum('total'))} in all.` : `No ${noun}s here.`,
    title: 'Waited in',
    rows,
    name: (row) => recording.texts[site[example[row]]],
    aside: (row) => (asides[row] ??= aside(row)),
    asideIsLong: true,
    columns: [
      byPlace.column('longest', 'Longest', duration, { help: 'The longest wait, as far as it lies in the chosen time' }),
      byPlace.column('total', 'In all', duration),
      byPlace.column('events', 'Waits', count, { isMinor: true }),
    ],
    rank: (row) => usual[example[row]],
    scale: (row) => usual[example[row]],
    leadsTo: (row) => opening(recording, example[row]),
  };
}

/** @type {{subject: string, sheet: Sheet} | undefined} */
let latest;

/** It is kept, since each letter of a search reads every row's words. @param {Recording} recording @param {Selection} selection */
export function waitSheet(recording, selection) {
  const subject = JSON.stringify([selection.key, selection.range]);
  if (latest?.subject !== subject) latest = { subject, sheet: sheetOf(recording, selection) };
  return latest.sheet;
}
