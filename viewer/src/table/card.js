// One wait, in the table's place: what it was for, who ended it and from where, and the others of its row.

import { datedMoment } from '../clock.js';
import { all, byId, make } from '../dom.js';
import { count, duration } from '../format.js';
import { firstInOrder } from './order.js';
import { forEachEvent } from '../selection.js';
import { stackList } from './stack.js';
import { choosing, containerOf, rangeOf, selectedPart } from './tally.js';
import { opening, waitNamed } from '../wait.js';
import { waitGroups } from './waits.js';
import { causeOf, otherOf, stateAndCall, stateInWords } from '../words/waits.js';

/** @import { Recording } from '../data.js' */
/** @import { Selection } from '../selection.js' */
/** @import { State, Store } from '../state.js' */

const LONGEST_OFFERED = 6;

/** The wait in which the waker spent most of a wait's time, or -1. @param {Recording} recording @param {number} wait */
function wakersWait(recording, wait) {
  const { threads, rows, range: recorded, table: { wait: table } } = recording;
  const { container, tid } = otherOf(recording, table.at.other[wait]);
  const range = rangeOf(recording, table, wait);
  const chosen = Uint8Array.from(threads, (thread) => Number(tid > 0 && thread.tid === tid && rows[thread.row]?.name === container));
  const selection = { key: '', stream: 'wait', table, threads: chosen, skipsUsual: false, range, recorded };
  const part = selectedPart(selection);
  let found = -1;
  forEachEvent(selection, (i) => {
    if (i !== wait && !table.at.summed[i] && 2 * part(i) > range.until - range.since) found = i;
  });
  return found;
}

/** @param {{name: string, process: string, tid: number}} thread */
function threadInWords({ name, process, tid }) {
  return `${name || process}${tid > 0 ? ` (${tid})` : ''}`;
}

export class WaitCard {
  /** @param {Store} store */
  constructor(store) {
    this.store = store;
    this.element = byId('table-pane').appendChild(make('section', { id: 'wait', className: 'scrolls', ariaLabel: 'One wait', hidden: true }));
    this.shown = '';
  }

  /** The wait that the state names, or -1 unless it is selected. @param {Selection} selection */
  find({ table, threads, skipsUsual, range }) {
    const { recording, state } = this.store;
    const wait = state.stream === 'wait' && state.wait ? waitNamed(recording, state.wait) : -1;
    if (wait < 0) return wait;
    const { time, duration: lasted, task, usual } = table.at;
    const isSelected = threads[task[wait]] && !(skipsUsual && usual[wait]) && time[wait] <= range.until && time[wait] + lasted[wait] >= range.since;
    return isSelected ? wait : -1;
  }

  /** @param {string} label @param {Partial<State>} change @param {Partial<HTMLButtonElement>} properties */
  button(label, change, properties = {}) {
    return make('button', { onclick: () => this.store.set(change), ...properties }, label);
  }

  /** The longest waits of its row. @param {Selection} selection @param {number} wait */
  siblings(selection, wait) {
    const { recording } = this.store;
    const { time, duration: lasted, summed } = selection.table.at;
    const { of } = waitGroups(recording).places;
    const part = selectedPart(selection);
    /** @type {number[]} */
    const alike = [];
    forEachEvent(selection, (i) => of[i] === of[wait] && !summed[i] && alike.push(i));
    const longest = new Set([...firstInOrder(alike, LONGEST_OFFERED, (a, b) => part(b) - part(a) || b - a), wait]);
    if (longest.size < 2) return [];
    return [make('div', { className: 'switch', role: 'group', ariaLabel: 'The longest waits here' }, ...[...longest].map((i) => (
      this.button(duration(lasted[i]), opening(recording, i), { ariaPressed: String(i === wait), title: `From ${datedMoment(recording, time[i], 3)}` }))))];
  }

  /** Who ended it, and the ways to follow that. @param {number} wait @returns {[string, ...(Node | string)[]][]} */
  ending(wait) {
    const { recording } = this.store;
    const { texts, rows, table: { wait: table } } = recording;
    const { cause, other, state, ongoing, summed, site, duration: lasted } = table.at;
    const wantedCpu = texts[state[wait]] === 'runnable';
    const [title, ender] = causeOf(recording, wait);
    if (!other[wait] || texts[cause[wait]] !== 'task') {
      if (ender) return [[title, ender]];
      return ongoing[wait] && !wantedCpu ? [[title, 'nobody yet']] : [];
    }
    const waker = otherOf(recording, other[wait]);
    const who = `${threadInWords(waker)}${waker.name === waker.process ? '' : ` of ${waker.process}`} in ${waker.container} `;
    if (summed[wait] || !rows.some(({ name }) => name === waker.container)) return [[title, who]];
    const there = { container: waker.container, tid: '', time: rangeOf(recording, table, wait), finding: '', zoom: [], search: '', sort: '' };
    const next = wantedCpu ? -1 : wakersWait(recording, wait);
    const show = this.button(`Show ${waker.container} then`, { ...there, wait: '', function: '', stream: next < 0 || table.at.usual[next] ? 'cpu' : 'wait' });
    if (next < 0) return [[title, who, show]];
    return [[title, who, show], ['which was', `${stateInWords(recording, next)} (${duration(lasted[next])} in ${texts[site[next]]}) `,
      this.button('Follow', { ...there, ...opening(recording, next) })]];
  }

  /** @param {number} wait */
  facts(wait) {
    const { recording } = this.store;
    const { threads, table: { wait: table } } = recording;
    const { time, task, duration: lasted, holder, since_request: sinceRequest, count: events, ongoing, summed } = table.at;
    const [container, thread] = [containerOf(recording, table, wait), threads[task[wait]]];
    const like = events[wait] > 1 ? `, a sample of ${count(events[wait])} like it` : '';
    const lasting = `${duration(lasted[wait])}${ongoing[wait] ? ' so far' : ''}`;
    const began = time[wait] < 0 ? 'before the recording' : datedMoment(recording, time[wait], 3);
    /** @type {[string, ...(Node | string)[]][]} */
    const facts = [
      summed[wait] ? ['lasted', `${lasting}${like}; its own time is not on this page`]
        : ['lasted', `${lasting} from ${began}${like} `, this.button('Go there', choosing(recording, table, wait), { title: 'Choose its time and its thread' })],
      ['thread', `${threadInWords({ ...thread, process: '' })} in ${container}`],
      ['was', stateAndCall(recording, wait)],
    ];
    if (sinceRequest[wait] > 1.2 * lasted[wait] + 1e7) facts.push(['request', `sent ${duration(sinceRequest[wait])} before the wait's end`]);
    if (holder[wait]) facts.push(['held by', threadInWords(otherOf(recording, holder[wait]))]);
    return make('dl', {}, ...[...facts, ...this.ending(wait)].flatMap(([title, ...parts]) => [make('dt', {}, title), make('dd', {}, ...parts)]));
  }

  takeFocus() {
    this.element.querySelector('button')?.focus();
  }

  /** @param {Selection} selection @param {number} wait */
  draw(selection, wait) {
    const { recording } = this.store;
    const { site, stack, other_stack: wakers } = selection.table.at;
    const subject = JSON.stringify([wait, selection.key, selection.range]);
    if (subject === this.shown) return;
    const focused = all(this.element, 'button').findIndex((button) => button === document.activeElement);
    const hasStack = recording.table.nodes.at.parent[stack[wait]];
    this.shown = subject;
    this.element.replaceChildren(
      make('div', { className: 'bar' }, this.button('‹ Waits', { wait: '' }, { ariaLabel: 'Back to all waits', title: 'Back to all waits (Esc)' }),
        make('h3', {}, recording.texts[site[wait]]), ...this.siblings(selection, wait)),
      this.facts(wait),
      ...wakers[wait] ? [make('h4', {}, 'The stack that woke it'), stackList(recording, wakers[wait])] : [],
      ...hasStack ? [make('h4', {}, 'Its own stack'), stackList(recording, stack[wait])] : []);
    this.element.scrollTo(0, 0);
    const buttons = all(this.element, 'button');
    if (focused >= 0) (buttons[focused] ?? buttons[0]).focus();
  }
}
