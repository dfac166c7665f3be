// The thin bands of a row: queueing, unusual sleeps, pauses for a collection, spans and page faults.
//
// Their strength is on one scale for all rows. Against each row's own peak, a healthy row's one
// wait of 20 ms would look like its neighbour's stall. A band is strong where one wait is long, or
// where many fill much of the time around it; both are judged against the length of the view.

import { Bins, eachIn, idOf, Peaks, reachOf, readingsOf, spreader } from './bins.js';
import { blameTest, lateReplies } from './blame.js';
import { lengthOf } from '../data.js';
import { count, duration, SECOND } from '../format.js';
import { stepAt } from '../resolution.js';
import { choosing } from '../table/tally.js';
import { opening } from '../wait.js';
import { waitInWords } from '../words/waits.js';

/** @import { Range, Recording } from '../data.js' */
/** @import { Spot } from './paint.js' */
/** @typedef {{strengths: Float64Array, spotAt: (time: number) => Spot | null}} Strip */

const MS = 1e6;
/** Shares of the time are taken over so many parts of the view, or a short wait would fill its pixel. */
const PARTS = 50;
/** Of a thread's time, or of each busy CPU's: below the first nothing is drawn, and the second is full. */
const [LEAST_SHARE, FULL_SHARE] = [0.15, 0.7];
/** Page faults a second. */
const [FEW_FAULTS, MANY_FAULTS] = [1000, 100000];
/** How often the recorder reads the counters of time without a CPU. It stores only what rose. */
const QUEUE_COUNTERS = { 'cpu.wait_ns': 100 * MS, 'cpu.throttled_ns': SECOND };

/** From 0 at `least` to 1 at `full`, by ratio. @param {number} value @param {number} least @param {number} full */
function strengthOf(value, least, full) {
  return value >= least ? Math.log(value / least) / Math.log(full / least) + 1e-6 : 0;
}

/** Events that last: the longest in each bin, and the time of all. */
class Intervals {
  /** @param {Recording} recording @param {string} stream @param {Range} view @param {number} bins */
  constructor(recording, stream, view, bins) {
    this.recording = recording;
    this.stream = stream;
    this.at = recording.table[stream].at;
    this.spread = spreader(recording, stream);
    this.longest = new Peaks(view, bins);
    this.sums = new Bins(view, bins);
    // The shortest that shows by itself: 10 ms in a snapshot, and about 150 ms on a day.
    this.least = Math.min(10 * MS * Math.cbrt(Math.max(this.sums.step / (40 * MS), 1)), lengthOf(view) / PARTS);
  }

  /** @param {number} event @param {boolean} isTimed Whether it tells of its own moment. */
  add(event, isTimed = true) {
    const { time, duration: lasted, summed } = this.at;
    this.spread(this.sums, event);
    if (isTimed && !summed?.[event]) this.longest.raise(time[event], lasted[event], lasted[event], event);
  }

  /** @param {number} length */
  strengthOfOne(length) {
    return strengthOf(length, this.least, 30 * this.least);
  }

  /** @param {(time: number) => number} threadsAt How many threads' time is the whole. */
  strengths(threadsAt = () => 1) {
    const { values, step, since } = this.sums;
    const reach = Math.floor(values.length / PARTS / 2);
    return values.map((sum, bin) => {
      if (!sum) return 0;
      const from = Math.max(bin - reach, 0);
      const to = Math.min(bin + reach + 1, values.length);
      let around = 0;
      for (let near = from; near < to; near++) around += values[near];
      const mean = Math.min(around / (to - from), sum);
      const share = mean / step / threadsAt(since + (bin + 0.5) * step);
      return Math.max(this.strengthOfOne(this.longest.values[bin]), strengthOf(share, LEAST_SHARE, FULL_SHARE));
    });
  }

  /** "380 ms each second". @param {number} time */
  rateAt(time) {
    return `${duration(this.sums.rateAt(time))} each second`;
  }

  /** What shows that event alone. @param {number} event @returns {Spot['shows']} */
  showing(event) {
    const { recording, stream } = this;
    return { ...choosing(recording, recording.table[stream], event), stream, function: '', search: '', sort: '' };
  }
}

/** @param {Intervals} waits @param {Float64Array} strengths @param {string} inAll Leads the sum. @returns {Strip} */
function waitStrip(waits, strengths, inAll) {
  const { recording, at: { site, task, duration: lasted } } = waits;
  return {
    strengths,
    spotAt(time) {
      const wait = waits.longest.ownerNear(time);
      const sum = `${inAll}: ${waits.rateAt(time)}`;
      if (wait < 0) return strengths[waits.sums.binAt(time)] ? { lines: [sum] } : null;
      const [name, { name: thread, tid }] = [recording.texts[site[wait]], recording.threads[task[wait]]];
      const isOneOfMany = waits.sums.at(time) > 1.5 * Math.min(lasted[wait], waits.sums.step);
      return {
        lines: [`${name}: ${duration(lasted[wait])} ${waitInWords(recording, wait)}`,
          `Thread ${tid}, ${thread}`, ...isOneOfMany ? [sum] : []],
        shows: { ...waits.showing(wait), ...opening(recording, wait) },
      };
    },
  };
}

/** @param {Intervals} asleep @param {ReturnType<lateReplies>} replies @returns {Strip} */
function replyStrip(asleep, { longest, inWords }) {
  const strengths = longest.values.map((length) => asleep.strengthOfOne(length));
  return {
    strengths,
    spotAt(time) {
      const [bin, wait] = [longest.binAt(time), longest.ownerNear(time)];
      return strengths[bin] ? { lines: [inWords(wait)], shows: { ...asleep.showing(wait), ...opening(asleep.recording, wait) } } : null;
    },
  };
}

/**
 * Adds the queueing that was too short for events, which only a container's counters have. A counter
 * rises when a wait ends, so what is known from events is taken out there.
 * @param {Intervals} queued @param {number[]} threads @param {Range} view @param {number[]} waits Runnable ones.
 */
function addShortQueueing({ recording, sums, at: wait }, threads, view, waits) {
  const { time, value } = recording.table.counter.at;
  const reach = reachOf(recording, view);
  const quota = idOf(recording, 'quota');
  for (const [counter, period] of Object.entries(QUEUE_COUNTERS)) {
    const series = threads.map((thread) => readingsOf(recording, counter, thread)).filter(({ length }) => length > 1);
    if (!series.length) continue;
    const ends = waits.filter((i) => (wait.cause[i] === quota) === (counter === 'cpu.throttled_ns'))
      .map((i) => ({ end: wait.time[i] + (wait.summed?.[i] ? 0 : wait.duration[i]), amount: wait.weight[i] || wait.duration[i] }))
      .sort((a, b) => a.end - b.end);
    const rises = series.flatMap((readings) => readings.slice(1).map((now, i) => (
      { since: time[readings[i]], until: time[now], amount: Math.max(value[now] - value[readings[i]], 0) })))
      .filter(({ since, until }) => until >= reach.since && since <= reach.until).sort((a, b) => a.until - b.until);
    let next = 0;
    for (const { since, until, amount } of rises) {
      let known = 0;
      for (; next < ends.length && ends[next].end <= until; next++) known += ends[next].end > since ? ends[next].amount : 0;
      const length = Math.min(until - since, stepAt(recording, until - 1) ? Infinity : period);
      if (amount > known) sums.spread(until - length, length, amount - known);
    }
  }
}

/**
 * @param {Recording} recording @param {number[]} threads @param {Range} view @param {number} bins
 * @param {(time: number) => number} busyAt In CPUs.
 */
export function waitStrips(recording, threads, view, bins, busyAt) {
  const { state, usual, activity } = recording.table.wait.at;
  const [runnable, gc] = ['runnable', 'gc'].map((text) => idOf(recording, text));
  const [queued, asleep, paused] = Array.from({ length: 3 }, () => new Intervals(recording, 'wait', view, bins));
  /** @type {number[]} */
  const queueing = [];
  const isBlamed = blameTest(recording, threads);
  eachIn(recording, 'wait', threads, view, (i) => {
    // The only usual ones of these are samples of short waits.
    if (state[i] === runnable && queueing.push(i)) queued.add(i, !usual[i]);
    else if (!usual[i] || isBlamed(i)) (activity[i] === gc ? paused : asleep).add(i);
  });
  addShortQueueing(queued, threads, view, queueing);
  return {
    queued: waitStrip(queued, queued.strengths((time) => Math.max(busyAt(time), 1)), 'Threads waited for a CPU'),
    asleep: waitStrip(asleep, asleep.strengths(), 'Threads slept unusually'),
    replies: replyStrip(asleep, lateReplies(recording, threads, view, bins)),
    paused: waitStrip(paused, paused.strengths(), 'Threads stopped for a collection'),
  };
}

/**
 * Spans have no usual length, so these are strongest at the row's longest.
 * @param {Recording} recording @param {number[]} threads @param {Range} view @param {number} bins @returns {Strip}
 */
export function spanStrip(recording, threads, view, bins) {
  const { texts } = recording;
  const { name, kind, value, duration: lasted } = recording.table.mark.at;
  const spans = new Intervals(recording, 'mark', view, bins);
  eachIn(recording, 'mark', threads, view, (i) => spans.add(i));
  const { peak, values, owners } = spans.longest;
  return {
    strengths: values.map((longest, bin) => (owners[bin] >= 0 || spans.sums.values[bin] ? 0.1 + longest / (peak || 1) : 0)),
    spotAt(time) {
      const mark = spans.longest.ownerNear(time);
      if (mark < 0) return spans.sums.at(time) ? { lines: [`Spans: ${spans.rateAt(time)}`] } : null;
      const isSpan = texts[kind[mark]] === 'span';
      return {
        lines: [`The ${texts[kind[mark]]} ${texts[name[mark]]}: ${isSpan ? duration(lasted[mark]) : count(value[mark])}`],
        shows: isSpan ? spans.showing(mark) : undefined,
      };
    },
  };
}

/** @param {Recording} recording @param {number[]} threads @param {Range} view @param {number} bins @returns {Strip} */
export function faultStrip(recording, threads, view, bins) {
  const [faults, spread] = [new Bins(view, bins), spreader(recording, 'fault')];
  eachIn(recording, 'fault', threads, view, (i) => spread(faults, i));
  const seconds = Math.max(faults.step / SECOND, 0.1);
  return {
    strengths: faults.values.map((sum) => strengthOf(sum / seconds, FEW_FAULTS, MANY_FAULTS)),
    spotAt: (time) => (faults.at(time) >= 0.5
      ? { lines: [`About ${count(faults.at(time))} page faults in ${duration(faults.step)}`] } : null),
  };
}
