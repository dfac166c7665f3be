// Says what the chosen time's numbers are made of, where that is not every event, and how to get more.

import { timeOptions } from './clock.js';
import { lengthOf } from './data.js';
import { addCopying, byId, setCommand, setText } from './dom.js';
import { count, duration } from './format.js';
import { summedIn } from './resolution.js';

/** @import { Range, Recording } from './data.js' */
/** @import { Selection } from './selection.js' */
/** @import { Store } from './state.js' */

/** These have all their events on any page. */
const NEVER_SUMMED = ['memory', 'lifecycle'];

/** @param {Recording} recording @param {string} stream @param {Range} range */
function sumsInWords(recording, stream, range) {
  const { step, estimated } = recording.resolution;
  const isPartly = summedIn(recording, range).reduce((sum, part) => sum + lengthOf(part), 0) < 0.9 * lengthOf(range);
  if (stream === 'counter') return `Only the first, last and highest reading of each ${duration(step)}.`;
  return `${isPartly ? 'Partly summed' : 'Summed'} in steps of ${duration(step)}${estimated.includes(stream) ? '; all but containers’ totals are estimates' : ''}.`;
}

/** @param {Recording} recording @param {string} stream @param {Range} range */
function thinningInWords(recording, stream, range) {
  const parts = recording.resolution.thinned.filter((part) => part.range.since < range.until && range.since < part.range.until);
  const [oneIn, step] = [Math.max(...parts.map((part) => part.oneIn)), Math.max(...parts.map((part) => part.step))];
  if (stream === 'cpu' && oneIn > 1) return `The archive kept as few as 1 in ${count(oneIn)} samples.`;
  if (stream === 'counter' && step > 0) return `The archive’s readings are up to ${duration(step)} apart.`;
  return parts.length ? 'The archive is thinned here.' : '';
}

/** The command that writes a page of the chosen time alone. @param {Recording} recording @param {Range} range */
function viewCommand(recording, range) {
  return [
    recording.command.replace('lookback report', 'lookback view'), recording.containerOptions, recording.threadOptions,
    timeOptions(recording, range), recording.resolution.viewOptions,
  ].join('');
}

export class Notice {
  /** @param {Store} store */
  constructor(store) {
    this.store = store;
    addCopying('copy-view', 'view-command');
  }

  /** @param {Selection} selection */
  draw({ stream }) {
    const { recording, state } = this.store;
    const range = state.time ?? recording.range;
    const isSummed = !NEVER_SUMMED.includes(stream) && summedIn(recording, range).length > 0;
    const advice = state.time ? 'More detail:' : 'Choose a time for more detail.';
    const text = [isSummed && sumsInWords(recording, stream, range), thinningInWords(recording, stream, range), isSummed && advice]
      .filter(Boolean).join(' ');
    byId('notice').hidden = !text;
    setText('resolution', text);
    setCommand('view-command', isSummed && state.time ? viewCommand(recording, state.time) : '');
    byId('more-detail').hidden = !isSummed || !state.time;
  }
}
