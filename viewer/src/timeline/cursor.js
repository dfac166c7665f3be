// The keyboard's place in the timeline: a part of one lane, whose figures are shown and read aloud.

import { lengthOf } from '../data.js';
import { all, byId, setText, showTip } from '../dom.js';
import { momentIn } from './axis.js';
import { ANY_HEIGHT, binCount } from './paint.js';

/** @import { Canvases } from './canvases.js' */
/** @import { Spot } from './paint.js' */
/** @import { Store } from '../state.js' */

const PARTS = 50;

/** @param {Spot} spot */
const lengthShown = ({ shows }) => (shows?.time ? lengthOf(shows.time) : 0);
/** @param {Spot} spot */
const keyOf = ({ shows }) => JSON.stringify(shows ?? null);

export class Cursor {
  /** @param {Store} store @param {Canvases} canvases */
  constructor(store, canvases) {
    this.store = store;
    this.canvases = canvases;
    this.element = byId('cursor');
    /** @type {HTMLElement | undefined} */
    this.canvas = undefined;
    this.part = 0;
    this.element.onfocus = () => this.enter();
    this.element.onkeydown = (event) => this.press(event);
  }

  get lanes() {
    return all(byId('lanes'), 'canvas').filter((canvas) => canvas.checkVisibility());
  }

  /** It starts in the middle of the chosen time, in the chosen row. */
  enter() {
    const { view, state: { time } } = this.store;
    this.canvas = this.lanes.find((canvas) => canvas.parentElement?.querySelector('[aria-pressed="true"]')) ?? this.lanes[0];
    this.moveTo(time ? Math.floor((((time.since + time.until) / 2 - view.since) / lengthOf(view)) * PARTS) : 0);
    // Tab scrolls to where it last was, which would hide the tip.
    requestAnimationFrame(() => this.show());
  }

  /** @param {number} part */
  moveTo(part) {
    this.part = Math.min(Math.max(part, 0), PARTS - 1);
  }

  /** The longest wait or span in a part of the lane, or else what is at its middle. @param {HTMLElement} canvas @param {number} part */
  spotIn(canvas, part) {
    const { view } = this.store;
    const [probe, bins] = [this.canvases.probeOf(canvas), Math.ceil(binCount({ width: canvas.clientWidth }) / PARTS)];
    return [0.5, ...Array.from({ length: bins }, (_, bin) => (bin + 0.5) / bins)].map((within) => {
      const time = view.since + ((part + within) / PARTS) * lengthOf(view);
      return { ...probe(time, ANY_HEIGHT), time };
    }).reduce((best, spot) => (lengthShown(spot) > lengthShown(best) ? spot : best));
  }

  /** The next part that has another wait or span, if any. @param {HTMLElement} canvas @param {number} step */
  nextOfNote(canvas, step) {
    const here = keyOf(this.spotIn(canvas, this.part));
    for (let part = this.part + step; part >= 0 && part < PARTS; part += step) {
      const spot = this.spotIn(canvas, part);
      if (spot.shows && keyOf(spot) !== here) return part;
    }
    return this.part;
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const { canvas, lanes } = this;
    if (!canvas || !/^(Arrow|Enter|Escape|Home|End)/.test(event.key)) return;
    const step = /Left|Up|Home/.test(event.key) ? -1 : 1;
    event.preventDefault();
    if (event.key === 'Escape') return this.element.blur();
    if (event.key === 'Enter') return this.store.set(this.spotIn(canvas, this.part).shows ?? {});
    if (/Up|Down/.test(event.key)) this.canvas = lanes[lanes.indexOf(canvas) + step] ?? canvas;
    else if (/Home|End/.test(event.key)) this.moveTo(step * PARTS);
    else this.moveTo(event.shiftKey ? this.nextOfNote(canvas, step) : this.part + step);
    this.show();
  }

  show() {
    const { canvas, element, part } = this;
    if (!canvas?.checkVisibility() || document.activeElement !== element) return;
    canvas.scrollIntoView({ block: 'nearest' });
    const top = canvas.getBoundingClientRect().top - byId('lanes').getBoundingClientRect().top;
    Object.assign(element.style, { top: `${top}px`, height: `${canvas.clientHeight}px`, left: `${(100 * part) / PARTS}%`, width: `${100 / PARTS}%` });
    const { time, lines, shows } = this.spotIn(canvas, part);
    const name = canvas.parentElement?.querySelector('.name')?.getAttribute('title');
    const words = [`${name}, ${momentIn(this.store, time)}`, ...lines, ...shows ? ['Press Enter to look at it'] : []];
    setText('spoken', words.join('. '));
    showTip(element, 0, canvas.clientHeight - 14, words);
  }
}
