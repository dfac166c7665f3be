// The counter stream, as one series of readings for each counter.

import { HOST, once } from './data.js';
import { count, duration, size } from './format.js';

/** @import { Recording } from './data.js' */
/** @typedef {{thread: number, name: string, owner: string, readings: number[]}} Series */

/** @param {Recording} recording @param {Iterable<number>} readings Each counter's in order of time. */
export function seriesAmong({ table: { counter }, texts, threads, rows }, readings) {
  const { task, name, device, port } = counter.at;
  /** @type {Series[]} */
  const found = [];
  /** By thread, and then by name or device. A day has too many readings to make a text of each. @type {Map<number | string, Series>[]} */
  const known = [];
  /** @param {number} i */
  const ownerOf = (i) => {
    const thread = threads[task[i]];
    if (device[i]) return texts[device[i]] + (port[i] ? ` port ${port[i] - 1}` : '');
    const container = rows[thread.row].name;
    if (thread.tid > 0) return `${thread.name} (${thread.tid})${container === HOST ? '' : ` in ${container}`}`;
    return container === HOST ? thread.name : container;
  };
  for (const i of readings) {
    const ofThread = (known[task[i]] ??= new Map());
    const key = device[i] ? `${name[i]} ${device[i]} ${port[i]}` : name[i];
    let series = ofThread.get(key);
    if (!series) {
      series = { thread: task[i], name: texts[name[i]], owner: ownerOf(i), readings: [] };
      ofThread.set(key, series);
      found.push(series);
    }
    series.readings.push(i);
  }
  return found;
}

export const counterSeries = once((/** @type {Recording} */ recording) => seriesAmong(recording, recording.table.counter.at.task.keys()));

/** A report adds those up by container, unless it is told not to. */
export const hasProcessCounters = once((/** @type {Recording} */ { table: { counter }, threads }) => {
  const { task } = counter.at;
  for (let i = 0; i < task.length; i++) if (threads[task[i]].tid > 0) return true;
  return false;
});

const LABELS = new Map(Object.entries({
  'cpu.usage_ns': 'CPU time',
  'cpu.wait_ns': 'Queued for a CPU',
  'cpu.periods': 'CPU limit periods',
  'cpu.throttled_periods': 'Throttled periods',
  'cpu.throttled_ns': 'Time throttled',
  'io.read_bytes': 'Read from disks',
  'io.write_bytes': 'Written to disks',
  'memory.bytes': 'Memory in use',
  'memory.limit': 'Memory limit',
  'memory.anon': 'Anonymous memory',
  'memory.file': 'Files in memory',
  'memory.shared': 'Shared memory',
  'memory.reclaim_ns': 'Stalled in reclaim',
  'memory.oom_kills': 'OOM kills',
  'net.listen_overflows': 'Listen overflows',
  'net.retransmits': 'Retransmits',
  'pressure.cpu.some_ns': 'CPU pressure (some)',
  'pressure.cpu.full_ns': 'CPU pressure (full)',
  'pressure.io.some_ns': 'I/O pressure (some)',
  'pressure.io.full_ns': 'I/O pressure (full)',
  'pressure.memory.some_ns': 'Memory pressure (some)',
  'pressure.memory.full_ns': 'Memory pressure (full)',
  'process.anon_bytes': 'Anonymous memory',
  'process.file_bytes': 'Mapped files',
  'process.shared_bytes': 'Shared memory',
}));

/** @param {string} name */
export function counterLabel(name) {
  return LABELS.get(name) ?? name;
}

/** Whether it tells a level, where the others only ever add up. @param {string} name */
export function isLevel(name) {
  return /^memory\.(bytes|limit|anon|file|shared)$|^process\..*_bytes$/.test(name);
}

/** @param {string} name @param {number} amount */
export function counterText(name, amount) {
  if (name.endsWith('_ns')) return duration(amount);
  return name.endsWith('bytes') || isLevel(name) ? size(amount) : count(amount);
}
