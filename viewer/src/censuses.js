// What holds memory is a level, not a sum over time: see src/output/html/censuses.c.

import { slice } from './data.js';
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

/** The pids of the selected processes that may have been there at a moment, but had no census yet. @param {Recording} recording @param {Selection} selection @param {number} moment */
export function uncountedAt({ table: { threads: { at: { pid } } }, range }, { table, threads }, moment) {
  const { time, task } = table.at;
  const [counted, uncounted] = [new Set(), new Set()];
  for (let i = 0; i < table.length && time[i] <= range.since + RETELL; i++) {
    if (threads[task[i]] && !counted.has(pid[task[i]])) (time[i] <= moment ? counted : uncounted).add(pid[task[i]]);
  }
  return uncounted;
}
