// The timeline's scale, the trigger and the band that shows the chosen time.

import { lengthOf } from '../data.js';
import { all, byId, make } from '../dom.js';
import { moment, SECOND, timeOfDay } from '../format.js';

/** @import { Range } from '../data.js' */
/** @import { Store } from '../state.js' */

const LABEL_WIDTH = 100;
const STEPS = [1e4, 1e5, 1e6, 1e7, 1e8, SECOND].flatMap((unit) => [unit, 2 * unit, 5 * unit])
  .concat([10, 15, 30, 60, 120, 300, 600, 1800, 3600, 10800].map((step) => step * SECOND));

/** From 0 to 1 within the view, and never far outside. @param {Range} view @param {number} time */
function partOf(view, time) {
  return Math.min(Math.max((time - view.since) / lengthOf(view), -0.1), 1.1);
}

/** @param {Store} store */
export function drawBand({ view, state: { time } }) {
  const band = byId('band');
  band.hidden = !time;
  if (!time) return;
  band.style.left = `${100 * partOf(view, time.since)}%`;
  band.style.width = `${100 * (partOf(view, time.until) - partOf(view, time.since))}%`;
}

/** @param {Store} store */
export function drawAxis({ recording, view }) {
  const [axis, trigger] = ['axis', 'trigger'].map(byId);
  const least = (lengthOf(view) * LABEL_WIDTH) / Math.max(axis.clientWidth, LABEL_WIDTH);
  const step = STEPS.find((candidate) => candidate >= least) ?? Math.ceil(least / 3600 / SECOND) * 3600 * SECOND;
  const decimals = Math.max(9 - Math.floor(Math.log10(step)), 0);
  /** @param {number} time */
  const partAt = (time) => partOf(view, time);
  /** @param {HTMLElement} element @param {number} time */
  const place = (element, time) => {
    element.style.left = `${100 * partAt(time)}%`;
    return element;
  };

  axis.replaceChildren();
  const first = view.since + ((step - (timeOfDay(recording, view.since) % step)) % step);
  for (let time = first; time < view.until - least * 0.7; time += step) {
    axis.append(place(make('span', {}, moment(recording, time, decimals)), time));
  }
  trigger.hidden = recording.trigger === undefined;
  if (recording.trigger !== undefined) {
    const flag = place(make('span', { className: 'flag' }, 'trigger'), recording.trigger);
    flag.style.translate = partAt(recording.trigger) > 0.5 && partAt(recording.trigger) <= 1 ? '-100%' : '';
    flag.hidden = partAt(recording.trigger) < 0;
    axis.append(flag);
    const covered = flag.getBoundingClientRect();
    for (const tick of all(axis, 'span:not(.flag)')) {
      const { left, right } = tick.getBoundingClientRect();
      if (left < covered.right && right > covered.left) tick.style.color = 'transparent';
    }
    place(trigger, recording.trigger);
  }
}
