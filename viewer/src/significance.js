// Whether the chosen time differs from the rest by more than noise. This is `diff`'s test, which
// src/analyze/significance.h explains, with the rest as one window even where it lies on both sides.
//
// It runs at each step of a drag. Dispersion takes a pass over a window's events, but can only make
// a change less significant, so it is measured only for the rows that would pass without it.

import { lengthOf } from './data.js';
import { shapeOf } from './profile.js';
import { forEachEvent, recordedLength } from './selection.js';

/** @import { Range, Recording } from './data.js' */
/** @import { Profile } from './profile.js' */
/** @import { Selection } from './selection.js' */
/** @typedef {'nodes' | 'functions'} Kind */
/** @typedef {{ranges: Range[], time: number, squares: Partial<Record<Kind, Float64Array>>}} Window */

/** @param {number} seen @param {number} expected */
function logLikelihood(seen, expected) {
  return seen > 0 ? seen * Math.log(seen / expected) : 0;
}

/**
 * Calls `add` with each event of a window, and `endPiece` with the time recorded in each piece.
 * @param {Recording} recording @param {Selection} selection @param {Range[]} ranges
 * @param {(event: number, amount: number) => void} add @param {(recorded: number) => void} endPiece
 */
function forEachPiece(recording, selection, ranges, add, endPiece) {
  const { pieces } = recording.significance;
  const length = Math.max(Math.floor(ranges.reduce((sum, range) => sum + lengthOf(range), 0) / pieces), 1);
  const { time } = selection.table.at;
  let [piece, recorded, left] = [1, 0, length];
  for (const range of ranges) {
    let { since } = range;
    /** @param {number} until */
    const pass = (until) => {
      recorded += recordedLength(recording, selection.stream, { since, until });
      left -= until - since;
      since = until;
    };
    /** @param {number} moment */
    const reach = (moment) => {
      for (; piece < pieces && moment >= since + left; piece++) {
        pass(since + left);
        endPiece(recorded);
        [recorded, left] = [0, length];
      }
    };
    forEachEvent({ ...selection, range }, (event, amount) => {
      reach(time[event]);
      add(event, selection.table.at.duration ? amount : amount || 1);
    });
    reach(range.until);
    pass(range.until);
  }
  endPiece(recorded);
}

/**
 * For each row that is `wanted`, the sum over a window's pieces of its weight squared over their time.
 * @param {Recording} recording @param {Selection} selection @param {Range[]} ranges @param {Kind} kind
 * @param {Uint8Array} wanted
 */
function sumSquares(recording, selection, ranges, kind, wanted) {
  const { parent, text } = recording.table.nodes.at;
  const { stack } = selection.table.at;
  const { outermost } = shapeOf(recording);
  /** @param {number} node */
  const rowOf = (node) => (kind === 'nodes' ? node : text[node]);

  // The tree shrinks to the nodes of wanted rows, so that a piece need not visit the others.
  const nearest = new Int32Array(parent.length);
  /** @type {number[]} */
  const kept = [];
  for (let node = 1; node < parent.length; node++) {
    const isKept = wanted[rowOf(node)] && (kind === 'nodes' || outermost[node]);
    nearest[node] = isKept ? node : nearest[parent[node]];
    if (isKept) kept.push(node);
  }
  kept.reverse();

  const ofNode = new Float64Array(parent.length);
  const [ofRow, squares] = [new Float64Array(wanted.length), new Float64Array(wanted.length)];
  forEachPiece(recording, selection, ranges, (event, amount) => { ofNode[nearest[stack[event]]] += amount; }, (recorded) => {
    for (const node of kept) {
      ofNode[nearest[parent[node]]] += ofNode[node];
      ofRow[rowOf(node)] += ofNode[node];
      ofNode[node] = 0;
    }
    for (const node of kept) {
      if (recorded > 0) squares[rowOf(node)] += ofRow[rowOf(node)] ** 2 / recorded;
      ofRow[rowOf(node)] = 0;
    }
  });
  return squares;
}

export class Comparison {
  /** @param {Recording} recording @param {Selection} selection @param {{now: Profile, whole: Profile}} profiles */
  constructor(recording, selection, { now, whole }) {
    const { range, stream } = selection;
    const rest = [{ since: recording.range.since, until: range.since },
      { since: range.until, until: recording.range.until }].filter((part) => lengthOf(part) > 0);
    this.recording = recording;
    this.selection = selection;
    this.now = now;
    this.whole = whole;
    /** @type {Window[]} */
    this.windows = now === whole ? [] : [[range], rest].map((ranges) => (
      { ranges, time: ranges.reduce((sum, part) => sum + recordedLength(recording, stream, part), 0), squares: {} }));
    this.hasBaseline = now !== whole && this.windows.every(({ time }) => time > 0);
    // Bonferroni's correction, for the two tests that diff makes of each function.
    this.needed = Math.log(Math.max(2 * whole.functionCount, 1) / recording.significance.falseAlarmRate);
  }

  /** The most noise under which a row's change is significant; 0 if it never is. @param {Kind} kind @param {number} row */
  tolerance(kind, row) {
    const part = this.now[kind].total, all = this.whole[kind].total;
    const weight = part.weight[row], restWeight = all.weight[row] - weight;
    const time = this.windows[0].time, restTime = this.windows[1].time;
    const rate = weight / time, restRate = restWeight / restTime, bothRate = all.weight[row] / (time + restTime);
    if (Math.abs(rate - restRate) < this.recording.significance.leastChange * Math.max(rate, restRate)) return 0;
    const surprise = logLikelihood(weight, bothRate * time) + logLikelihood(restWeight, bothRate * restTime);
    const leastNoise = Math.max(weight / (part.events[row] || 1), restWeight / (all.events[row] - part.events[row] || 1));
    return surprise > leastNoise * this.needed ? surprise / this.needed : 0;
  }

  /** @param {Window} window @param {Kind} kind @param {number} row @param {number} weight The row's, in that window. */
  dispersion(window, kind, row, weight) {
    if (!window.squares[kind]) {
      const { events } = this.now[kind].total;
      const wanted = new Uint8Array(events.length);
      for (let i = 0; i < events.length; i++) if (events[i] && this.tolerance(kind, i)) wanted[i] = 1;
      window.squares[kind] = sumSquares(this.recording, this.selection, window.ranges, kind, wanted);
    }
    return ((window.squares[kind][row] * window.time) / weight - weight) / (this.recording.significance.pieces - 1);
  }

  /**
   * How many times its usual rate a row of the chosen time has: Infinity if it is new, and 1 if noise could explain it.
   * @param {Kind} kind @param {number} row
   */
  change(kind, row) {
    const tolerance = this.hasBaseline && this.tolerance(kind, row);
    if (!tolerance) return 1;
    const { windows } = this;
    const weight = this.now[kind].total.weight[row];
    const weights = [weight, this.whole[kind].total.weight[row] - weight];
    // Either window may be the steady one, and the shorter is the quicker to measure.
    const isSteady = weights.includes(0) || (windows[0].time < windows[1].time ? [0, 1] : [1, 0])
      .some((side) => this.dispersion(windows[side], kind, row, weights[side]) < tolerance);
    return isSteady ? (weights[0] / windows[0].time) / (weights[1] / windows[1].time) : 1;
  }
}

/** @param {number} factor */
export function changeInWords(factor) {
  if (factor === 1) return '';
  if (factor === Infinity) return 'new';
  if (factor === 0) return 'gone';
  const times = Math.max(factor, 1 / factor);
  return `${times.toFixed(times < 10 ? 1 : 0)}× ${factor > 1 ? 'more' : 'less'}`;
}
