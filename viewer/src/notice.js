// Says what the chosen time's numbers are made of, where that is not every event, and how to get more.

import { addCopying, byId, setText } from './dom.js';
import { duration } from './format.js';
import { summedIn, thinnedIn, timeOptions } from './resolution.js';

/** @import { Range, Recording } from './data.js' */
/** @import { Selection } from './selection.js' */
/** @import { Store } from './state.js' */

/** @param {Recording} recording @param {string} stream @param {Range} range */
function sentences(recording, stream, range) {
  const { step, estimated } = recording.resolution;
  const thinned = thinnedIn(recording, range);
  const said = [];
  if (summedIn(recording, range).length && stream !== 'memory' && stream !== 'lifecycle') {
    said.push(stream === 'counter' ? `Counters have their last and highest reading of each ${duration(step)}.`
      : `Summed in steps of ${duration(step)}.`);
    if (estimated.includes(stream)) said.push('Containers’ totals are exact; the rest is estimated from a sample.');
  }
  if (thinned) said.push(`The archive has ${thinned}.`);
  return said.join(' ');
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
    const text = sentences(recording, stream, state.time ?? recording.range);
    const lacksDetail = summedIn(recording, state.time ?? recording.range).length > 0;
    const advice = state.time ? 'For more detail:' : 'Choose a time for a command that shows more of it.';
    byId('notice').hidden = !text;
    setText('resolution', lacksDetail ? `${text} ${advice}` : text);
    setText('view-command', lacksDetail && state.time ? viewCommand(recording, state.time) : '');
    byId('more-detail').hidden = !lacksDetail || !state.time;
  }
}
