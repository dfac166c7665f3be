// What the reader is looking at. It lives in the address, so a link or the Back button restores it.
// The address names a finding, if any, and only what differs from showing that.

import { SECOND, seconds } from './format.js';
import { GROUPS } from './graph/tree.js';
import { History } from './history.js';
import { snap } from './resolution.js';
import { MODES, streamsOf } from './streams.js';
import { viewAround } from './timeline/zoom.js';

/** @import { Finding, Range, Recording } from './data.js' */
/**
 * @template T
 * @typedef {object} Field
 * @property {(recording: Recording) => T} first What the page opens with.
 * @property {(texts: string[], recording: Recording) => T | undefined} fromTexts Undefined where they make no sense.
 * @property {(value: T) => string[]} toTexts
 */

/** Any text, or any that `accepts` does. @param {(text: string, recording: Recording) => boolean} accepts @returns {Field<string>} */
function word(accepts = () => true) {
  return {
    first: () => '',
    fromTexts: ([text], recording) => (!text || accepts(text, recording) ? text : undefined),
    toTexts: (text) => [text],
  };
}

/** It opens with the first. @param {string[] | ((recording: Recording) => string[])} choices @returns {Field<string>} */
function oneOf(choices) {
  /** @param {Recording} recording */
  const of = (recording) => (Array.isArray(choices) ? choices : choices(recording));
  return {
    first: (recording) => of(recording)[0],
    fromTexts: ([text], recording) => of(recording).find((choice) => choice === text),
    toTexts: (text) => [text],
  };
}

/** @returns {Field<string[]>} */
function list() {
  return { first: () => [], fromTexts: (texts) => (texts.join() ? texts : []), toTexts: (items) => (items.length ? items : ['']) };
}

/** The part of a range that was recorded, if any. @param {Range} range @param {Recording} recording */
function recordedPart({ since, until }, { range }) {
  const part = { since: Math.max(since, range.since), until: Math.min(until, range.until) };
  return part.since < part.until ? part : null;
}

/** Null is all the time there is. @returns {Field<Range | null>} */
function period() {
  return {
    first: () => null,
    fromTexts: ([text], recording) => {
      const [since, until] = text.split('_').map((part) => Math.round(parseFloat(part) * SECOND));
      return recordedPart({ since, until }, recording);
    },
    toTexts: (range) => [range ? `${seconds(range.since)}_${seconds(range.until)}` : 'all'],
  };
}

/** @template T @param {Field<T>} field @param {(recording: Recording) => T} first @returns {Field<T>} */
function opensWith(field, first) {
  return { ...field, first };
}

/** A long record opens on a time only where somebody has pointed at it. @param {Recording} recording */
function openingView(recording) {
  return recording.window && recording.resolution.summed.length ? viewAround(recording, recording.window) : null;
}

/** A line here gives a field its type and its place in the address. docs/reference/viewer.md lists them. */
const FIELDS = {
  finding: word((text, { findings }) => /^\d+$/.test(text) && Number(text) - 1 in findings), // from 1
  time: opensWith(period(), ({ window }) => window ?? null), // what is chosen
  view: opensWith(period(), openingView), // what the timeline shows
  rows: word(), // what the names of the timeline's rows must have
  open: list(), // the containers whose threads are shown

  stream: opensWith(oneOf(streamsOf), ({ stream }) => stream),
  container: word((text, { rows }) => rows.some(({ name }) => name === text)), // empty for all
  tid: word((text) => /^\d+$/.test(text)), // empty for all

  search: word(),
  sort: word(), // a column's key, after "-" to reverse its order
  usual: word(), // not empty where usual waits count too
  wait: word(), // the one that is opened: see wait.js

  function: opensWith(word(), ({ window, findings }) => (window && findings[0]?.function) ?? ''), // the one to point out
  flame: oneOf(MODES),
  group: oneOf(GROUPS), // what the flame graph's top row has
  zoom: list(), // the names that lead to the box that fills the flame graph
};

/** @typedef {{[Key in keyof typeof FIELDS]: ReturnType<(typeof FIELDS)[Key]['first']>}} State */

const ENTRIES = /** @type {[keyof State, Field<any>][]} */ (Object.entries(FIELDS));

/** @param {Recording} recording @param {Finding} finding @returns {Partial<State>} */
function showing(recording, finding) {
  const container = recording.rows[finding.scope]?.name ?? '';
  const stream = streamsOf(recording).includes(finding.stream) ? finding.stream : recording.stream;
  return {
    time: recordedPart(finding.range, recording), view: viewAround(recording, finding.range), container, stream, function: finding.function,
    open: container && stream === 'counter' ? [container] : [],
  };
}

/** The opening state, or the one that shows a finding. @param {Recording} recording @param {string} finding */
function startingAt(recording, finding) {
  const first = /** @type {State} */ (Object.fromEntries(ENTRIES.map(([key, field]) => [key, field.first(recording)])));
  return snapped(recording, finding ? { ...first, ...showing(recording, recording.findings[Number(finding) - 1]), finding } : first);
}

/** @param {Recording} recording @param {State} state */
function toAddress(recording, state) {
  const start = { ...startingAt(recording, state.finding), finding: '' };
  const address = new URLSearchParams();
  for (const [key, field] of ENTRIES) {
    const texts = field.toTexts(state[key]);
    if (texts.join('\0') !== field.toTexts(start[key]).join('\0')) texts.forEach((text) => address.append(key, text));
  }
  return address.toString();
}

/** Whatever makes no sense is left out. @param {Recording} recording */
function fromAddress(recording) {
  const address = new URLSearchParams(location.hash.slice(1));
  /** @type {Partial<State>} */
  const given = Object.fromEntries(ENTRIES.filter(([key]) => address.has(key))
    .map(([key, field]) => [key, field.fromTexts(address.getAll(key), recording)]).filter(([, value]) => value !== undefined));
  const state = { ...startingAt(recording, given.finding ?? ''), ...given };
  return state.container ? state : { ...state, tid: '' };
}

/** Nothing is known of a part of a summed step. @param {Recording} recording @param {State} state @returns {State} */
function snapped(recording, state) {
  return state.time ? { ...state, time: snap(recording, state.time) } : state;
}

export class Store {
  /** @param {Recording} recording @param {() => void} changed */
  constructor(recording, changed) {
    this.recording = recording;
    this.changed = changed;
    this.state = snapped(recording, fromAddress(recording));
    this.address = toAddress(recording, this.state);
    this.history = new History(() => {
      this.preview(fromAddress(recording));
      this.address = toAddress(recording, this.state);
    });
  }

  /** A change that may yet be called off, such as a drag. @param {Partial<State>} change */
  preview(change) {
    this.state = snapped(this.recording, { ...this.state, ...change });
    this.changed();
  }

  /** Back undoes at once all that was set since the reader's last press. @param {Partial<State>} change */
  set(change) {
    this.preview(change);
    const address = toAddress(this.recording, this.state);
    if (address !== this.address) this.history.record(address);
    this.address = address;
  }

  /** Chooses a container and one of its threads; empty means all. @param {string} container @param {string} tid */
  choose(container, tid = '') {
    this.set({ container, tid, finding: '', zoom: [] });
  }

  /** @param {string} stream */
  showStream(stream) {
    this.set({ stream, zoom: [], sort: '', wait: '' });
  }

  /** Shows what the link `#finding=N` does. @param {number} index @param {Partial<State>} change What is to differ. */
  showFinding(index, change = {}) {
    if (index in this.recording.findings) this.set({ ...startingAt(this.recording, String(index + 1)), ...change });
  }

  /** What the timeline shows. */
  get view() {
    const { since, until } = this.state.view ?? this.recording.range;
    return { since, until: Math.max(until, since + 1) };
  }
}
