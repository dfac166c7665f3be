// What can be looked at, and the words for each.

/** @import { Recording } from './data.js' */
/**
 * @typedef {object} Stream
 * @property {string} label
 * @property {string} table Where its events are.
 * @property {string} colour
 * @property {string} [cost] What a wide box means. Absent where there is no flame graph.
 */

/** @type {Record<string, Stream>} */
export const STREAMS = {
  cpu: { label: 'CPU', table: 'cpu', colour: 'cpu', cost: 'more CPU time' },
  wait: { label: 'Waits', table: 'wait', colour: 'wait', cost: 'more waiting' },
  fault: { label: 'Faults', table: 'fault', colour: 'fault', cost: 'more page faults' },
  memory: { label: 'Memory', table: 'memory', colour: 'fault', cost: 'more memory held' },
  event: { label: 'Events', table: 'event', colour: 'counter', cost: 'more events' },
  mark: { label: 'Spans', table: 'mark', colour: 'mark' },
  counter: { label: 'Counters', table: 'counter', colour: 'counter' },
  disk: { label: 'Disks', table: 'disk', colour: 'counter' },
  network: { label: 'Network', table: 'network', colour: 'counter' },
  process: { label: 'Processes', table: 'process', colour: 'counter' },
  pages: { label: 'Page sizes', table: 'fault', colour: 'fault' },
};

export const MODES = ['normal', 'inverted', 'baseline'];

/** Whoever misses one of these is told why it is empty. */
const ALWAYS = ['cpu', 'wait', 'pages'];

/** Those, and the streams that have something to show. @param {Recording} recording */
export function streamsOf({ stream, table }) {
  return Object.keys(STREAMS).filter((name) => (
    name === stream || ALWAYS.includes(name) || table[name].length || (name === 'process' && table.lifecycle.length)));
}

/** Why a tab has no events at all; empty if somebody looked for them. @param {Recording} recording @param {string} stream */
export function absenceOf(recording, stream) {
  const { table } = STREAMS[stream];
  const why = recording.absent[table];
  return why && !(stream === 'process' && recording.table.lifecycle.length) ? `The ${table} stream was ${why}.` : '';
}
