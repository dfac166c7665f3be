// What holds memory is a level, not a sum over time: see src/output/html/censuses.c.

import { once, slice } from './data.js';
import { SECOND } from './format.js';

/** @import { Range, Recording } from './data.js' */
/** @import { Selection } from './selection.js' */

/** The moment that answers for a time. It is an earlier one where the page has only some. @param {Recording} recording @param {number} time */
export function momentFor({ table: { memory, memoryMoments }, range }, time) {
  const moments = [...memoryMoments.at.time];
  if (moments.length) return moments.findLast((moment) => moment <= time) ?? moments[0];
  return time < Infinity ? time : Math.max(range.until, memory.at.time.at(-1) ?? 0);
}

/** The time for which a report has what the page shows for a range. @param {Recording} recording @param {Range | null} range Null is all. */
export function rangeOfMemory(recording, range) {
  if (!range || !recording.table.memoryMoments.length) return range;
  const until = momentFor(recording, range.until);
  return { since: Math.min(range.since, until), until };
}

/** Visits what the selected processes held. @param {Selection} selection @param {number} moment @param {(row: number, bytes: number) => void} visit */
export function forEachHeld({ table, threads }, moment, visit) {
  const { time, duration, task, weight } = table.at;
  const [, end] = slice(table, { since: moment, until: moment });
  for (let i = 0; i < end; i++) if (threads[task[i]] && moment < time[i] + duration[i]) visit(i, weight[i]);
}

/** LB_CENSUS_RETELL: a process that does not change has its first census up to this far into a recording. */
const RETELL = 30 * SECOND;

/** The times at which processes were seen to begin and to end, by pid. */
const livesOf = once((/** @type {Recording} */ { table: { process, event, threads: { at: { pid } } }, texts }) => {
  /** @type {Map<number, number>[]} */
  const [began, ended] = [new Map(), new Map()];
  const { time, task, kind, summed } = process.at;
  for (let i = 0; i < process.length; i++) if (!summed[i]) (texts[kind[i]] === 'exec' ? began : ended).set(pid[task[i]], time[i]);
  for (let i = 0; i < event.length; i++) if (texts[event.at.name[i]] === 'oom') ended.set(pid[event.at.task[i]], event.at.time[i]);
  return { began, ended };
});

/**
 * The pids of the selected processes that may have been there at a moment, but had no census yet. One that
 * began in the recording is counted as soon as it holds anything.
 * @param {Recording} recording @param {Selection} selection @param {number} moment
 */
export function uncountedAt(recording, { table, threads }, moment) {
  const { table: { threads: { at: { pid } } }, range } = recording;
  const { time, task } = table.at;
  const { began } = livesOf(recording);
  const [counted, uncounted] = [new Set(), new Set()];
  for (let i = 0; i < table.length && time[i] <= range.since + RETELL; i++) {
    const id = pid[task[i]];
    if (threads[task[i]] && !counted.has(id) && !(time[i] > (began.get(id) ?? Infinity))) (time[i] <= moment ? counted : uncounted).add(id);
  }
  return uncounted;
}

/** An OOM kill's victim still counts for a minute. This is their part at a moment. @param {Recording} recording @param {Selection} selection @param {number} moment */
export function heldByTheDead(recording, selection, moment) {
  const [{ pid }, { time, task }] = [recording.table.threads.at, selection.table.at];
  const { ended } = livesOf(recording);
  const dead = new Set();
  let bytes = 0;
  forEachHeld(selection, moment, (row, held) => {
    const end = ended.get(pid[task[row]]) ?? Infinity;
    // A later census is that of another process with the same pid.
    if (end > moment - SECOND || time[row] > end + SECOND) return;
    dead.add(pid[task[row]]);
    bytes += held;
  });
  return { bytes, processes: dead.size };
}
