// The lane of a container or a thread: its use of CPUs, with strips above and below, and marks on top.

import { Bins, eachIn, idOf, spreader } from './bins.js';
import { lengthOf } from '../data.js';
import { colour } from '../dom.js';
import { count, SECOND } from '../format.js';
import { paintGaps } from './gaps.js';
import { paintMarks } from './marks.js';
import { ANY_HEIGHT, binCount, paintArea, paintScale, paintStrip } from './paint.js';
import { absenceOf } from '../streams.js';
import { faultStrip, spanStrip, waitStrips } from './strips.js';

/** @import { Range, Recording } from '../data.js' */
/** @import { Surface } from '../dom.js' */
/** @import { Mark } from './marks.js' */
/** @import { Painter } from './paint.js' */

const STREAMS = ['cpu', 'wait', 'fault', 'mark'];
/** A lane's bars cover at least this many samples of one busy thread, or they would be noise. */
const SAMPLES_IN_A_BAR = 4;
/** In CPUs. Averaged over minutes, most containers stay under this, and would be a flat line. */
const LIGHT_USE = 0.1;
/** How near to a strip's middle the pointer means that strip alone, in pixels. */
const AIM = 7;

/**
 * Gives a function that words the use at a time.
 * @param {Surface} surface @param {Range} view @param {Recording} recording @param {number[]} threads @param {number} floor
 */
function paintCpu(surface, view, recording, threads, floor) {
  const { frequency, table: { cpu } } = recording;
  const periods = (lengthOf(view) * frequency) / SECOND / SAMPLES_IN_A_BAR;
  const bars = Math.ceil(Math.min(binCount(surface), periods || binCount(surface) / 2));
  const [busy, collecting] = [new Bins(view, bars), new Bins(view, bars)];
  const [spread, gc] = [spreader(recording, 'cpu'), idOf(recording, 'gc')];
  const { activity } = cpu.at;
  eachIn(recording, 'cpu', threads, view, (i) => {
    spread(busy, i);
    if (activity[i] === gc) spread(collecting, i);
  });
  const oneCpu = frequency ? busy.step : 1;
  const most = busy.peak / oneCpu;
  const cpus = most && most <= LIGHT_USE ? LIGHT_USE : Math.max(Math.ceil(most - 0.25), 1);
  const full = Math.max(cpus * oneCpu, busy.peak);
  paintArea(surface, busy.values, full, 5, floor, colour('cpu', cpus < 1 ? 40 : 72));
  paintArea(surface, collecting.values, full, 5, floor, colour('gc'));
  if (frequency && cpus !== 1) paintScale(surface, `${cpus} CPUs`);
  /** @param {Bins} bins @param {number} time */
  const amountAt = (bins, time) => (frequency ? (bins.at(time) / oneCpu).toFixed(2) : count(bins.at(time)));
  return {
    cpusAt: (/** @type {number} */ time) => (frequency ? busy.at(time) / oneCpu : 0),
    /** @param {number} time @param {boolean} isLost */
    linesAt(time, isLost) {
      if (!cpu.length) return [absenceOf(recording, 'cpu') || 'There are no CPU samples.'];
      if (isLost && !busy.at(time)) return [];
      const part = collecting.at(time) ? `, ${amountAt(collecting, time)} of them collecting garbage` : '';
      return [`${isLost ? 'At least ' : ''}${amountAt(busy, time)} ${frequency ? 'CPUs busy' : 'samples'}${part}`];
    },
  };
}

/** @param {Recording} recording @param {number[]} threads @param {Mark[]} marks @returns {Painter} */
export function activityLane(recording, threads, marks) {
  return (surface, view) => {
    const [bins, floor] = [binCount(surface), surface.height - 13];
    const cpu = paintCpu(surface, view, recording, threads, floor);
    const { queued, asleep, replies, paused } = waitStrips(recording, threads, view, bins, cpu.cpusAt);
    const bands = [
      { strip: queued, y: floor + 1, height: 4, hue: 'runnable' },
      { strip: asleep, y: floor + 5, height: 5, hue: 'wait' },
      { strip: replies, y: floor + 5, height: 5, hue: 'wait' },
      { strip: paused, y: floor + 5, height: 5, hue: 'gc' },
      { strip: faultStrip(recording, threads, view, bins), y: floor + 10, height: 3, hue: 'fault' },
      { strip: spanStrip(recording, threads, view, bins), y: 1, height: 3, hue: 'mark' },
    ];
    for (const { strip, y, height, hue } of bands) paintStrip(surface, strip.strengths, y, height, hue);
    const lossAt = paintGaps(surface, view, recording, threads, STREAMS);
    const marksAt = paintMarks(surface, view, recording, marks);

    return (time, pointer) => {
      const [loss, bin] = [lossAt(time), Math.floor(((time - view.since) / lengthOf(view)) * bins)];
      const here = bands.flatMap(({ strip, y, height }) => {
        const spot = strip.spotAt(time);
        return spot ? [{ spot, strength: strip.strengths[bin], distance: Math.abs(y + height / 2 - pointer) }] : [];
      });
      const [aimed] = pointer === ANY_HEIGHT
        ? here.filter(({ spot, strength }) => spot.shows && strength).sort((a, b) => b.strength - a.strength)
        : here.filter(({ distance }) => distance <= AIM).sort((a, b) => a.distance - b.distance);
      const rest = aimed && pointer !== ANY_HEIGHT ? []
        : [...cpu.linesAt(time, loss.lost('cpu')), ...here.filter((each) => each !== aimed).map(({ spot }) => spot.lines[0])];
      return { shows: aimed?.spot.shows, lines: [...aimed?.spot.lines ?? [], ...marksAt(time), ...rest, ...loss.lines] };
    };
  };
}
