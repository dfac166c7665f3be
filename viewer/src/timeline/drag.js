// Choosing a time by dragging, and moving through time by other means.

import { lengthOf } from '../data.js';

/** @import { Range } from '../data.js' */
/** @import { Store } from '../state.js' */

const SHORTEST_DRAG = 3;
const SHORTEST_VIEW = 1e6;

/** Moves a range inside the limits, and shortens it only if it cannot fit. @param {Range} range @param {Range} limits */
function keepWithin(range, limits) {
  const length = Math.round(Math.min(lengthOf(range), lengthOf(limits)));
  const since = Math.round(Math.min(Math.max(range.since, limits.since), limits.until - length));
  return { since, until: since + length };
}

/**
 * @param {Store} store @param {HTMLElement} element
 * @param {(x: number, y: number) => Range} timeAt What a place stands for; both go from 0 to 1.
 */
export function addDragging(store, element, timeAt) {
  /** @param {PointerEvent} event */
  function under({ clientX, clientY }) {
    const { left, top, width, height } = element.getBoundingClientRect();
    const [x, y] = [(clientX - left) / width, (clientY - top) / height].map((part) => Math.min(Math.max(part, 0), 1));
    return timeAt(x, y);
  }
  element.onpointerdown = (down) => {
    if (down.button) return;
    const anchor = under(down);
    const { range } = store.recording;
    element.setPointerCapture(down.pointerId);
    element.onpointermove = (move) => {
      if (Math.hypot(move.clientX - down.clientX, move.clientY - down.clientY) < SHORTEST_DRAG) return;
      const here = under(move);
      const since = Math.max(Math.min(anchor.since, here.since), range.since);
      const until = Math.min(Math.max(anchor.until, here.until), range.until);
      if (since < until) store.preview({ time: { since, until }, finding: '' });
    };
  };
  element.onpointerup = element.onpointercancel = () => {
    element.onpointermove = null;
    store.set({});
  };
}

/** The time at a part of the view's width, as round as a pixel allows. @param {Store} store @param {number} x */
export function roundTimeAt({ view }, x) {
  const unit = 10 ** Math.max(Math.floor(Math.log10(lengthOf(view) / 1000)), 0);
  const time = x > 0 && x < 1 ? Math.round((view.since + x * lengthOf(view)) / unit) * unit : view[x ? 'until' : 'since'];
  return { since: time, until: time };
}

/** @param {Store} store @param {Range} wanted @param {boolean} isStep */
function show(store, wanted, isStep = true) {
  const { range } = store.recording;
  const view = keepWithin({ ...wanted, until: Math.max(wanted.until, wanted.since + SHORTEST_VIEW) }, range);
  store.set({ view: lengthOf(view) < lengthOf(range) ? view : null }, isStep);
}

/** @param {Store} store @param {number} factor Of the view's length. @param {number} x What stays in place. */
export function zoomBy(store, factor, x = 0.5) {
  const length = lengthOf(store.view);
  const since = store.view.since + x * length * (1 - factor);
  show(store, { since, until: since + length * factor }, false);
}

/** Closes in on the chosen time, or else on the middle. @param {Store} store */
export function zoomIn(store) {
  const { time } = store.state;
  if (!time || lengthOf(time) * 2.1 > lengthOf(store.view)) return zoomBy(store, 0.5);
  show(store, { since: time.since - lengthOf(time) / 2, until: time.until + lengthOf(time) / 2 });
}

/** Moves the chosen time, or only its end; the view follows. @param {Store} store @param {number} direction @param {boolean} endOnly */
export function nudge(store, direction, endOnly) {
  const { view, state: { time }, recording: { range } } = store;
  const from = time ?? { since: view.since, until: view.since + lengthOf(view) / 10 };
  const step = time ? (direction * lengthOf(from)) / (endOnly ? 4 : 2) : 0;
  const until = endOnly ? Math.min(from.until + step, range.until) : from.until + step;
  const moved = keepWithin({ since: endOnly ? from.since : from.since + step, until }, range);
  const beyond = Math.max(moved.until - view.until, 0) + Math.min(moved.since - view.since, 0);
  store.set({ time: moved, finding: '' }, false);
  if (beyond) show(store, { since: view.since + beyond, until: view.until + beyond }, false);
}
