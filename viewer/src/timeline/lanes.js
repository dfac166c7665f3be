// The lanes of how fast something went: disks, the network, processes and any counter.

import { Bins, eachIn, Peaks, spreader } from './bins.js';
import { counterText, isLevel } from '../table/counters.js';
import { colour } from '../dom.js';
import { count, duration, SECOND, size } from '../format.js';
import { paintGaps } from './gaps.js';
import { signalName } from './marks.js';
import { binCount, paintArea, paintScale, paintStrip } from './paint.js';
import { snap, stepAt } from '../resolution.js';

/** @import { Series } from '../table/counters.js' */
/** @import { Range, Recording } from '../data.js' */
/** @import { Painter } from './paint.js' */

/** A counter may start with a zero just before its first reading, which would be no true rate. */
const SHORTEST_READING = SECOND / 10;
/** A request that takes so long begins to show, and one of ten times that is at full strength. */
export const SLOW_REQUEST = SECOND / 10;
/** Fewer at one time do not fill a lane's height. */
const FEW_EVENTS = 5;
const MOST_IN_A_TIP = 4;

/** @type {Record<string, string>} */
const NETWORK_ERRORS = {
  retransmit: 'retransmitted to',
  reset_sent: 'resets sent to',
  reset_received: 'resets received from',
  failed_connect: 'failed connects to',
  listen_overflow: 'turned away by the full queue of',
};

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
 * @param {(event: number) => boolean} isBad @param {(event: number) => string} wordsOf @returns {Painter}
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
      /** @type {Map<string, number>} */
      const sums = new Map();
      eachIn(recording, stream, threads, around, (i) => {
        if (time[i] - late < around.since || time[i] - late >= around.until) return;
        sums.set(wordsOf(i), (sums.get(wordsOf(i)) ?? 0) + (weight[i] || 1));
      });
      const lines = [...sums].sort((a, b) => b[1] - a[1]).slice(0, MOST_IN_A_TIP).map(([words, sum]) => `${count(sum)} ${words}`);
      const within = `in the ${duration(around.until - around.since)} around this`;
      return { lines: [...lines.length ? [...lines, `Counted ${within}`] : [`${nothing} ${within}`], ...lossAt(at).lines] };
    };
  };
}

/** @param {Recording} recording @param {number[]} threads */
export function networkLane(recording, threads) {
  const { texts } = recording;
  const { kind, target, peer, reason } = recording.table.network.at;
  return countingLane(recording, threads, 'network', 'No errors', () => true, (i) => {
    const farEnd = [texts[peer[i]], texts[target[i]]].filter(Boolean).join(' at ') || 'others';
    return `${NETWORK_ERRORS[texts[kind[i]]] ?? texts[kind[i]]} ${farEnd}${reason[i] ? `: ${texts[reason[i]]}` : ''}`;
  });
}

/** @param {Recording} recording @param {number[]} threads */
export function processLane(recording, threads) {
  const { texts } = recording;
  // Status and signal are one more than themselves, since either may be absent.
  const { kind, name, status, signal } = recording.table.process.at;
  return countingLane(recording, threads, 'process', 'No exec or exit', (i) => status[i] > 1 || signal[i] > 1, (i) => {
    const program = `× ${texts[name[i]]}`;
    if (texts[kind[i]] === 'exec') return `${program} started`;
    if (signal[i] > 1) return `${program} was ended by ${signalName(signal[i] - 1)}`;
    return `${program} exited${status[i] > 1 ? ` with status ${status[i] - 1}` : ''}`;
  });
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
    return (at) => ({ lines: [`${name}: ${bins.owners[bins.binAt(at)] >= 0 ? inWords(bins.at(at)) : 'not read here'}`] });
  };
}
