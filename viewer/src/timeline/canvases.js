// The lanes' canvases. One is painted only while it is in sight, and not again when the chosen time changes.

import { lengthOf } from '../data.js';
import { addTip, byId, make, surfaceOf } from '../dom.js';
import { momentIn } from './axis.js';
import { addDragging, roundTimeAt } from './gestures.js';

/** @import { Painter, Probe } from './paint.js' */
/** @import { Store } from '../state.js' */
/** @typedef {{paint: Painter, probe: Probe, painted: string}} Lane */

export class Canvases {
  /** @param {Store} store */
  constructor(store) {
    this.store = store;
    /** @type {Map<Element, Lane>} */
    this.lanes = new Map();
    /** @type {Set<Element>} */
    this.inSight = new Set();
    this.look = '';
    this.tapped = '';
    this.isTouch = false;
    for (const type of /** @type {const} */ (['pointermove', 'pointerdown'])) {
      byId('scroller').addEventListener(type, ({ pointerType }) => { this.isTouch = pointerType === 'touch'; }, true);
    }
    this.watcher = new IntersectionObserver((entries) => {
      for (const { target, isIntersecting } of entries) this.inSight[isIntersecting ? 'add' : 'delete'](target);
      this.paint(this.look);
    }, { root: byId('scroller'), rootMargin: '40px' });
  }

  /** @param {Painter} paint */
  add(paint) {
    const { store } = this;
    const canvas = make('canvas', {});
    /** @type {Lane} */
    const lane = { paint, probe: () => ({ lines: [] }), painted: '' };
    /** @param {number} x */
    const timeAt = (x) => store.view.since + (x / canvas.clientWidth) * lengthOf(store.view);
    this.lanes.set(canvas, lane);
    this.watcher.observe(canvas);
    addDragging(store, canvas, (x) => roundTimeAt(store, x), (x, y) => this.press(lane.probe(timeAt(x), y).shows));
    addTip(canvas, (x, y) => {
      const { lines, shows } = lane.probe(timeAt(x), y);
      canvas.style.cursor = shows ? 'pointer' : '';
      return [momentIn(store, timeAt(x)), ...lines, ...shows ? [`${this.isTouch ? 'Tap again' : 'Click'} to look at it`] : []];
    });
    return canvas;
  }

  /** A first tap only asks for the figures. @param {ReturnType<Probe>['shows']} shows */
  press(shows) {
    const key = JSON.stringify(shows ?? null);
    if (shows && (!this.isTouch || key === this.tapped)) this.store.set(shows);
    this.tapped = key;
  }

  /** @param {string} look Changes whenever lanes would look different. */
  paint(look) {
    this.look = look;
    for (const canvas of this.inSight) this.probeOf(canvas);
  }

  /** Paints a lane if it is stale, since only then does it know what is where. @param {Element} canvas */
  probeOf(canvas) {
    const lane = /** @type {Lane} */ (this.lanes.get(canvas));
    if (lane.painted !== this.look && canvas.clientWidth) {
      lane.probe = lane.paint(surfaceOf(/** @type {HTMLElement} */ (canvas)), this.store.view);
      lane.painted = this.look;
    }
    return lane.probe;
  }
}
