// The lanes of how fast something went: disks, the network, processes and any counter.

import { Bins, eachIn, Peaks, spreader } from './bins.js';
import { counterLabel, counterText, isLevel } from '../counters.js';
import { colour } from '../dom.js';
import { count, duration, SECOND, size } from '../format.js';
import { paintGaps } from './gaps.js';
import { binCount, paintArea, paintScale, paintStrip } from './paint.js';
import { snap, stepAt } from '../resolution.js';
import { troubleInWords } from '../words/network.js';
import { deedInWords, hasFailed } from '../words/processes.js';

/** @import { Series } from '../counters.js' */
/** @import { Range, Recording } from '../data.js' */
/** @import { Painter } from './paint.js' */

/** A counter may start with a zero just before its first reading, which would be no true rate. */
const SHORTEST_READING = SECOND / 10;
/** A request that takes so long begins to show, and one of ten times that is at full strength. */
export const SLOW_REQUEST = SECOND / 10;
/** Fewer at one time do not fill a lane's height. */
const FEW_EVENTS = 5;
const MOST_IN_A_TIP = 4;

/** Reads under writes, and a strip where a request was slow. @param {Recording} recording @param {number[]} threads @returns {Painter} */
export function diskLane(recording, threads) {
  const { texts } = recording;
  const { time, direction, device, longest, summed } = recording.table.disk.at;
  const [spread, read] = [spreader(recording, 'disk'), texts.indexOf('read')];
  return (surface, view) => {
    const [all, reads] = [0, 1].map(() => new Bins(view, binCount(surface)));
    const slowest = new Peaks(view, binCount(surface));
    eachIn(recording, 'disk', threads, view, (i) => {
      spread(all, i);
      if (direction[i] === read) spread(reads, i);
      const { since, until } = (summed?.[i] && stepAt(recording, time[i])) || { since: time[i] - SECOND, until: time[i] };
      slowest.raise(since, until - since, longest[i], i);
    });
    const floor = surface.height - 5;
    paintArea(surface, all.values, all.peak, 3, floor, colour('counter', 80));
    paintArea(surface, reads.values, all.peak, 3, floor, colour('counter', 40));
    paintStrip(surface, slowest.values.map((value) => Math.log10(value / SLOW_REQUEST)), floor + 1, 3, 'wait');
    const lossAt = paintGaps(surface, view, recording, threads, ['disk']);
    if (all.peak) paintScale(surface, `up to ${size((all.peak * SECOND) / all.step)} a second`);
    return (at) => {
      const slow = slowest.owners[slowest.binAt(at)];
      const rates = `Read ${size(reads.rateAt(at))} and wrote ${size(Math.max(all.rateAt(at) - reads.rateAt(at), 0))} a second`;
      const request = longest[slow] ? [`The slowest request took ${duration(longest[slow])}, on ${texts[device[slow]]}`] : [];
      return { lines: [rates, ...request, ...lossAt(at).lines] };
    };
  };
}

/**
 * Counts events a second or so at a time. The bad ones are red, and the tip lists the commonest by `wordsOf`.
 * @param {Recording} recording @param {number[]} threads @param {string} stream @param {string} nothing
 * @param {(event: number) => boolean} isBad @param {(event: number, isOne?: boolean) => string} wordsOf @returns {Painter}
 */
function countingLane(recording, threads, stream, nothing, isBad, wordsOf) {
  const { time, weight } = recording.table[stream].at;
  const spread = spreader(recording, stream);
  return (surface, view) => {
    const [all, bad] = [0, 1].map(() => new Bins(view, Math.ceil(binCount(surface) / 2)));
    eachIn(recording, stream, threads, view, (i) => {
      spread(all, i);
      if (isBad(i)) spread(bad, i);
    });
    const full = Math.max(all.peak, FEW_EVENTS * (stream === 'network' ? Math.min(all.step / SECOND, 1) : 1));
    paintArea(surface, all.values, full, 3, surface.height - 1, colour('counter', 55));
    paintArea(surface, bad.values, full, 3, surface.height - 1, colour('runnable', 75));
    const lossAt = paintGaps(surface, view, recording, threads, [stream]);
    return (at) => {
      const bin = all.rangeAt(at);
      /** @type {Range} */
      const around = snap(recording, { since: Math.min(bin.since, at - SECOND / 2), until: Math.max(bin.until, at + SECOND / 2) });
      const late = stream === 'network' && !stepAt(recording, at) ? SECOND / 2 : 0;
      /** @type {Map<string, {event: number, sum: number}>} */
      const sums = new Map();
      eachIn(recording, stream, threads, around, (i) => {
        if (time[i] - late < around.since || time[i] - late >= around.until) return;
        sums.set(wordsOf(i), { event: i, sum: (sums.get(wordsOf(i))?.sum ?? 0) + (weight[i] || 1) });
      });
      const lines = [...sums.values()].sort((a, b) => b.sum - a.sum).slice(0, MOST_IN_A_TIP)
        .map(({ event, sum }) => `${count(sum)} ${wordsOf(event, sum === 1)}`);
      const within = `in the ${duration(around.until - around.since)} around this`;
      return { lines: [...lines.length ? [...lines, `Counted ${within}`] : [`${nothing} ${within}`], ...lossAt(at).lines] };
    };
  };
}

/** @param {Recording} recording @param {number[]} threads */
export function networkLane(recording, threads) {
  return countingLane(recording, threads, 'network', 'No errors', () => true, (i, isOne) => troubleInWords(recording, i, isOne));
}

/** @param {Recording} recording @param {number[]} threads */
export function processLane(recording, threads) {
  return countingLane(recording, threads, 'process', 'No exec or exit', (i) => hasFailed(recording, i),
    (i) => `× ${recording.texts[recording.table.process.at.name[i]]} ${deedInWords(recording, i)}`);
}

/** A level as it is, and anything else by how fast it rose. @param {Recording} recording @param {Series} series @returns {Painter} */
export function counterLane(recording, { name, readings }) {
  const { time, value } = recording.table.counter.at;
  /** @param {number} amount */
  const inWords = (amount) => counterText(name, amount) + (isLevel(name) ? '' : ' a second');
  return (surface, view) => {
    const bins = new Peaks(view, Math.max(surface.width, 1));
    for (let i = 1; i < readings.length; i++) {
      const [before, now] = [readings[i - 1], readings[i]];
      const length = Math.max(time[now] - time[before], SHORTEST_READING);
      const rate = (Math.max(value[now] - value[before], 0) * SECOND) / length;
      bins.raise(time[now] - length, length, isLevel(name) ? value[now] : rate);
    }
    paintArea(surface, bins.values, bins.peak, 3, surface.height - 1, colour('counter', 65));
    paintScale(surface, `up to ${inWords(bins.peak)}`);
    return (at) => ({ lines: [`${counterLabel(name)}: ${bins.owners[bins.binAt(at)] >= 0 ? inWords(bins.at(at)) : 'not read here'}`] });
  };
}
