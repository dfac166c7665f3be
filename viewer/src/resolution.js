// Where a long recording has single events, and where sums. src/output/html/budget/ says how they are made.
//
// A row with `summed` stands for `count` events and `weight` in all, somewhere in its step. Its own time means
// nothing more. Rare events stay single in summed time too.

/** @import { Range, Recording } from './data.js' */
/**
 * @typedef {object} Resolution
 * @property {Range[]} summed In order. Empty where the page has every event.
 * @property {number} start Of some step.
 * @property {number} step
 * @property {string[]} estimated The tables whose sums are exact by container, but only sampled by stack and thread.
 * @property {{range: Range, oneIn: number, step: number, text: string}[]} thinned What the recording itself lacks.
 * @property {string} viewOptions What `view` needs besides a report's options, to write this page's like.
 */

/** The step that holds a time; null where single events were kept. @param {Recording} recording @param {number} time */
export function stepAt(recording, time) {
  const { summed, start, step } = recording.resolution;
  const stretch = summed.find(({ since, until }) => since <= time && time < until);
  const since = start + Math.floor((time - start) / step) * step;
  return stretch ? { since: Math.max(since, stretch.since), until: Math.min(since + step, stretch.until) } : null;
}

/** The summed parts of a range. @param {Recording} recording @param {Range} range @returns {Range[]} */
export function summedIn(recording, range) {
  return recording.resolution.summed
    .map(({ since, until }) => ({ since: Math.max(since, range.since), until: Math.min(until, range.until) }))
    .filter(({ since, until }) => since < until);
}

/** The least range around one that cuts no step. @param {Recording} recording @param {Range} range @returns {Range} */
export function snap(recording, { since, until }) {
  return { since: stepAt(recording, since)?.since ?? since, until: stepAt(recording, until - 1)?.until ?? until };
}
