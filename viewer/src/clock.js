// The recording's times as times of day and dates, in the zone where the page was written.

import { duration, SECOND, seconds } from './format.js';

/** @import { Range, Recording } from './data.js' */

export const DAY = 86400 * SECOND;

/** The clock's reading, with `ofDay` still counted from the midnight of its last setting. @param {Recording} recording @param {number} time */
function readClock({ clock }, time) {
  const point = clock.findLast((candidate) => candidate.time <= time) ?? clock[0];
  return point && { ...point, ofDay: point.ofDay + time - point.time };
}

/** Nanoseconds since midnight, or since the start where there is no clock. @param {Recording} recording @param {number} time */
export function timeOfDay(recording, time) {
  const now = readClock(recording, time);
  return now ? ((now.ofDay % DAY) + DAY) % DAY : time;
}

/** "03:12:05.2", or "+2.3s". @param {Recording} recording @param {number} time @param {number} decimals */
export function moment(recording, time, decimals) {
  const nanoseconds = Math.abs(Math.round(timeOfDay(recording, time)));
  const whole = Math.floor(nanoseconds / SECOND);
  const digits = String(nanoseconds % SECOND).padStart(9, '0').slice(0, decimals);
  const fraction = digits && `.${digits}`;
  if (!recording.clock.length) return `${time < 0 ? '-' : '+'}${whole}${fraction}s`;
  return new Date(whole * 1000).toISOString().slice(11, 19) + fraction;
}

/** "Mon 2 Mar"; empty without a clock. @param {Recording} recording @param {number} time */
export function dateOf(recording, time) {
  const now = readClock(recording, time);
  return now ? new Date((now.day + Math.floor(now.ofDay / DAY)) * 86400e3).toUTCString().replace(/, 0?(\d+ \w+).*/, ' $1') : '';
}

/** Empty unless the page passes a midnight. @param {Recording} recording @param {number} time */
export function neededDate(recording, time) {
  const { since, until } = recording.range;
  return dateOf(recording, since) === dateOf(recording, until - 1) ? '' : dateOf(recording, time);
}

/** A moment, after its date if that is needed. @param {Recording} recording @param {number} time @param {number} decimals */
export function datedMoment(recording, time, decimals) {
  return `${neededDate(recording, time)} ${moment(recording, time, decimals)}`.trim();
}

/** @param {Recording} recording @param {Range} range */
export function period(recording, { since, until }) {
  const decimals = until - since < 1e7 ? 6 : until - since < 60 * SECOND ? 3 : 0;
  return `${datedMoment(recording, since, decimals)} to ${moment(recording, until, decimals)} (${duration(until - since)})`;
}

/** RFC 3339, to the nanosecond. @param {Recording} recording @param {number} time */
function inFull(recording, time) {
  const { day, ofDay, zone } = readClock(recording, Math.round(time));
  const whole = Math.floor(ofDay / SECOND);
  const local = new Date((day * 86400 + whole) * 1000).toISOString().slice(0, 19);
  const offset = new Date(Math.abs(zone) * 1000).toISOString().slice(11, 16);
  return local + seconds(ofDay - whole * SECOND).slice(1) + (zone ? (zone < 0 ? '-' : '+') + offset : 'Z');
}

/** --since and --until. An archive's start moves on, so its times have dates. @param {Recording} recording @param {Range} range */
export function timeOptions(recording, { since, until }) {
  /** @param {number} time */
  const word = (time) => (recording.isArchive && recording.clock.length ? inFull(recording, time) : `+${seconds(time)}s`);
  return ` --since ${word(since)} --until ${word(until)}`;
}
