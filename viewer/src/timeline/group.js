// One container's place in the timeline: its own lane, those that are pinned under it, and those inside.

import { activityLane } from './activity.js';
import { byThread } from './bins.js';
import { counterLabel, seriesAmong } from '../counters.js';
import { once } from '../data.js';
import { make } from '../dom.js';
import { count } from '../format.js';
import { counterLane } from './lanes.js';
import { marksByRow } from './marks.js';
import { namesAmong } from '../names.js';

/** @import { Canvases } from './canvases.js' */
/** @import { Recording } from '../data.js' */
/** @import { Painter } from './paint.js' */
/** @import { Plan, Resource } from './rows.js' */
/** @import { Store } from '../state.js' */

const LANES_AT_ONCE = 50;
/** By the kind of the lane that has them already. */
const DRAWN_COUNTERS = new Map([['memory', ['memory.bytes', 'memory.limit']], ['disk', ['io.read_bytes', 'io.write_bytes']]]);

const containerNames = once((/** @type {Recording} */ { rows }) => namesAmong(rows.map(({ name }) => name)));

/** @param {(() => HTMLElement)[]} lanes @param {string} noun @returns {HTMLElement[]} */
function someOf(lanes, noun) {
  const rest = lanes.slice(LANES_AT_ONCE);
  const more = make('button', { onclick: () => more.replaceWith(...someOf(rest, noun)) }, `Show more ${noun} (${count(rest.length)} left)`);
  return [...lanes.slice(0, LANES_AT_ONCE).map((lane) => lane()), ...rest.length ? [more] : []];
}

export class Group {
  /** @param {Store} store @param {Canvases} canvases @param {Plan} plan */
  constructor(store, canvases, plan) {
    const { recording } = store;
    this.store = store;
    this.canvases = canvases;
    this.plan = plan;
    this.name = recording.rows[plan.row].name;
    /** Those by which the state may know it. */
    this.names = [this.name, ...plan.members.map((row) => recording.rows[row].name)];
    /** @type {{button: HTMLElement, container: string, tid: string}[]} */
    this.choices = [];
    this.twisty = make('button', { className: 'twisty', ariaLabel: `Threads and counters of ${this.name}`, onclick: () => this.toggle() });
    this.part = make('span', { className: 'part' });
    const note = make('p', { className: 'note', title: plan.trouble }, this.part, make('span', { className: 'trouble' }, plan.trouble));
    const title = make('div', {}, this.choice(this.name, this.name, ''), note);
    this.inside = make('div', { className: 'inside', hidden: true });
    this.element = make('div', { className: 'group' },
      this.lane(activityLane(recording, plan.threads, plan.marks), this.twisty, title),
      make('div', { className: 'pinned' }, ...plan.pinned.map((resource) => this.resourceLane(resource))), this.inside);
  }

  toggle() {
    const others = this.store.state.open.filter((name) => !this.names.includes(name));
    this.store.set({ open: this.inside.hidden ? [...others, this.name] : others });
    this.draw();
    if (!this.inside.hidden) this.element.scrollIntoView({ block: 'nearest' });
  }

  /** @param {Painter} paint @param {HTMLElement[]} label */
  lane(paint, ...label) {
    return make('div', { className: 'lane' }, make('div', { className: 'label' }, ...label), this.canvases.add(paint));
  }

  /** A name that chooses a container or a thread. @param {string} name @param {string} container @param {string} tid */
  choice(name, container, tid) {
    const title = tid ? `${name} ${tid}` : name;
    const button = make('button', { className: 'name', title, ariaLabel: title }, containerNames(this.store.recording)(name));
    if (tid) button.append(make('small', {}, tid));
    this.choices.push({ button, container, tid });
    button.onclick = () => {
      if (button.ariaPressed === 'true') this.store.choose(tid && container);
      else this.store.choose(container, tid);
    };
    return button;
  }

  /** @param {Resource} resource */
  resourceLane({ label, lane }) {
    return this.lane(lane(), make('span', { className: 'name', title: `${label} of ${this.name}` }, make('span', {}, label)));
  }

  lifetimeLanes() {
    const { recording } = this.store;
    return (recording.rows[this.plan.row].lifetimes ?? []).map((row) => ({ row, name: recording.rows[row].name }))
      .sort((a, b) => parseInt(a.name.slice(this.name.length + 1)) - parseInt(b.name.slice(this.name.length + 1)))
      .map(({ row, name }) => () => {
        const threads = this.plan.threads.filter((thread) => recording.threads[thread].row === row);
        return this.lane(activityLane(recording, threads, marksByRow(recording)[row]), this.choice(name, name, ''));
      });
  }

  /** Those that were held up longest, or else the busiest, come first. */
  threadLanes() {
    const { recording } = this.store;
    const { cpu, wait } = recording.table;
    const { usual, weight, duration } = wait.at;
    return this.plan.threads.filter((thread) => recording.threads[thread].tid >= 0).map((thread) => ({
      thread,
      interest: byThread(cpu)(thread).reduce((sum, i) => sum + cpu.at.weight[i], 0)
        + byThread(wait)(thread).reduce((sum, i) => sum + (usual[i] ? 0 : weight[i] || duration[i]), 0),
    })).sort((a, b) => b.interest - a.interest).map(({ thread }) => () => {
      const { name, tid, row } = recording.threads[thread];
      const marks = this.plan.marks.filter((mark) => mark.thread === thread);
      return this.lane(activityLane(recording, [thread], marks), this.choice(name || 'thread', recording.rows[row].name, String(tid)));
    });
  }

  /** Of those that moved. */
  counterLanes() {
    const { recording } = this.store;
    const { value } = recording.table.counter.at;
    const drawn = [...this.plan.pinned, ...this.plan.others].flatMap(({ kind }) => DRAWN_COUNTERS.get(kind) ?? []);
    const all = this.plan.threads.flatMap((thread) => seriesAmong(recording, byThread(recording.table.counter)(thread)));
    return all.filter(({ name, readings }) => (
      !drawn.includes(name) && readings.some((i) => value[i] !== value[readings[0]]))).map((series) => () => {
      const label = containerNames(recording)(counterLabel(series.name));
      const name = make('span', { className: 'name', title: `${series.name} of ${series.owner}` }, label);
      const owner = series.owner === this.name ? [] : [make('p', { className: 'note' }, series.owner)];
      return this.lane(counterLane(recording, series), make('div', {}, name, ...owner));
    });
  }

  fill() {
    this.inside.append(...this.plan.others.map((resource) => this.resourceLane(resource)), ...someOf(this.lifetimeLanes(), 'lifetimes'),
      ...someOf(this.threadLanes(), 'threads'), ...someOf(this.counterLanes(), 'counters'));
    if (!this.inside.firstChild) this.inside.append(make('p', { className: 'hint' }, 'No threads were seen, and no counter moved.'));
  }

  draw() {
    const { state } = this.store;
    const isOpen = state.open.some((name) => this.names.includes(name));
    if (isOpen && !this.inside.firstChild) this.fill();
    this.inside.hidden = !isOpen;
    this.twisty.ariaExpanded = String(isOpen);
    this.element.classList.toggle('chosen', this.names.includes(state.container));
    for (const { button, container, tid } of this.choices) button.ariaPressed = String(container === state.container && tid === state.tid);
  }
}
