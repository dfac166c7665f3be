// What the mouse and fingers do on the timeline. A drag chooses a time, and all else only moves the view.

import { lengthOf } from '../data.js';
import { byId } from '../dom.js';
import { isClosest, pan, show, zoomBy, zoomIn } from './zoom.js';

/** @import { Range } from '../data.js' */
/** @import { Store } from '../state.js' */

/** In pixels. A finger that means to scroll or tap wanders further than a mouse. */
const [SHORTEST_DRAG, SHORTEST_SWIPE] = [3, 12];
const PIXELS_TO_DOUBLE = 200;

/** Where each finger that is down on the timeline is now, across the page. @type {Map<number, number>} */
const fingers = new Map();

/** From 0 to 1 along the axis. @param {number} clientX */
function partAt(clientX) {
  const { left, width } = byId('axis').getBoundingClientRect();
  return (clientX - left) / width;
}

/** The time at a part of the view's width, as round as a pixel allows. @param {Store} store @param {number} x */
export function roundTimeAt({ view }, x) {
  const unit = 10 ** Math.max(Math.floor(Math.log10(lengthOf(view) / 1000)), 0);
  const time = x > 0 && x < 1 ? Math.round((view.since + x * lengthOf(view)) / unit) * unit : view[x ? 'until' : 'since'];
  return { since: time, until: time };
}

/**
 * @param {Store} store @param {HTMLElement} element
 * @param {(x: number, y: number) => Range} timeAt What a place stands for; both go from 0 to 1.
 * @param {(x: number, y: number) => void} pressed For a click or a tap, in pixels.
 */
export function addDragging(store, element, timeAt, pressed = () => {}) {
  /** @param {PointerEvent} event */
  function under({ clientX, clientY }) {
    const { left, top, width, height } = element.getBoundingClientRect();
    const [x, y] = [(clientX - left) / width, (clientY - top) / height].map((part) => Math.min(Math.max(part, 0), 1));
    return timeAt(x, y);
  }
  element.onpointerdown = (down) => {
    if (down.button || !down.isPrimary || down.target instanceof HTMLButtonElement) return;
    const [anchor, isTouch] = [under(down), down.pointerType === 'touch'];
    const { recording: { range }, state: { time, finding } } = store;
    let isDragging = false;
    const stop = () => { element.onpointermove = element.onpointerup = element.onpointercancel = null; };
    // The browser has begun to scroll, or a second finger to pinch.
    const callOff = () => {
      stop();
      if (isDragging) store.set({ time, finding });
    };
    element.setPointerCapture(down.pointerId);
    element.onpointercancel = callOff;
    element.onpointermove = (move) => {
      const [across, up] = [move.clientX - down.clientX, move.clientY - down.clientY].map(Math.abs);
      if (!isDragging && Math.hypot(across, up) < (isTouch ? SHORTEST_SWIPE : SHORTEST_DRAG)) return;
      if (fingers.size > 1 || (isTouch && !isDragging && up > across / 2)) return callOff();
      isDragging = true;
      const here = under(move);
      const since = Math.max(Math.min(anchor.since, here.since), range.since);
      const until = Math.min(Math.max(anchor.until, here.until), range.until);
      if (since < until) store.preview({ time: { since, until }, finding: '' });
    };
    element.onpointerup = (up) => {
      if (!up.isPrimary || fingers.size > 1) return callOff();
      const { left, top } = element.getBoundingClientRect();
      stop();
      if (isDragging) store.set({ time: store.state.time });
      else pressed(down.clientX - left, down.clientY - top);
    };
  };
}

/** The times under two fingers stay under them. @param {Store} store @param {HTMLElement} element */
function addPinching(store, element) {
  const span = () => {
    const [from, to] = [...fingers.values()].sort((a, b) => a - b).map(partAt);
    return { middle: (from + to) / 2, width: Math.max(to - from, 0.02) };
  };
  let start = { view: store.view, middle: 0, width: 1 };
  element.addEventListener('pointerdown', (event) => {
    if (event.isPrimary) fingers.clear();
    if (event.pointerType === 'touch') fingers.set(event.pointerId, event.clientX);
    if (fingers.size === 2) start = { view: store.view, ...span() };
  }, true);
  element.addEventListener('pointermove', (event) => {
    if (fingers.has(event.pointerId)) fingers.set(event.pointerId, event.clientX);
    if (fingers.size !== 2) return;
    const { middle, width } = span();
    const length = (lengthOf(start.view) * start.width) / width;
    const since = start.view.since + start.middle * lengthOf(start.view) - middle * length;
    show(store, { since, until: since + length });
  }, true);
  for (const type of /** @type {const} */ (['pointerup', 'pointercancel'])) {
    element.addEventListener(type, (event) => fingers.delete(event.pointerId));
  }
}

/** A touchpad's pinch arrives as a wheel with Ctrl. @param {Store} store @param {WheelEvent} event */
function turnWheel(store, event) {
  const unit = event.deltaMode ? 33 : 1;
  const [across, down] = event.shiftKey ? [event.deltaX || event.deltaY, 0] : [event.deltaX, event.deltaY];
  const isPinch = event.ctrlKey || event.metaKey;
  if (Math.abs(across) > Math.abs(down)) {
    pan(store, (across * unit) / byId('axis').clientWidth);
  } else if (isPinch || byId('axis').contains(/** @type {Node} */ (event.target))) {
    // A touchpad reports a few pixels where a wheel's notch has a hundred.
    const pixels = Math.sign(down) * Math.min(Math.abs(down * unit) * (isPinch ? 4 : 1), PIXELS_TO_DOUBLE / 2);
    zoomBy(store, 2 ** (pixels / PIXELS_TO_DOUBLE), Math.max(partAt(event.clientX), 0));
  } else {
    return;
  }
  event.preventDefault();
}

/** @param {Store} store @param {HTMLElement} element */
export function addZooming(store, element) {
  addPinching(store, element);
  element.addEventListener('wheel', (event) => turnWheel(store, event), { passive: false });
  element.addEventListener('dblclick', ({ target, clientX }) => {
    if (!(target instanceof HTMLCanvasElement) && target !== byId('axis')) return;
    const [{ time }, at] = [store.state, roundTimeAt(store, partAt(clientX)).since];
    if (time && time.since <= at && at <= time.until && !isClosest(store)) zoomIn(store);
    else zoomBy(store, 1 / 4, partAt(clientX));
  });
}
