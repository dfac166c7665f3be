// Numbers as people read them. Durations and sizes read as they do in a report.

export const SECOND = 1e9;
const DAY = 86400 * SECOND;

/** @type {[number, string][]} */
const TIME_UNITS = [[1, 'ns'], [1e3, 'us'], [1e6, 'ms'], [SECOND, 's'], [60 * SECOND, 'min'],
  [3600 * SECOND, 'h'], [DAY, 'd']];
/** @type {[number, string][]} */
const SIZE_UNITS = [[1, 'B'], [2 ** 10, 'KiB'], [2 ** 20, 'MiB'], [2 ** 30, 'GiB'], [2 ** 40, 'TiB']];

/** @param {[number, string][]} units @param {number} value */
function inUnits(units, value) {
  const [scale, unit] = units.findLast(([least]) => value >= least) ?? units[0];
  const scaled = value / scale;
  return `${Number(scaled.toFixed(scaled >= 100 ? 0 : 1))} ${unit}`;
}

/** @param {number} nanoseconds */
export function duration(nanoseconds) {
  return nanoseconds ? inUnits(TIME_UNITS, nanoseconds) : '0 s';
}

/** @param {number} bytes */
export function size(bytes) {
  return inUnits(SIZE_UNITS, bytes);
}

/** @param {number} number */
export function count(number) {
  return String(Math.round(number)).replace(/\B(?=(\d{3})+$)/g, ',');
}

/** @param {number} number @param {string} noun */
export function counted(number, noun, plural = `${noun}s`) {
  return `${count(number)} ${number === 1 ? noun : plural}`;
}

/** @param {number} share From 0 to 1. */
export function percent(share) {
  return `${(100 * share).toFixed(1)}%`;
}

/** Exact, without an exponent or trailing zeroes. @param {number} nanoseconds */
export function seconds(nanoseconds) {
  return (nanoseconds / SECOND).toFixed(9).replace(/\.?0+$/, '');
}
