// Whether the chosen time differs from the rest by more than noise. This is `diff`'s test, which
// src/analyze/significance.h explains, with the rest as one window even where it lies on both sides.
//
// It runs at each step of a drag. Dispersion takes a pass over a window's events, but can only make
// a change less significant, so it is measured only for the rows that would pass without it.

import { lengthOf, slice } from '../data.js';
import { summedIn } from '../resolution.js';
import { recordedLength, weightOf } from '../selection.js';

/** @import { Range, Recording } from '../data.js' */
/** @import { Profile } from './profile.js' */
/** @import { Selection } from '../selection.js' */
/** @import { Tree } from './tree.js' */
/** @typedef {'nodes' | 'functions'} Kind */
/** @typedef {{first: number, end: number, range: Range}} Part Some events of one range. */
/** @typedef {{ranges: Range[], time: number, heaviest?: number, grain?: number, squares: Partial<Record<Kind, Float64Array>>}} Window */

/** @param {number} seen @param {number} expected */
function logLikelihood(seen, expected) {
  return seen > 0 ? seen * Math.log(seen / expected) : 0;
}

/**
 * Cuts a window into pieces of equal length. One that spans two ranges has a part in each.
 * A part has the events that begin in it, and the first of a range those that began earlier too.
 * @param {Recording} recording @param {Selection} selection @param {Range[]} ranges
 */
function piecesOf(recording, { table, stream }, ranges) {
  const count = recording.significance.pieces;
  const length = Math.max(Math.floor(ranges.reduce((sum, range) => sum + lengthOf(range), 0) / count), 1);
  const pieces = Array.from({ length: count }, () => ({ recorded: 0, parts: /** @type {Part[]} */ ([]) }));
  let earlier = 0;
  for (const range of ranges) {
    let [first] = slice(table, range);
    pieces.forEach((piece, i) => {
      const since = range.since + Math.max(i * length - earlier, 0);
      const until = Math.min(i + 1 < count ? range.since + (i + 1) * length - earlier : Infinity, range.until);
      if (until <= since) return;
      const [, end] = slice(table, { since, until: until < range.until ? until - 1 : until });
      piece.recorded += recordedLength(recording, stream, { since, until });
      piece.parts.push({ first, end, range });
      first = end;
    });
    earlier += lengthOf(range);
  }
  return pieces;
}

/**
 * Hot, so it has no callback.
 * @param {Float64Array} ofNode @param {Int32Array} nearest @param {Int32Array} stack @param {Selection} selection @param {Part} part
 */
function addEvents(ofNode, nearest, stack, { table, threads, skipsUsual }, { first, end, range }) {
  const { time, task, duration, weight, usual } = table.at;
  for (let i = first; i < end; i++) {
    if (!threads[task[i]] || (skipsUsual && usual[i])) continue;
    ofNode[nearest[stack[i]]] += duration
      ? weightOf(Math.max(Math.min(time[i] + duration[i], range.until) - Math.max(time[i], range.since), 0), duration[i] || 1, weight?.[i])
      : weight[i] || 1;
  }
}

/**
 * The call tree with only the nodes that add to wanted rows, so that a piece need not visit the others.
 * `nearest` leads from each node of the whole tree to the innermost of those on its stack.
 * @param {Tree} tree @param {Kind} kind @param {Uint8Array} wanted
 */
function prune({ parent, text, outermost, stack }, kind, wanted) {
  const nearest = new Int32Array(parent.length);
  const [parents, rows] = [[0], [0]];
  for (let node = 1; node < parent.length; node++) {
    const row = kind === 'nodes' ? node : text[node];
    nearest[node] = nearest[parent[node]];
    if (!wanted[row] || (kind === 'functions' && !outermost[node])) continue;
    parents.push(nearest[node]);
    nearest[node] = rows.push(row) - 1;
  }
  return { nearest, stack, parents, rows, rowCount: wanted.length };
}

/**
 * For each row of a pruned tree, the sum over the pieces of its weight squared over their time.
 * @param {ReturnType<typeof prune>} tree @param {Selection} selection @param {ReturnType<typeof piecesOf>} pieces
 */
function sumSquares({ nearest, stack, parents, rows, rowCount }, selection, pieces) {
  const ofNode = new Float64Array(rows.length);
  const [ofRow, squares] = [new Float64Array(rowCount), new Float64Array(rowCount)];
  for (const { recorded, parts } of pieces.filter((piece) => piece.recorded > 0)) {
    ofNode.fill(0);
    for (const part of parts) addEvents(ofNode, nearest, stack, selection, part);
    for (let node = rows.length - 1; node > 0; node--) {
      ofNode[parents[node]] += ofNode[node];
      ofRow[rows[node]] += ofNode[node];
    }
    for (const row of rows) {
      squares[row] += ofRow[row] ** 2 / recorded;
      ofRow[row] = 0;
    }
  }
  return squares;
}

/** Bonferroni's correction, for the two tests that diff makes of each function. @param {Recording} recording @param {number} functionCount */
function surpriseNeeded({ significance }, functionCount) {
  return Math.log(Math.max(2 * functionCount, 1) / significance.falseAlarmRate);
}

/** The bytes that one sampled page stands for: LB_CENSUS_GRAIN. */
const GRAIN = 128 * 1024;

/** For memory, of which there are two amounts and no rates. @param {Recording} recording @param {number} before @param {number} after @param {number} functionCount */
export function isLevelChanged(recording, before, after, functionCount) {
  const mean = (before + after) / 2;
  return Math.abs(after - before) >= recording.significance.leastChange * Math.max(before, after)
    && logLikelihood(before, mean) + logLikelihood(after, mean) > GRAIN * surpriseNeeded(recording, functionCount);
}

export class Rates {
  /** @param {Recording} recording @param {Tree} tree @param {Selection} selection @param {{now: Profile, whole: Profile}} profiles */
  constructor(recording, tree, selection, { now, whole }) {
    const { range, stream } = selection;
    const rest = [{ since: recording.range.since, until: range.since },
      { since: range.until, until: recording.range.until }].filter((part) => lengthOf(part) > 0);
    this.recording = recording;
    this.tree = tree;
    this.selection = selection;
    this.now = now;
    this.whole = whole;
    /** @type {Window[]} */
    this.windows = now === whole ? [] : [[range], rest].map((ranges) => (
      { ranges, time: ranges.reduce((sum, part) => sum + recordedLength(recording, stream, part), 0), squares: {} }));
    this.hasBaseline = now !== whole && this.windows.every(({ time }) => time > 0);
    /** @type {Partial<Record<Kind, ReturnType<typeof prune>>>} */
    this.pruned = {};
    this.needed = surpriseNeeded(recording, whole.functionCount);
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
    if (surprise <= leastNoise * this.needed) return 0;
    const grains = [this.grain(this.windows[0]), this.grain(this.windows[1])];
    const lasts = Boolean(this.selection.table.at.duration);
    if (!this.recording.rateVaries || (lasts && !grains[0] && !grains[1])) return surprise / this.needed;
    // A row may be scarce in one window only because that was thinned.
    const quanta = [weight / (part.events[row] || 1), restWeight / (all.events[row] - part.events[row] || 1)];
    const scarce = rate < restRate ? 0 : 1;
    quanta[scarce] = lasts ? leastNoise : this.heaviest(this.windows[scarce]) || this.heaviest(this.windows[1 - scarce]);
    // Among many single events, one sum that fell to it by chance may be most of a row's weight.
    for (const side of [0, 1]) quanta[side] = Math.max(quanta[side], grains[side]);
    const counts = [weight / quanta[0], restWeight / quanta[1]], times = [time / quanta[0], restTime / quanta[1]];
    const countRate = (counts[0] + counts[1]) / (times[0] + times[1]);
    const sampled = logLikelihood(counts[0], countRate * times[0]) + logLikelihood(counts[1], countRate * times[1]);
    return sampled > this.needed ? surprise / this.needed : 0;
  }

  /** The weight of a window's heaviest sum; 0 where it has only single events. @param {Window} window */
  grain(window) {
    if (window.grain !== undefined) return window.grain;
    const { table, threads, skipsUsual } = this.selection;
    const { task, weight, summed, usual } = table.at;
    let most = 0;
    for (const range of window.ranges.flatMap((part) => summedIn(this.recording, part))) {
      const [[, first], [, end]] = [range.since, range.until].map((until) => slice(table, { since: until, until }));
      for (let i = first; i < end; i++) {
        if (summed[i] && weight[i] > most && threads[task[i]] && !(skipsUsual && usual[i])) most = weight[i];
      }
    }
    return (window.grain = most);
  }

  /** The most that one of a window's samples stands for. @param {Window} window */
  heaviest(window) {
    if (window.heaviest !== undefined) return window.heaviest;
    const { table, threads } = this.selection;
    const { task, weight } = table.at;
    let most = 0;
    for (const range of window.ranges) {
      const [first, end] = slice(table, range);
      for (let i = first; i < end; i++) if (threads[task[i]]) most = Math.max(most, weight[i] || 1);
    }
    return (window.heaviest = most);
  }

  /** The rows of the chosen time that would pass if nothing were dispersed. @param {Kind} kind */
  candidates(kind) {
    const { events } = this.now[kind].total;
    const wanted = new Uint8Array(events.length);
    for (let row = 0; row < events.length; row++) if (events[row] && this.tolerance(kind, row)) wanted[row] = 1;
    return wanted;
  }

  /** @param {Window} window @param {Kind} kind @param {number} row @param {number} weight The row's, in that window. */
  dispersion(window, kind, row, weight) {
    const tree = (this.pruned[kind] ??= prune(this.tree, kind, this.candidates(kind)));
    window.squares[kind] ??= sumSquares(tree, this.selection, piecesOf(this.recording, this.selection, window.ranges));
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
