// Moving through time. Nothing here but nudge() changes the chosen time.

import { lengthOf } from '../data.js';
import { SECOND } from '../format.js';
import { stepAt } from '../resolution.js';

/** @import { Range, Recording } from '../data.js' */
/** @import { Store } from '../state.js' */

const SHORTEST_VIEW = 1e6;
/** The view's length over the chosen time's, at the first zoom to it and at the last. */
const [LOOSE_FIT, TIGHT_FIT] = [2, 1.1];

/** Moves a range inside the limits, and shortens it only if it cannot fit. @param {Range} range @param {Range} limits */
function keepWithin(range, limits) {
  const length = Math.round(Math.min(lengthOf(range), lengthOf(limits)));
  const since = Math.round(Math.min(Math.max(range.since, limits.since), limits.until - length));
  return { since, until: since + length };
}

/** @param {Range} range @param {number} length */
function resized({ since, until }, length) {
  return { since: (since + until - length) / 2, until: (since + until + length) / 2 };
}

/** The view that is nearest to a range; null for all. @param {Recording} recording @param {Range} wanted */
function viewOf({ range }, wanted) {
  const view = keepWithin(resized(wanted, Math.max(lengthOf(wanted), SHORTEST_VIEW)), range);
  return lengthOf(view) < lengthOf(range) ? view : null;
}

/**
 * A view in which a finding can be seen with what led up to it: all, unless it would be a sliver.
 * @param {Recording} recording @param {Range} range
 */
export function viewAround(recording, range) {
  const length = Math.max(4 * lengthOf(range), 20 * SECOND);
  return lengthOf(recording.range) > 5 * length ? viewOf(recording, resized(range, length)) : null;
}

/** @param {Store} store @param {Range} wanted */
export function show(store, wanted) {
  store.set({ view: viewOf(store.recording, wanted) });
}

/** @param {Store} store @param {number} factor Of the view's length. @param {number} x What stays in place. */
export function zoomBy(store, factor, x = 0.5) {
  const before = lengthOf(store.view);
  const length = Math.max(before * factor, SHORTEST_VIEW);
  const since = store.view.since + x * (before - length);
  show(store, { since, until: since + length });
}

/** @param {Store} store @param {number} part Of the view's length. */
export function pan(store, part) {
  const { view } = store;
  show(store, { since: view.since + part * lengthOf(view), until: view.until + part * lengthOf(view) });
}

/** Whether the view cannot come closer without cutting the chosen time. @param {Store} store */
export function isClosest({ view, state: { time } }) {
  if (time && (time.since < view.since || time.until > view.until)) return false;
  return lengthOf(view) <= Math.max(time ? TIGHT_FIT * lengthOf(time) + 2 : 0, SHORTEST_VIEW);
}

/** Closes in on the chosen time, and never cuts it. Without one, on the middle. @param {Store} store */
export function zoomIn(store) {
  const { time } = store.state;
  if (!time) zoomBy(store, 0.5);
  else if (isClosest(store)) return;
  else show(store, resized(time, lengthOf(time) * (lengthOf(store.view) > 1.05 * LOOSE_FIT * lengthOf(time) ? LOOSE_FIT : TIGHT_FIT)));
}

/** Moves the chosen time, or only its end; the view follows. @param {Store} store @param {number} direction @param {boolean} endOnly */
export function nudge(store, direction, endOnly) {
  const { view, state: { time }, recording: { range } } = store;
  const from = time ?? { since: view.since, until: view.since + lengthOf(view) / 10 };
  const distance = lengthOf(from) / (endOnly ? 4 : 2);
  const unit = stepAt(store.recording, from.until - 1) ? store.recording.resolution.step : 1;
  const step = time ? direction * Math.max(Math.round(distance / unit), 1) * unit : 0;
  const until = endOnly ? Math.min(from.until + step, range.until) : from.until + step;
  if (endOnly && until <= from.since) return;
  const moved = keepWithin({ since: endOnly ? from.since : from.since + step, until }, range);
  const beyond = Math.max(moved.until - view.until, 0) + Math.min(moved.since - view.since, 0);
  store.set({ time: moved, finding: '' });
  if (beyond) pan(store, beyond / lengthOf(view));
}
