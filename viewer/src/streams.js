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
  event: { label: 'Events', table: 'event', colour: 'counter', cost: 'more events' },
  mark: { label: 'Spans', table: 'mark', colour: 'mark' },
  counter: { label: 'Counters', table: 'counter', colour: 'counter' },
  disk: { label: 'Disks', table: 'disk', colour: 'counter' },
  network: { label: 'Network', table: 'network', colour: 'counter' },
  process: { label: 'Processes', table: 'process', colour: 'counter' },
  pages: { label: 'Page sizes', table: 'fault', colour: 'fault' },
};

export const MODES = ['normal', 'inverted', 'baseline'];

/** The streams that have something to show. @param {Recording} recording */
export function streamsOf(recording) {
  return Object.keys(STREAMS).filter((name) => (
    name === recording.stream || name === 'pages' || recording.table[name]?.length
    || (name === 'process' && recording.table.lifecycle?.length)));
}
