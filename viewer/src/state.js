// What the reader is looking at. It lives in the address, so a link or the Back button restores it.

import { seconds, SECOND } from './format.js';
import { MODES, streamsOf } from './streams.js';

/** @import { Range, Recording } from './data.js' */
/**
 * @typedef {object} State
 * @property {Range | null} time The chosen time; null for all.
 * @property {Range | null} view What the timeline shows; null for all.
 * @property {string} stream
 * @property {string} container Empty for all.
 * @property {string} tid Empty for all.
 * @property {string} finding Its number, from 1.
 * @property {string} function The one to point out.
 * @property {string} search
 * @property {string} flame One of MODES.
 * @property {string} sort A column's key, after "-" to reverse its order.
 * @property {string} usual Not empty where usual waits count too.
 * @property {string} theme
 * @property {string[]} zoom The names that lead to the box that fills the flame graph.
 * @property {string[]} open The containers whose threads are shown.
 */

const RANGES = /** @type {const} */ (['time', 'view']);
const LISTS = /** @type {const} */ (['zoom', 'open']);
const WORDS = /** @type {const} */ (['stream', 'container', 'tid', 'finding', 'function', 'search',
  'flame', 'sort', 'usual', 'theme']);

/** @param {Recording} recording @returns {State} */
function opening({ window, stream, findings }) {
  return {
    time: window ?? null, view: null, stream, container: '', tid: '', finding: '',
    function: findings[0]?.function ?? '', search: '', flame: MODES[0], sort: '', usual: '',
    theme: '', zoom: [], open: [],
  };
}

/** @param {Range | null} range */
function rangeText(range) {
  return range ? `${seconds(range.since)}_${seconds(range.until)}` : 'all';
}

/** @param {string} text @param {Range} limits */
function parseRange(text, limits) {
  const [from, to] = text.split('_').map((part) => Math.round(parseFloat(part) * SECOND));
  const range = { since: Math.max(from, limits.since), until: Math.min(to, limits.until) };
  return range.since < range.until ? range : null;
}

/** Only what differs from the opening state. @param {Recording} recording @param {State} state */
function toAddress(recording, state) {
  const first = opening(recording);
  const fields = new URLSearchParams();
  for (const key of RANGES) {
    if (rangeText(state[key]) !== rangeText(first[key])) fields.set(key, rangeText(state[key]));
  }
  for (const key of WORDS) if (state[key] !== first[key]) fields.set(key, state[key]);
  for (const key of LISTS) for (const item of state[key]) fields.append(key, item);
  return fields.toString();
}

/** Whatever makes no sense keeps its opening value. @param {Recording} recording */
function fromAddress(recording) {
  const fields = new URLSearchParams(location.hash.slice(1));
  const state = opening(recording);
  for (const key of RANGES) {
    if (fields.has(key)) state[key] = parseRange(fields.get(key) ?? '', recording.range);
  }
  for (const key of WORDS) state[key] = fields.get(key) ?? state[key];
  for (const key of LISTS) state[key] = fields.getAll(key);
  if (!streamsOf(recording).includes(state.stream)) state.stream = recording.stream;
  if (!MODES.includes(state.flame)) state.flame = MODES[0];
  if (!recording.rows.some((row) => row.name === state.container)) state.container = '';
  if (!state.container || !/^\d+$/.test(state.tid)) state.tid = '';
  return state;
}

export class Store {
  /** @param {Recording} recording @param {() => void} changed */
  constructor(recording, changed) {
    this.recording = recording;
    this.changed = changed;
    this.state = fromAddress(recording);
    addEventListener('hashchange', () => this.preview(fromAddress(recording)));
  }

  /** A change that is still under way, such as a drag. @param {Partial<State>} change */
  preview(change) {
    this.state = { ...this.state, ...change };
    this.changed();
  }

  /** @param {Partial<State>} change @param {boolean} isStep Whether Back should undo it alone. */
  set(change, isStep = true) {
    this.preview(change);
    const address = toAddress(this.recording, this.state);
    if (address === location.hash.slice(1)) return;
    history[isStep ? 'pushState' : 'replaceState'](null, '', `#${address}`);
  }

  /** Chooses a container and one of its threads; empty means all. @param {string} container @param {string} tid */
  choose(container, tid = '') {
    this.set({ container, tid, finding: '', zoom: [] });
  }

  /** @param {number} index */
  showFinding(index) {
    const { findings, rows, range } = this.recording;
    const finding = findings[index];
    if (!finding) return;
    const container = rows[finding.row]?.name ?? '';
    const known = streamsOf(this.recording).includes(finding.stream);
    const open = new Set(this.state.open);
    if (container && finding.stream === 'counter') open.add(container);
    this.set({
      time: parseRange(rangeText(finding.range), range), view: null, container, tid: '',
      stream: known ? finding.stream : this.recording.stream, finding: String(index + 1),
      function: finding.function, search: '', sort: '', zoom: [], open: [...open],
    });
  }

  /** What the timeline shows. */
  get view() {
    const { since, until } = this.state.view ?? this.recording.range;
    return { since, until: Math.max(until, since + 1) };
  }
}
