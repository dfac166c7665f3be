// What src/output/html/data.c put on the page. Times are nanoseconds from the recording's start.

/** @typedef {{since: number, until: number}} Range */
/**
 * @typedef {{range: Range, kind: string, row: number, scope: number, chain: number[], stream: string, function: string}} Finding
 * Its chain has the rows from the one that suffered to the cause. A container without a row is -1.
 */
/**
 * @typedef {object} Row A container.
 * @property {string} name
 * @property {string} option
 * @property {number[]} within The rows around it.
 * @property {{name: string, option: string}} [namesakes] Of it together with the others of its name.
 * @property {number[]} [lifetimes] The rows that it joins: see timeline/rows.js.
 */
/** @typedef {{name: string, length: number, start: number, columns: string[]}} Layout */
/**
 * @typedef {object} Description
 * @property {Range} range
 * @property {boolean} isArchive Whether its files come and go.
 * @property {boolean} cut Whether --since or --until shortened the range.
 * @property {Range} [window] The time to open on.
 * @property {number} [trigger]
 * @property {string} stream The one to open on.
 * @property {Record<string, string | undefined>} absent Why a stream has no events, where nobody looked for them.
 * @property {number} frequency CPU samples a second; 0 where unknown.
 * @property {boolean} rateVaries Whether only its weight tells what a CPU sample stands for.
 * @property {{falseAlarmRate: number, leastChange: number, pieces: number}} significance As `diff` has them.
 * @property {{time: number, day: number, ofDay: number, zone: number}[]} clock The local time, and its seconds ahead of UTC.
 * @property {string} command
 * @property {string} containerOptions
 * @property {string} threadOptions
 * @property {import('./resolution.js').Resolution} resolution
 * @property {Row[]} rows
 * @property {Finding[]} findings
 * @property {Layout[]} tables
 * @property {string[]} texts Every name. Columns refer to them by index.
 */
/** @typedef {{length: number, at: Record<string, Float64Array | Int32Array>}} Table */
/** @typedef {{row: number, tid: number, name: string}} Thread Row and tid are negative where it has none. */
/** @typedef {Description & {table: Record<string, Table>, threads: Thread[]}} Recording */

const NO_TASK = -2;
export const HOST = '(host)';
export const NODE = { root: 0, container: 1, application: 2, system: 3, kernel: 4 };

/** The other columns hold indexes, which are faster to follow as integers. */
const WIDE = new Set(['time', 'duration', 'weight', 'value', 'page_size', 'port', 'count', 'since_request',
  'lifetime', 'operations', 'latency', 'longest']);

/** @param {string} base64 @returns {Uint8Array<ArrayBuffer>} */
function decode(base64) {
  const native = Reflect.get(Uint8Array, 'fromBase64');
  if (native) return native(base64);
  const binary = atob(base64);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return bytes;
}

/** A Blob would take the bytes through the browser's main process. @param {string} base64 */
async function inflate(base64) {
  const stream = new Response(decode(base64)).body?.pipeThrough(new DecompressionStream('deflate'));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

/**
 * Fills a column with varints, and gives the offset after them.
 * @param {Uint8Array} bytes @param {number} offset @param {Float64Array | Int32Array} column
 */
function readColumn(bytes, offset, column) {
  for (let i = 0; i < column.length; i++) {
    let byte = bytes[offset++];
    // Most are 0, and memory that stays untouched costs nothing.
    if (!byte) continue;
    let value = byte & 127;
    for (let shift = 7; byte > 127 && shift < 28; shift += 7) value |= ((byte = bytes[offset++]) & 127) << shift;
    let high = 0;
    for (let scale = 2 ** 28; byte > 127; scale *= 128) high += ((byte = bytes[offset++]) & 127) * scale;
    column[i] = high ? high + value : value;
  }
  return offset;
}

/** Its events each stand for `count`, and may be `summed`: see resolution.js. */
const COUNTED = ['cpu', 'wait', 'fault', 'event', 'mark', 'process', 'disk', 'network'];

/** @param {Layout[]} layouts @param {Uint8Array} bytes */
function readTables(layouts, bytes) {
  /** @type {Record<string, Table>} */
  const tables = {};
  let offset = 0;
  for (const { name, length, start, columns } of layouts) {
    const { at } = (tables[name] = /** @type {Table} */ ({ length, at: {} }));
    for (const column of columns) {
      at[column] = WIDE.has(column) ? new Float64Array(length) : new Int32Array(length);
      offset = readColumn(bytes, offset, at[column]);
    }
    if (COUNTED.includes(name)) {
      at.count ??= new Int32Array(length).fill(1);
      at.summed ??= new Int32Array(length);
      at.weight ??= new Float64Array(length);
    }
    const { time } = at;
    for (let i = 0; time && i < length; i++) time[i] += i ? time[i - 1] : start;
  }
  if (offset !== bytes.length) throw new Error('its events are damaged');
  return tables;
}

/** @param {string} json @param {string} base64 @returns {Promise<Recording>} */
export async function load(json, base64) {
  /** @type {Description} */
  const description = JSON.parse(json);
  const table = readTables(description.tables, await inflate(base64));
  const { row, tid, name } = table.threads.at;
  const threads = Array.from(row, (_, i) => (
    { row: row[i] - 1, tid: tid[i] + NO_TASK, name: description.texts[name[i]] }));
  return { ...description, table, threads };
}

/**
 * The events that may overlap a range, as a first index and one past the last.
 * @param {Table} table @param {Range} range
 */
export function slice(table, range) {
  /** @param {(time: number) => boolean} isBefore */
  const count = (isBefore) => {
    let [low, high] = [0, table.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (isBefore(table.at.time[middle])) low = middle + 1;
      else high = middle;
    }
    return low;
  };
  const first = table.at.duration ? 0 : count((time) => time < range.since);
  return [first, count((time) => time <= range.until)];
}

/** Whether it stands for no task at all. Its gaps are everybody's. @param {Thread} thread */
export function isNobody(thread) {
  return thread.tid === NO_TASK;
}

/** @param {Range} range */
export function lengthOf(range) {
  return range.until - range.since;
}

/**
 * Gives a function that computes once for each first argument.
 * @template {object} K @template V
 * @param {(key: K) => V} compute @returns {(key: K) => V}
 */
export function once(compute) {
  const known = new WeakMap();
  return (key) => {
    if (!known.has(key)) known.set(key, compute(key));
    return known.get(key);
  };
}
