// Which rows the timeline has, and what each shows before it is opened.

import { byThread, readingsOf } from './bins.js';
import { counted, duration, SECOND } from '../format.js';
import { diskLane, networkLane, processLane, SLOW_REQUEST } from './lanes.js';
import { isDeath, marksByRow } from './marks.js';
import { memoryLane, nearnessToLimit } from './memory.js';

/** @import { Recording } from '../data.js' */
/** @import { Mark } from './marks.js' */
/** @import { Painter } from './paint.js' */
/** @typedef {{label: string, kind: string, lane: () => Painter, trouble: string}} Resource `kind` is that of its findings. */
/**
 * @typedef {object} Plan
 * @property {number} row
 * @property {number[]} members The rows that it draws: itself, or a container's lifetimes.
 * @property {number[]} threads
 * @property {Mark[]} marks
 * @property {Resource[]} pinned Shown without opening the row.
 * @property {Resource[]} others
 * @property {string} trouble A few words; empty for a healthy row.
 */

const VERY_SLOW_REQUEST = 10 * SLOW_REQUEST;
/** In about a second, with one far end. */
const MANY_NETWORK_ERRORS = 50;
/** So many restarts in so short a time are no deploys. */
const [MANY_RESTARTS, LOOP_TIME] = [3, 300 * SECOND];

/**
 * Adds a row for all the lifetimes of each container that was restarted, since a crash loop would
 * otherwise be a staircase of rows. It holds what `--container NAME` chooses.
 * @param {Recording} recording
 */
export function addRestartedRows(recording) {
  const { rows, threads, texts, table: { lifecycle } } = recording;
  const replaced = Array.from(lifecycle.at.task).filter((_, i) => texts[lifecycle.at.kind[i]] === 'replace');
  for (const thread of replaced) {
    const namesakes = rows[threads[thread].row]?.namesakes;
    if (!namesakes || rows.some(({ name }) => name === namesakes.name)) continue;
    const lifetimes = [...rows.keys()].filter((row) => rows[row].namesakes?.name === namesakes.name);
    const held = new Set(lifetimes);
    rows.forEach(({ within }, row) => (held.has(row) || within.some((outer) => held.has(outer))) && within.push(rows.length));
    rows.push({ ...namesakes, within: [], lifetimes });
  }
}

/** @param {Recording} recording @param {number[]} threads @param {Mark[]} marks @returns {Resource[]} Those that it used. */
function resourcesOf(recording, threads, marks) {
  const { disk, network, process } = recording.table;
  /** The greatest of a column; -1 without events. @param {typeof disk} table @param {(event: number) => number} valueOf */
  const most = (table, valueOf) => threads.reduce((so, thread) => (
    byThread(table)(thread).reduce((peak, i) => Math.max(peak, valueOf(i)), so)), -1);
  const fullest = nearnessToLimit(recording, threads);
  const slowest = most(disk, (i) => disk.at.longest[i]);
  const errors = most(network, (i) => network.at.weight[i] / (network.at.count?.[i] || 1));
  const kills = marks.filter(({ kind }) => kind === 'oom').length;
  const nearLimit = fullest ? `${Math.round(100 * fullest)}% of its memory` : '';
  return [
    threads.some((thread) => readingsOf(recording, 'memory.bytes', thread).length) && {
      label: 'Memory', kind: 'memory', lane: () => memoryLane(recording, threads, marks),
      trouble: kills ? counted(kills, 'OOM kill') : nearLimit,
    },
    slowest >= 0 && {
      label: 'Disk', kind: 'disk', lane: () => diskLane(recording, threads),
      trouble: slowest >= VERY_SLOW_REQUEST ? `disk took ${duration(slowest)}` : '',
    },
    errors >= 0 && {
      label: 'Network errors', kind: 'network', lane: () => networkLane(recording, threads),
      trouble: errors >= MANY_NETWORK_ERRORS ? 'network errors' : '',
    },
    most(process, () => 0) >= 0 && { label: 'Execs and exits', kind: 'process', lane: () => processLane(recording, threads), trouble: '' },
  ].filter((resource) => resource !== false);
}

/** The worst first. @param {Mark[]} marks @param {Resource[]} resources */
function troubleOf(marks, resources) {
  /** @param {string} wanted */
  const timesOf = (wanted) => marks.reduce((sum, { kind, times }) => sum + (kind === wanted ? times : 0), 0);
  const [kills, crashes, restarts] = ['oom', 'crash', 'restart'].map(timesOf);
  const isLooping = marks.filter(({ kind }) => kind === 'restart')
    .some(({ time }, i, all) => time - (all[i + 1 - MANY_RESTARTS]?.time ?? -Infinity) < LOOP_TIME);
  return [...new Set([
    kills ? counted(kills, 'OOM kill') : '',
    crashes ? counted(crashes, 'crash', 'crashes') : '',
    isLooping || (restarts && marks.some(isDeath)) ? counted(restarts, 'restart') : '',
    ...resources.map(({ trouble }) => trouble),
  ])].filter(Boolean).join(', ');
}

/** Those in findings first, then those in trouble, then the busiest. @param {Recording} recording @returns {Plan[]} */
export function planRows(recording) {
  const { rows, findings } = recording;
  /** @type {number[][]} */
  const threadsOfRow = rows.map(() => []);
  recording.threads.forEach(({ row }, thread) => threadsOfRow[row]?.push(thread));
  const joined = new Set(rows.flatMap(({ lifetimes }) => lifetimes ?? []));
  const inFindings = findings.flatMap(({ chain, row }) => [...chain, row]);
  const plans = [...rows.keys()].filter((row) => !joined.has(row)).map((row) => {
    const members = rows[row].lifetimes ?? [row];
    const threads = members.flatMap((member) => threadsOfRow[member]);
    const marks = members.flatMap((member) => marksByRow(recording)[member]).sort((a, b) => a.time - b.time);
    const resources = resourcesOf(recording, threads, marks);
    const blamed = findings.filter((finding) => members.includes(finding.row));
    const named = inFindings.findIndex((each) => members.includes(each));
    const pinned = resources.filter(({ kind, trouble }) => trouble || blamed.some((finding) => finding.kind === kind));
    const trouble = troubleOf(marks, resources);
    const tier = named >= 0 ? named : inFindings.length + Number(!trouble);
    return { row, members, threads, marks, pinned, others: resources.filter((each) => !pinned.includes(each)), trouble, tier };
  });
  return plans.sort((a, b) => a.tier - b.tier || a.members[0] - b.members[0]);
}
