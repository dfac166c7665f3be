// A container's memory against its limit. The page cache fills any limit in time and does no harm,
// so what counts as near the limit is the part that the kernel cannot drop.

import { Peaks, readingsOf } from './bins.js';
import { colour } from '../dom.js';
import { SECOND, size } from '../format.js';
import { paintGaps } from './gaps.js';
import { marksByRow, paintMarks } from './marks.js';
import { binCount, paintArea, paintScale } from './paint.js';

/** @import { Recording } from '../data.js' */
/** @import { Mark } from './marks.js' */
/** @import { Painter } from './paint.js' */
/** @typedef {{since: number, until: number, bytes: number, held: number, limit: number}} Level The limit is 0 where there is none. */

const NEAR_THE_LIMIT = 0.85;
/** An idle container is read about once a minute. */
const LONGEST_SILENCE = 65 * SECOND;

/**
 * Gives a counter's value at times that never go back; NaN if it has none.
 * @param {Recording} recording @param {string} name @param {number} thread
 */
function follower(recording, name, thread) {
  const { time, value } = recording.table.counter.at;
  const readings = readingsOf(recording, name, thread);
  let at = 0;
  return (/** @type {number} */ now) => {
    while (at + 1 < readings.length && time[readings[at + 1]] <= now) at++;
    return readings.length ? value[readings[at]] : NaN;
  };
}

/** @param {Recording} recording @param {number[]} threads @returns {Level[]} */
function levelsOf(recording, threads) {
  const { time, value } = recording.table.counter.at;
  return threads.flatMap((thread) => {
    const readings = readingsOf(recording, 'memory.bytes', thread);
    if (!readings.length) return [];
    const [anon, shared, limit] = ['anon', 'shared', 'limit'].map((part) => follower(recording, `memory.${part}`, thread));
    const end = marksByRow(recording)[recording.threads[thread].row].find(({ kind }) => kind === 'end')?.time ?? Infinity;
    return readings.map((reading, i) => {
      const [since, bytes] = [time[reading], value[reading]];
      const until = time[readings[i + 1]] ?? Math.min(since + LONGEST_SILENCE, Math.max(end, since));
      const held = anon(since) + (shared(since) || 0);
      return { since, until, bytes, held: held < bytes ? held : bytes, limit: limit(since) || 0 };
    });
  });
}

/** @param {Level} level */
function fullness({ held, limit }) {
  return limit && held / limit;
}

/**
 * The most of its limit that any of some cgroups held, if that is near it; else 0.
 * @param {Recording} recording @param {number[]} threads
 */
export function nearnessToLimit(recording, threads) {
  const { value } = recording.table.counter.at;
  // Most are ruled out by their extremes, which is quick.
  const suspects = threads.filter((thread) => {
    const limit = readingsOf(recording, 'memory.limit', thread).reduce((least, i) => Math.min(least, value[i]), Infinity);
    return limit < Infinity && readingsOf(recording, 'memory.bytes', thread).some((i) => value[i] >= NEAR_THE_LIMIT * limit);
  });
  const most = levelsOf(recording, suspects).reduce((so, level) => Math.max(so, fullness(level)), 0);
  return most >= NEAR_THE_LIMIT ? most : 0;
}

/** @param {Level} level */
function levelInWords({ bytes, held, limit }) {
  const whole = limit ? `${size(bytes)} of its limit of ${size(limit)} (${Math.round((100 * bytes) / limit)}%)` : `${size(bytes)}, with no limit`;
  return [`Memory: ${whole}`, ...held < bytes ? [`${size(held)} of that is anonymous or shared, and the rest mostly cache`] : []];
}

/**
 * Of several cgroups at one time it draws the fullest.
 * @param {Recording} recording @param {number[]} threads @param {Mark[]} marks @returns {Painter}
 */
export function memoryLane(recording, threads, marks) {
  const levels = levelsOf(recording, threads);
  const kills = marks.filter(({ kind }) => kind === 'oom');
  return (surface, view) => {
    const { pen, width, height } = surface;
    const bins = new Peaks(view, binCount(surface));
    // Any level under a limit goes before one that has none.
    levels.forEach((level, i) => bins.raise(level.since, level.until - level.since, level.limit ? 1 + fullness(level) : 1 - 1 / (level.bytes + 1), i));
    /** @param {(level: Level) => number} part */
    const column = (part) => Array.from(bins.owners, (owner) => (owner < 0 ? 0 : part(levels[owner])));
    const [bytes, limits] = [column((level) => level.bytes), column((level) => level.limit)];
    const most = Math.max(...bytes);
    // Under a far limit, a leak would be a flat line.
    const near = Math.max(0, ...limits.filter((limit) => limit <= 4 * most));
    const [full, far] = [Math.max(most, near), Math.max(...limits)];
    const [roof, floor] = [4, height - 1];
    paintArea(surface, bytes, full, roof, floor, colour('counter', 25));
    paintArea(surface, column((level) => level.held), full, roof, floor, colour('counter', 65));
    paintArea(surface, column((level) => (fullness(level) >= NEAR_THE_LIMIT ? level.held : 0)), full, roof, floor, colour('runnable', 65));
    pen.fillStyle = colour('runnable');
    limits.forEach((value, bin) => value && value <= full && bin % 3 < 2
      && pen.fillRect((bin * width) / limits.length, Math.round(floor - (value / full) * (floor - roof)) - 1, width / limits.length, 1));
    const lossAt = paintGaps(surface, view, recording, threads, ['counter']);
    if (most) paintScale(surface, near ? `limit ${size(near)}` : `up to ${size(most)}${far ? ` of ${size(far)}` : ''}`);
    const killsAt = paintMarks(surface, view, recording, kills);
    return (time) => {
      const level = levels[bins.owners[bins.binAt(time)]];
      return { lines: [...killsAt(time), ...level ? levelInWords(level) : ['Memory was not read here'], ...lossAt(time).lines] };
    };
  };
}
