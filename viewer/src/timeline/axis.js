// The timeline's scale, with the findings and the trigger on it, and the band that shows the chosen time.

import { datedMoment, dateOf, DAY, moment, period, timeOfDay } from '../clock.js';
import { lengthOf } from '../data.js';
import { addTip, byId, make } from '../dom.js';
import { duration, SECOND } from '../format.js';
import { addDragging, roundTimeAt } from './gestures.js';
import { stepAt, summedIn } from '../resolution.js';

/** @import { Range, Recording } from '../data.js' */
/** @import { Store } from '../state.js' */

const MINUTE = 60 * SECOND;
/** Each divides a day, so midnight is always a tick. */
const STEPS = [1e4, 1e5, 1e6, 1e7, 1e8, SECOND].flatMap((unit) => [unit, 2 * unit, 5 * unit])
  .concat([10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200].map((step) => step * SECOND));
/** In pixels. */
const [LETTER, PIN] = [7, 19];

/** From 0 to 1 within the view, and never far outside. @param {Range} view @param {number} time */
export function partOf(view, time) {
  return Math.min(Math.max((time - view.since) / lengthOf(view), -0.1), 1.1);
}

/** @param {HTMLElement} element @param {Range} view @param {Range} range */
function stretch(element, view, { since, until }) {
  element.style.left = `${100 * partOf(view, since)}%`;
  if (until > since) element.style.width = `${100 * (partOf(view, until) - partOf(view, since))}%`;
  return element;
}

/** The heading of a tip: a time as exactly as a pixel tells it, or the step that was summed. @param {Store} store @param {number} time */
export function momentIn({ recording, view }, time) {
  const step = stepAt(recording, time);
  if (step) return `${datedMoment(recording, step.since, 0)} to ${moment(recording, step.until, 0)}, summed`;
  return datedMoment(recording, time, lengthOf(view) > 600 * SECOND ? 0 : lengthOf(view) > SECOND / 10 ? 3 : 6);
}

/** @param {Recording} recording @param {number} time @param {number} step */
function tickText(recording, time, step) {
  const text = moment(recording, time, Math.max(9 - Math.floor(Math.log10(step)), 0));
  return step >= MINUTE && recording.clock.length ? text.slice(0, 5) : text;
}

/** @param {Recording} recording @param {Range} view @param {number} width */
function ticks(recording, view, width) {
  /** @param {number} step */
  const room = (step) => (lengthOf(view) * LETTER * (Math.max(tickText(recording, view.until, step).length, 8) + 3)) / Math.max(width, 100);
  const step = STEPS.find((candidate) => candidate >= room(candidate)) ?? Math.ceil(room(DAY) / DAY) * DAY;
  const unit = Math.min(step, DAY);
  const labels = [];
  for (let near = view.since + ((unit - (timeOfDay(recording, view.since) % unit)) % unit); near < view.until; near += step) {
    // The clock is set now and then, so each tick finds its round time anew.
    const ofDay = timeOfDay(recording, near);
    const time = near + Math.round(ofDay / unit) * unit - ofDay;
    const date = timeOfDay(recording, time) ? '' : dateOf(recording, time);
    const text = date || tickText(recording, time, step);
    if ((1 - partOf(view, time)) * width < LETTER * text.length) break;
    labels.push(stretch(make('span', { className: date ? 'tick date' : 'tick' }, text), view, { since: time, until: time }));
  }
  return labels;
}

/** Where single events were kept among sums. @param {Recording} recording @param {Range} view */
function resolutionLine(recording, view) {
  const summed = summedIn(recording, view);
  const edges = [view.since, ...summed.flatMap(({ since, until }) => [since, until]), view.until];
  return recording.resolution.summed.length ? edges.slice(1).flatMap((until, i) => (
    until > edges[i] ? [stretch(make('i', { className: i % 2 ? 'summed' : 'single' }), view, { since: edges[i], until })] : [])) : [];
}

export class Axis {
  /** @param {Store} store */
  constructor(store) {
    const { recording } = store;
    this.store = store;
    this.element = byId('axis');
    this.scale = make('div', {});
    this.findings = recording.findings.map(({ range }, index) => ({
      range,
      bar: make('i', { className: 'extent' }),
      pin: make('button', { className: 'pin', ariaLabel: `Finding ${index + 1}`, onclick: () => store.showFinding(index) }, String(index + 1)),
    }));
    this.flag = make('span', { className: 'flag', hidden: true }, 'trigger');
    this.element.append(this.scale, ...this.findings.map(({ bar }) => bar), this.flag, ...this.findings.map(({ pin }) => pin));
    this.element.classList.toggle('marked', Boolean(this.findings.length) || recording.trigger !== undefined);
    addDragging(store, this.element, (x) => roundTimeAt(store, x));
    addTip(this.element, (x, _, target) => this.describe(store.view.since + (x / this.element.clientWidth) * lengthOf(store.view), target));
  }

  /** @param {number} time @param {Element} target */
  describe(time, target) {
    const { recording } = this.store;
    const index = this.findings.findIndex(({ pin }) => pin === target);
    if (index >= 0) {
      return [period(recording, this.findings[index].range), document.querySelector(`.finding[value="${index + 1}"] .summary`)?.textContent ?? ''];
    }
    const { step, summed, thinned } = recording.resolution;
    const kept = stepAt(recording, time) ? `Here the page has sums for each ${duration(step)}.` : 'Here the page has all that the recording has.';
    return [momentIn(this.store, time), ...summed.length ? [kept] : [],
      ...thinned.filter(({ range }) => range.since <= time && time < range.until).map(({ text }) => text),
      'Turn the wheel here to zoom, and with Shift to move.'];
  }

  /** Pins that would cover each other stand side by side. @param {number} width */
  placePins(width) {
    const { view, recording: { trigger } } = this.store;
    const pins = this.findings.map(({ pin, range }) => ({ pin: /** @type {HTMLElement} */ (pin), range, room: PIN }));
    if (trigger !== undefined) pins.push({ pin: this.flag, range: { since: trigger, until: trigger }, room: 52 });
    for (const { pin, range } of pins) pin.hidden = range.until < view.since || range.since > view.until;
    const shown = pins.filter(({ pin }) => !pin.hidden).sort((a, b) => a.range.since - b.range.since);
    let [free, needed] = [0, shown.reduce((sum, { room }) => sum + room, 0)];
    for (const { pin, range, room } of shown) {
      const left = Math.max(Math.min(partOf(view, range.since) * width - room / 2, width - needed), free);
      pin.style.left = `${left}px`;
      [free, needed] = [left + room, needed - room];
    }
  }

  drawScale() {
    const { recording, view } = this.store;
    const width = this.element.clientWidth;
    this.scale.replaceChildren(...ticks(recording, view, width), ...resolutionLine(recording, view));
    for (const { bar, range } of this.findings) stretch(bar, view, range);
    this.placePins(width);
    byId('trigger').hidden = recording.trigger === undefined;
    if (recording.trigger !== undefined) stretch(byId('trigger'), view, { since: recording.trigger, until: recording.trigger });
  }

  drawChoice() {
    const { view, state: { time, finding } } = this.store;
    this.findings.forEach(({ pin }, index) => { pin.ariaPressed = String(finding === String(index + 1)); });
    byId('band').hidden = !time;
    if (time) stretch(byId('band'), view, time);
  }
}
