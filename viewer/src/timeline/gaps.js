// What a lane lacks.

import { eachIn, Peaks } from './bins.js';
import { isNobody, once } from '../data.js';
import { counted, SECOND } from '../format.js';
import { binCount, paintHatching } from './paint.js';

/** @import { Range, Recording } from '../data.js' */
/** @import { Surface } from '../dom.js' */
/** @typedef {{lines: string[], lost: (stream: string) => boolean}} Loss */

/** A gap that lost fewer events hardly changes the picture, and is hatched faintly. */
const MANY_LOST = 10;
const [FAINT, STRONG] = [22, 75];

const nobody = once((/** @type {Recording} */ { threads }) => [...threads.keys()].filter((i) => isNobody(threads[i])));

/**
 * Hatches the gaps in some streams, and gives a function that tells of those at a time.
 * @param {Surface} surface @param {Range} view @param {Recording} recording @param {number[]} threads @param {string[]} streams
 * @returns {(time: number) => Loss}
 */
export function paintGaps(surface, view, recording, threads, streams) {
  const { texts } = recording;
  const { time, duration, lost, reason, count } = recording.table.gap.at;
  const bins = new Peaks(view, binCount(surface));
  /** @param {number} i */
  const isSlight = (i) => count[i] > 0 && count[i] < MANY_LOST;
  /** @type {number[]} */
  const gaps = [];
  eachIn(recording, 'gap', [...threads, ...nobody(recording)], view, (i) => {
    if (lost[i] && !streams.includes(texts[lost[i]])) return;
    gaps.push(i);
    // On a day, each dropped sample would hatch minutes. The tip still tells of it.
    if (duration[i] >= bins.step / 4 || bins.step < SECOND) bins.raise(time[i], duration[i], isSlight(i) ? FAINT : STRONG);
  });
  for (const strength of [FAINT, STRONG]) paintHatching(surface, bins.values, strength);
  return (at) => {
    const { since, until } = bins.rangeAt(at);
    const here = gaps.filter((i) => time[i] < until && time[i] + duration[i] >= since);
    const lines = here.map((i) => (isSlight(i) ? `Lost ${counted(count[i], `${texts[lost[i]]} event`.trim())}: ${texts[reason[i]]}`
      : `Not recorded (${texts[lost[i]] || 'everything'}): ${texts[reason[i]]}`));
    return {
      lines: [...new Set(lines)].slice(0, 3),
      lost: (stream) => here.some((i) => !lost[i] || texts[lost[i]] === stream),
    };
  };
}
