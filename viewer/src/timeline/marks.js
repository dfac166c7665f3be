// The moments in a container's life that its row marks: starts, ends, restarts, crashes, and the failure
// of a process that had lived a while. Other execs and exits are too many for that, and have a lane of their own.

import { moment } from '../clock.js';
import { lengthOf, once } from '../data.js';
import { colour } from '../dom.js';
import { count, duration, SECOND } from '../format.js';
import { deathInWords, deedInWords, endOf, hasFailed, signalName } from '../words/processes.js';

/** @import { Range, Recording } from '../data.js' */
/** @import { Surface } from '../dom.js' */
/** @typedef {'end' | 'failure' | 'start' | 'restart' | 'crash' | 'oom'} Kind */
/** @typedef {{time: number, kind: Kind, thread: number, text: string, times: number}} Mark */

/** Those that a program does not ask for. Others, such as SIGTERM and SIGPIPE, end healthy processes all day. */
const CRASHES = ['SIGILL', 'SIGABRT', 'SIGBUS', 'SIGFPE', 'SIGSEGV', 'SIGSYS'];
/** What a shell gives for its child's SIGTERM. */
const TERMINATED = 143;
/** Scripts and health checks fail all day too, and soon. */
const LONG_LIFE = 10 * SECOND;
/** Each is drawn over those before it, around (0, 0). @type {Record<Kind, {path: string, hue: string}>} */
const GLYPHS = {
  end: { path: 'M-6 -3h5v6h-5z', hue: 'quiet' },
  failure: { path: 'M-6 -3h5v6h-5z', hue: 'runnable' },
  start: { path: 'M1 -3.5l5.5 3.5l-5.5 3.5z', hue: 'quiet' },
  restart: { path: 'M1 -3.5l5.5 3.5l-5.5 3.5z', hue: 'wait' },
  crash: { path: 'M-4 -3.5l7 7m0 -7l-7 7', hue: 'runnable' },
  oom: { path: 'M-4 -3.5l7 7m0 -7l-7 7', hue: 'runnable' },
};
const REACH = 8;
const MOST_IN_A_TIP = 4;

/** @param {Mark} mark */
export function isDeath({ kind }) {
  return kind === 'crash' || kind === 'oom';
}

/** A start that replaces another comes as two events. @param {Recording} recording @returns {Mark[]} */
function lives({ table: { lifecycle }, texts, threads, rows }) {
  const { time, task, kind, lifetime } = lifecycle.at;
  /** @type {Map<string, Mark>} */
  const marks = new Map();
  for (let i = 0; i < lifecycle.length; i++) {
    const { row } = threads[task[i]];
    const [what, name] = [texts[kind[i]], rows[row]?.name];
    const key = `${row} ${what === 'end'}`;
    const mark = { time: marks.get(key)?.time ?? time[i], thread: task[i], times: 1 };
    if (what === 'end') marks.set(key, { ...mark, kind: 'end', text: `${name} ended${lifetime[i] ? ` after ${duration(lifetime[i] - 1)}` : ''}` });
    else if (what === 'replace') marks.set(key, { ...mark, kind: 'restart', text: `${name} started in another's place` });
    else if (!marks.has(key)) marks.set(key, { ...mark, kind: 'start', text: `${name} started` });
  }
  return [...marks.values()];
}

/** A death can be in both the event stream and the process stream. @param {Recording} recording @returns {Mark[]} */
function deaths(recording) {
  const { table: { event, process, threads: { at: { pid } } }, texts } = recording;
  /** @type {Mark[]} */
  const marks = [];
  /** @type {Map<number, number>} */
  const diedAt = new Map();
  for (let i = 0; i < event.length; i++) {
    const { time, task, name } = event.at;
    const text = deathInWords(recording, i);
    if (!text) continue;
    marks.push({ time: time[i], kind: texts[name[i]] === 'oom' ? 'oom' : 'crash', thread: task[i], text, times: 1 });
    diedAt.set(pid[task[i]], time[i]);
  }
  const { time, task, name, lifetime, weight, summed } = process.at;
  for (let i = 0; i < process.length; i++) {
    if (summed[i] || !hasFailed(recording, i)) continue;
    const { status, signal } = endOf(recording, i);
    // Timeouts and supervisors send SIGKILL, and the kernel's own is known by now.
    const isCrash = CRASHES.includes(signalName(signal));
    const isFailure = lifetime[i] > LONG_LIFE && (signalName(signal) === 'SIGKILL' || (status > 0 && status !== TERMINATED));
    if (!(isCrash || isFailure) || Math.abs((diedAt.get(pid[task[i]]) ?? Infinity) - time[i]) < 60 * SECOND) continue;
    const how = isCrash ? `crashed with ${signalName(signal)}` : deedInWords(recording, i);
    const text = `${texts[name[i]]} ${how}${weight[i] > 1 ? `, ${count(weight[i])} times` : ''}`;
    marks.push({ time: time[i], kind: isCrash ? 'crash' : 'failure', thread: task[i], text, times: weight[i] || 1 });
  }
  return marks;
}

/** For each row, in order of time. */
export const marksByRow = once((/** @type {Recording} */ recording) => {
  /** @type {Mark[][]} */
  const found = recording.rows.map(() => []);
  for (const mark of [...lives(recording), ...deaths(recording)].sort((a, b) => a.time - b.time)) {
    found[recording.threads[mark.thread].row]?.push(mark);
  }
  return found;
});

/**
 * Gives a function that tells of those near a time.
 * @param {Surface} surface @param {Range} view @param {Recording} recording @param {Mark[]} marks
 */
export function paintMarks({ pen, width, height }, view, recording, marks) {
  const scale = width / lengthOf(view);
  const shown = marks.filter(({ time }) => time >= view.since && time <= view.until);
  for (const [kind, { path, hue }] of Object.entries(GLYPHS)) {
    const glyph = new Path2D(path);
    for (const x of new Set(shown.filter((mark) => mark.kind === kind).map(({ time }) => Math.round((time - view.since) * scale)))) {
      pen.save();
      pen.fillStyle = colour(hue);
      pen.fillRect(x - 0.5, 9, 1, height - 9);
      pen.translate(x, 9);
      pen.lineCap = pen.lineJoin = 'round';
      for (const [stroke, lineWidth] of /** @type {const} */ ([['card', 4], [hue, 2]])) {
        Object.assign(pen, { strokeStyle: colour(stroke), lineWidth }).stroke(glyph);
      }
      pen.fill(glyph);
      pen.restore();
    }
  }
  return (/** @type {number} */ at) => {
    const near = shown.filter(({ time }) => Math.abs(time - at) * scale <= REACH);
    const told = near.length > MOST_IN_A_TIP ? [...near.filter(isDeath), ...near.filter((mark) => !isDeath(mark))] : near;
    const lines = told.slice(0, MOST_IN_A_TIP).map(({ time, text }) => `${text}, at ${moment(recording, time, 1)}`);
    return near.length > MOST_IN_A_TIP ? [...lines, `and ${count(near.length - MOST_IN_A_TIP)} more like these`] : lines;
  };
}
