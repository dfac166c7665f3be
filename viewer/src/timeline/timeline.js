// The timeline: a row for each container, under one axis.

import { Axis } from './axis.js';
import { Canvases } from './canvases.js';
import { Chain } from './chain.js';
import { Cursor } from './cursor.js';
import { byId, setLegend } from '../dom.js';
import { duration } from '../format.js';
import { Finder } from './finder.js';
import { addZooming } from './gestures.js';
import { Group } from './group.js';
import { planRows } from './rows.js';
import { isClosest, zoomBy, zoomIn } from './zoom.js';

/** @import { Recording } from '../data.js' */
/** @import { Store } from '../state.js' */

/** Names only the colours that are in use. @param {Recording} recording */
function drawLegend(recording) {
  const { table, texts } = recording;
  const { summed, step } = recording.resolution;
  const { state, usual } = table.wait.at;
  const runnable = texts.indexOf('runnable');
  /** @type {[unknown, string, string][]} */
  const entries = [
    [table.cpu.length, 'var(--cpu)', 'running'],
    [texts.includes('gc'), 'var(--gc)', 'collecting'],
    [state.includes(runnable) || texts.includes('cpu.wait_ns') || texts.includes('cpu.throttled_ns'), 'var(--runnable)', 'waiting for a CPU'],
    [state.some((text, i) => !usual[i] && text !== runnable), 'var(--wait)', 'unusual sleep'],
    [table.fault.length, 'var(--fault)', 'faults'],
    [table.mark.length, 'var(--mark)', 'spans'],
    [table.gap.length, 'repeating-linear-gradient(135deg, var(--gap) 0 1px, transparent 1px 3px)', 'not recorded'],
    [summed.length, 'var(--summed) center / 100% 3px no-repeat', `sums of ${duration(step)}`],
  ];
  setLegend('legend', entries.filter(([used]) => used).map(([, fill, meaning]) => [fill, meaning]));
}

export class Timeline {
  /** @param {Store} store */
  constructor(store) {
    const { recording } = store;
    this.store = store;
    this.axis = new Axis(store);
    this.canvases = new Canvases(store);
    this.groups = planRows(recording).map((plan) => new Group(store, this.canvases, plan));
    this.chain = new Chain(store, this.groups);
    this.finder = new Finder(store, this.groups);
    this.cursor = new Cursor(store, this.canvases);
    this.chosen = '';
    drawLegend(recording);
    addZooming(store, byId('timeline'));
    byId('zoom-in').onclick = () => zoomIn(store);
    byId('zoom-out').onclick = () => zoomBy(store, 4);
    byId('zoom-all').onclick = () => store.set({ view: null });
  }

  /** @param {string} screen Changes with the theme and the window's size. */
  draw(screen) {
    const { state, view } = this.store;
    const look = [screen, byId('axis').clientWidth, view.since, view.until].join();
    if (look !== this.canvases.look) this.axis.drawScale();
    this.finder.draw();
    this.axis.drawChoice();
    for (const group of this.groups) group.draw();
    const chosen = this.groups.find(({ names }) => names.includes(state.container));
    this.chain.draw();
    if (state.container !== this.chosen) chosen?.element.firstElementChild?.scrollIntoView({ block: 'nearest' });
    this.chosen = state.container;
    byId('zoom-in').toggleAttribute('disabled', isClosest(this.store));
    for (const id of ['zoom-out', 'zoom-all']) byId(id).toggleAttribute('disabled', !state.view);
    this.canvases.paint(look);
    this.cursor.show();
  }
}
