// The drawings in the timeline's rows, and what each says under the pointer.

import { Bins, byThread } from './bins.js';
import { counterText, isLevel } from '../table/counters.js';
import { isNobody, lengthOf, once } from '../data.js';
import { colour } from '../dom.js';
import { count, duration, SECOND } from '../format.js';
import { waitInWords } from '../table/waits.js';

/** @import { Series } from '../table/counters.js' */
/** @import { Range, Recording } from '../data.js' */
/** @import { Surface } from '../dom.js' */
/** @typedef {(time: number) => string[]} Describer */
/** @typedef {(surface: Surface, view: Range) => Describer} Painter */

const STRIP = 4;
/** A lane's bars cover at least this many samples of one busy thread, or they would be noise. */
const SAMPLES_IN_A_BAR = 4;
/** A counter may start with a zero just before its first reading, which would be no true rate. */
const SHORTEST_READING = SECOND / 10;

const nobody = once((/** @type {Recording} */ { threads }) => (
  [...threads.keys()].filter((i) => isNobody(threads[i]))));

/** @param {Recording} recording @param {string} stream @param {number[]} threads @param {(event: number) => void} visit */
function eachOf(recording, stream, threads, visit) {
  const eventsOf = byThread(recording.table[stream]);
  for (const thread of threads) {
    const events = eventsOf(thread);
    for (let i = 0; i < events.length; i++) visit(events[i]);
  }
}

/** @param {Surface} surface @param {Bins} bins @param {number} full @param {number} top @param {number} bottom @param {string} hue */
function paintArea({ pen, width }, { values }, full, top, bottom, hue) {
  const step = width / values.length;
  pen.beginPath();
  pen.moveTo(0, bottom);
  values.forEach((value, bin) => {
    const y = bottom - (value && Math.max((value / full) * (bottom - top), 1));
    pen.lineTo(bin * step, y);
    pen.lineTo((bin + 1) * step, y);
  });
  pen.lineTo(width, bottom);
  pen.fillStyle = colour(hue, 72);
  pen.fill();
}

/** A thin band that is stronger where there is more. @param {Surface} surface @param {Bins} bins @param {number} y @param {string} hue */
function paintStrip({ pen, width }, bins, y, hue) {
  const { values, peak } = bins;
  const step = width / values.length;
  pen.fillStyle = colour(hue);
  values.forEach((value, bin) => {
    if (!value) return;
    const [left, right] = [Math.round(bin * step), Math.round((bin + 1) * step)];
    pen.globalAlpha = 0.2 + (0.8 * value) / peak;
    pen.fillRect(left, y, right - left, STRIP);
  });
  pen.globalAlpha = 1;
}

/** @param {Surface} surface @param {Bins} gaps */
function paintGaps({ pen, width, height }, { values, peak }) {
  if (!peak) return;
  const step = width / values.length;
  pen.save();
  pen.beginPath();
  values.forEach((value, bin) => value && pen.rect(bin * step, 0, step, height));
  pen.clip();
  pen.beginPath();
  for (let x = -height; x < width; x += 6) {
    pen.moveTo(x, height);
    pen.lineTo(x + height, 0);
  }
  pen.strokeStyle = colour('gap');
  pen.stroke();
  pen.restore();
}

/** @param {Surface} surface @param {string} text */
function paintScale({ pen }, text) {
  pen.font = pen.font.replace('12px', '10px');
  pen.fillStyle = colour('card');
  pen.globalAlpha = 0.8;
  pen.fillRect(0, 6, pen.measureText(text).width + 6, 12);
  pen.globalAlpha = 1;
  pen.fillStyle = colour('quiet');
  pen.fillText(text, 3, 12.5);
}

/**
 * The longest of some threads' events at a time, or -1.
 * @param {Recording} recording @param {string} stream @param {number[]} threads @param {Range} around
 */
function longestAt(recording, stream, threads, around) {
  const { time, duration: lasted, usual } = recording.table[stream].at;
  let found = -1;
  eachOf(recording, stream, threads, (i) => {
    if (usual?.[i] || time[i] > around.until || time[i] + lasted[i] < around.since) return;
    if (found < 0 || lasted[i] > lasted[found]) found = i;
  });
  return found;
}

/** @param {Recording} recording @param {number[]} threads @param {Range} around */
function describeIntervals(recording, threads, around) {
  const { texts, table } = recording;
  const wait = longestAt(recording, 'wait', threads, around);
  const mark = longestAt(recording, 'mark', threads, around);
  const gap = longestAt(recording, 'gap', [...threads, ...nobody(recording)], around);
  const lines = [];
  if (wait >= 0) {
    const { duration: lasted, site } = table.wait.at;
    lines.push(`${texts[site[wait]]}: ${duration(lasted[wait])} ${waitInWords(recording, wait)}`);
  }
  if (mark >= 0) {
    const { duration: lasted, name, kind, value } = table.mark.at;
    const amount = texts[kind[mark]] === 'span' ? duration(lasted[mark]) : count(value[mark]);
    lines.push(`The ${texts[kind[mark]]} ${texts[name[mark]]}: ${amount}`);
  }
  if (gap >= 0) {
    const { lost, reason } = table.gap.at;
    lines.push(`Not recorded (${texts[lost[gap]] || 'everything'}): ${texts[reason[gap]]}`);
  }
  return lines;
}

/** @param {Recording} recording @param {number[]} threads @param {Range} view @param {number} width */
function measure(recording, threads, view, width) {
  const { cpu, wait, fault, mark, gap } = recording.table;
  const pixels = Math.max(Math.floor(width / 2), 1);
  const periods = (lengthOf(view) * recording.frequency) / SECOND / SAMPLES_IN_A_BAR;
  const busy = new Bins(view, Math.ceil(Math.min(pixels, periods || pixels / 2)));
  const [asleep, runnable, faults, spans, gaps] = Array.from({ length: 5 }, () => new Bins(view, pixels));
  const [wantsCpu, { time: sampled }] = [recording.texts.indexOf('runnable'), cpu.at];
  eachOf(recording, 'cpu', threads, (i) => busy.addSample(recording, sampled[i], cpu.at.weight[i]));
  eachOf(recording, 'fault', threads, (i) => faults.addAt(fault.at.time[i], fault.at.weight[i] || 1));
  eachOf(recording, 'wait', threads, (i) => {
    const { time, duration: lasted, state, usual } = wait.at;
    if (!usual[i]) (state[i] === wantsCpu ? runnable : asleep).raise(time[i], lasted[i], lasted[i]);
  });
  eachOf(recording, 'mark', threads, (i) => spans.raise(mark.at.time[i], mark.at.duration[i], mark.at.duration[i] + 1));
  eachOf(recording, 'gap', [...threads, ...nobody(recording)], (i) => gaps.raise(gap.at.time[i], gap.at.duration[i], 1));
  return { busy, asleep, runnable, faults, spans, gaps };
}

/** Spans above the CPU's use; waits and faults below it. @param {Recording} recording @param {number[]} threads @returns {Painter} */
export function activityLane(recording, threads) {
  return (surface, view) => {
    const { busy, asleep, runnable, faults, spans, gaps } = measure(recording, threads, view, surface.width);
    const full = Math.max(Math.ceil(busy.peak - 0.25), 1);
    const floor = surface.height - 2 * STRIP - 4;
    paintArea(surface, busy, Math.max(full, busy.peak), STRIP + 5, floor, 'cpu');
    paintStrip(surface, spans, 4, 'mark');
    paintStrip(surface, asleep, floor + 1, 'wait');
    paintStrip(surface, runnable, floor + 1, 'runnable');
    paintStrip(surface, faults, floor + STRIP + 2, 'fault');
    paintGaps(surface, gaps);
    if (recording.frequency && full > 1) paintScale(surface, `${full} CPUs`);
    return (time) => {
      const [used, faulted] = [busy, faults].map((bins) => bins.values[Math.floor((time - view.since) / bins.step)] ?? 0);
      return [
        recording.frequency ? `${used.toFixed(2)} CPUs busy` : `${count(used)} samples`,
        ...faulted ? [`About ${count(faulted)} page faults`] : [],
        ...describeIntervals(recording, threads, { since: time - spans.step, until: time + spans.step }),
      ];
    };
  };
}

/** A level as it is, and anything else by how fast it rose. @param {Recording} recording @param {Series} series @returns {Painter} */
export function counterLane(recording, { name, readings }) {
  const { time, value } = recording.table.counter.at;
  /** @param {number} amount */
  const inWords = (amount) => counterText(name, amount) + (isLevel(name) ? '' : ' a second');
  return (surface, view) => {
    const bins = new Bins(view, Math.max(surface.width, 1));
    readings.slice(1).forEach((now, i) => {
      const before = readings[i];
      const length = Math.max(time[now] - time[before], SHORTEST_READING);
      const rate = (Math.max(value[now] - value[before], 0) * SECOND) / length;
      bins.raise(time[now] - length, length, isLevel(name) ? value[now] : rate);
    });
    paintArea(surface, bins, bins.peak, 5, surface.height - 2, 'counter');
    paintScale(surface, `up to ${inWords(bins.peak)}`);
    return (at) => [`${name}: ${inWords(bins.values[Math.floor((at - view.since) / bins.step)] ?? 0)}`];
  };
}
