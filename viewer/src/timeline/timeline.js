// The timeline: a row for each container, which opens into its threads and counters. A lane is
// painted only while it is in sight, and not again when the chosen time changes.

import { drawAxis, drawBand } from './axis.js';
import { byThread } from './bins.js';
import { counterLabel, counterSeries } from '../table/counters.js';
import { HOST, lengthOf } from '../data.js';
import { addTip, all, byId, make, setLegend, setText, surfaceOf } from '../dom.js';
import { addDragging, roundTimeAt, zoomBy, zoomIn } from './drag.js';
import { count, counted, moment } from '../format.js';
import { activityLane, counterLane } from './lanes.js';

/** @import { Recording } from '../data.js' */
/** @import { Describer, Painter } from './lanes.js' */
/** @import { Store } from '../state.js' */
/** @typedef {{paint: Painter, describe: Describer, painted: string}} Lane */

const THREADS_AT_ONCE = 50;

/** Names only the colours that are in use. @param {Recording} recording */
function drawLegend({ table, texts }) {
  const { state, usual } = table.wait.at;
  /** @param {boolean} runnable */
  const waited = (runnable) => state.some((text, i) => !usual[i] && (texts[text] === 'runnable') === runnable);
  /** @type {[unknown, string, string][]} */
  const entries = [
    [table.cpu.length, 'var(--cpu)', 'running'],
    [waited(true), 'var(--runnable)', 'waiting for a CPU'],
    [waited(false), 'var(--wait)', 'unusual sleep'],
    [table.fault.length, 'var(--fault)', 'page faults'],
    [table.mark.length, 'var(--mark)', 'spans'],
    [table.gap.length, 'repeating-linear-gradient(135deg, var(--gap) 0 1px, transparent 1px 3px)', 'not recorded'],
  ];
  setLegend('legend', entries.filter(([used]) => used).map(([, fill, meaning]) => [fill, meaning]));
}

export class Timeline {
  /** @param {Store} store */
  constructor(store) {
    const { recording } = store;
    this.store = store;
    /** @type {Map<Element, Lane>} */
    this.lanes = new Map();
    /** @type {Set<HTMLElement>} */
    this.inSight = new Set();
    /** @type {{button: HTMLElement, container: string, tid: string}[]} */
    this.names = [];
    this.look = '';
    this.chosen = '';
    this.watcher = new IntersectionObserver((entries) => this.sightChanged(entries),
      { root: byId('scroller'), rootMargin: '100px' });
    /** @type {number[][]} */
    this.threadsOfRow = recording.rows.map(() => []);
    recording.threads.forEach(({ row }, thread) => this.threadsOfRow[row]?.push(thread));
    this.groups = all(document, '.group').map((group, row) => this.adopt(group, row));

    drawLegend(recording);
    const containers = recording.rows.filter(({ name }) => name !== HOST).length;
    setText('row-count', containers ? counted(containers, 'container') : '');
    addDragging(store, byId('axis'), (x) => roundTimeAt(store, x));
    byId('zoom-in').onclick = () => zoomIn(store);
    byId('zoom-out').onclick = () => store.set({ view: null });
    byId('timeline').addEventListener('wheel', (event) => this.wheel(event), { passive: false });
  }

  /** A pinch arrives as a wheel with Ctrl too. @param {WheelEvent} event */
  wheel(event) {
    if (!event.ctrlKey && !event.metaKey) return;
    const { left, width } = byId('axis').getBoundingClientRect();
    event.preventDefault();
    zoomBy(this.store, event.deltaY > 0 ? 1.25 : 0.8, Math.max((event.clientX - left) / width, 0));
  }

  /** @param {IntersectionObserverEntry[]} entries */
  sightChanged(entries) {
    for (const { target, isIntersecting } of entries) {
      this.inSight[isIntersecting ? 'add' : 'delete'](/** @type {HTMLElement} */ (target));
    }
    this.paintLanes();
  }

  /** @param {HTMLElement} canvas @param {Painter} paint */
  addLane(canvas, paint) {
    const { store } = this;
    /** @type {Lane} */
    const lane = { paint, describe: () => [], painted: '' };
    this.lanes.set(canvas, lane);
    this.watcher.observe(canvas);
    addDragging(store, canvas, (x) => roundTimeAt(store, x));
    addTip(canvas, (x) => {
      const time = store.view.since + (x / canvas.clientWidth) * lengthOf(store.view);
      return [moment(store.recording, time, 3), ...lane.describe(time)];
    });
  }

  /** @param {HTMLElement} button @param {string} container @param {string} tid */
  addName(button, container, tid) {
    this.names.push({ button, container, tid });
    button.onclick = () => {
      if (button.ariaPressed === 'true') this.store.choose(tid && container);
      else this.store.choose(container, tid);
    };
  }

  /** Brings to life a row that the program wrote. @param {HTMLElement} group @param {number} row */
  adopt(group, row) {
    const { store } = this;
    const { name } = store.recording.rows[row];
    const [twisty, button, canvas, inside] = all(group, '.twisty, .name, canvas, .inside');
    this.addLane(canvas, activityLane(store.recording, this.threadsOfRow[row]));
    this.addName(button, name, '');
    twisty.onclick = () => {
      const others = store.state.open.filter((open) => open !== name);
      store.set({ open: inside.hidden ? [...others, name] : others }, false);
    };
    return { name, twisty, inside, group };
  }

  /** @param {HTMLElement} label @param {Painter} paint */
  newLane(label, paint) {
    const canvas = make('canvas', {});
    this.addLane(canvas, paint);
    return make('div', { className: 'lane' }, make('div', { className: 'label' }, label), canvas);
  }

  /** @param {number[]} threads @returns {HTMLElement[]} */
  threadLanes(threads) {
    const { recording } = this.store;
    const lanes = threads.slice(0, THREADS_AT_ONCE).map((thread) => {
      const { name, tid, row } = recording.threads[thread];
      const title = `${name || 'thread'} ${tid}`;
      const button = make('button', { className: 'name', title }, title);
      this.addName(button, recording.rows[row].name, String(tid));
      return this.newLane(button, activityLane(recording, [thread]));
    });
    const rest = threads.slice(THREADS_AT_ONCE);
    const more = make('button', { onclick: () => more.replaceWith(...this.threadLanes(rest)) },
      `Show more threads (${count(rest.length)} left)`);
    return rest.length ? [...lanes, more] : lanes;
  }

  /** The busiest threads first, then the counters that moved. @param {number} row */
  insideOf(row) {
    const { recording } = this.store;
    const samplesOf = byThread(recording.table.cpu);
    const { value } = recording.table.counter.at;
    const threads = this.threadsOfRow[row].filter((thread) => recording.threads[thread].tid >= 0)
      .sort((a, b) => samplesOf(b).length - samplesOf(a).length);
    const counters = counterSeries(recording).filter(({ thread, readings }) => (
      recording.threads[thread].row === row && readings.some((i) => value[i] !== value[readings[0]])));
    const lanes = [...this.threadLanes(threads), ...counters.map((series) => this.newLane(
      make('span', { className: 'name', title: `${series.name} of ${series.owner}` }, counterLabel(series.name)),
      counterLane(recording, series)))];
    return lanes.length ? lanes : [make('p', { className: 'hint' }, 'No threads were seen, and no counter moved.')];
  }

  paintLanes() {
    const { view } = this.store;
    for (const canvas of this.inSight) {
      const lane = this.lanes.get(canvas);
      if (!lane || lane.painted === this.look || !canvas.clientWidth) continue;
      lane.describe = lane.paint(surfaceOf(canvas), view);
      lane.painted = this.look;
    }
  }

  /** @param {string} screen Changes with the theme and the window's size. */
  draw(screen) {
    const { state, view } = this.store;
    const look = [screen, view.since, view.until].join();
    if (look !== this.look) drawAxis(this.store);
    this.look = look;
    this.groups.forEach(({ name, twisty, inside, group }, row) => {
      const isOpen = state.open.includes(name);
      if (isOpen && !inside.firstChild) inside.append(...this.insideOf(row));
      const isNews = (isOpen && inside.hidden) || (name === state.container && name !== this.chosen);
      inside.hidden = !isOpen;
      twisty.ariaExpanded = String(isOpen);
      if (isNews) group.scrollIntoView({ block: 'nearest' });
    });
    this.chosen = state.container;
    for (const { button, container, tid } of this.names) {
      button.ariaPressed = String(container === state.container && tid === state.tid);
    }
    byId('zoom-out').toggleAttribute('disabled', !state.view);
    drawBand(this.store);
    this.paintLanes();
  }
}
