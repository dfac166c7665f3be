// What a wait was for, and who ended it, in words.

/** @import { Recording } from '../data.js' */
/** @typedef {{kind: string, target: string, peer: string, connection: string, activity: string}} Target Parts may be empty. */

/** @type {Record<string, string | undefined>} */
const ACTIVITIES = { gc: 'garbage collection', safepoint: 'a safepoint', gil: 'the GIL', monitor: 'a monitor' };

/** Without a name, and with one. @type {Record<string, [string, string] | undefined>} */
const KINDS = {
  lock: ['a lock', 'lock '],
  file: ['a file', ''],
  pipe: ['a pipe', ''],
  child: ['a child', 'its child '],
  timer: ['a timer', ''],
  poll: ['events', ''],
  memory: ['memory', 'memory: '],
};

/** @param {Recording} recording @param {number} wait @returns {Target} */
export function targetOf({ table: { wait: { at } }, texts }, wait) {
  const [kind, target, peer, connection, activity] = [at.target_kind, at.target, at.peer, at.connection, at.activity]
    .map((column) => texts[column[wait]]);
  // A futex that nobody woke is mostly a runtime's way to sleep.
  const timedOut = kind === 'lock' && texts[at.cause[wait]] === 'interrupt';
  return { kind: timedOut ? '' : kind, target: timedOut ? '' : target, peer, connection, activity };
}

/** "ledger at 10.0.0.5:3306"; empty where nothing is known. @param {Target} what */
function targetInWords({ kind, target, peer, connection, activity }) {
  const phrase = ACTIVITIES[activity];
  if (phrase) return phrase;
  if (kind === 'socket') {
    if (connection === 'listening') return target ? `connections to ${target}` : 'connections';
    const who = connection === 'accepted' ? `a client${peer && ` in ${peer}`}` : peer;
    return [who, target].filter(Boolean).join(' at ') || 'a socket';
  }
  const [unnamed, prefix] = KINDS[kind] ?? ['', ''];
  return target ? prefix + target : unnamed;
}

/** A row of the table `others`. @param {Recording} recording @param {number} other */
export function otherOf({ table: { others: { at } }, texts }, other) {
  const [container, name, process] = [at.container, at.name, at.process].map((column) => texts[column[other]]);
  return { container, name, process: process || name || 'a process', tid: at.tid[other] };
}

/** ["woken by", "mariadbd in ledger"]. The second is empty where it is not known, or is no news. @param {Recording} recording @param {number} wait */
export function causeOf(recording, wait) {
  const { texts, table: { wait: { at } } } = recording;
  const [cause, kind] = [texts[at.cause[wait]], texts[at.target_kind[wait]]];
  const { process, container } = otherOf(recording, at.other[wait]);
  if (cause === 'quota') return ['held by', 'its CPU limit'];
  const who = {
    task: `${process}${container && ` in ${container}`}`,
    outside: 'a task that was not recorded',
    interrupt: { timer: '', lock: 'a timeout', socket: 'a packet or a timeout' }[kind] ?? 'a timer or device',
  }[cause];
  return [texts[at.state[wait]] === 'runnable' ? 'taken by' : 'woken by', who ?? ''];
}

/** @param {Recording} recording @param {number} wait */
export function causeInWords(recording, wait) {
  const [verb, who] = causeOf(recording, wait);
  return who && `${verb} ${who}`;
}

/** "waiting for a lock". @param {Recording} recording @param {number} wait @param {Target} target */
export function stateInWords(recording, wait, target = targetOf(recording, wait)) {
  const state = recording.texts[recording.table.wait.at.state[wait]];
  const what = state === 'runnable' ? 'a CPU' : targetInWords(target);
  if (state === 'io') return `waiting for I/O${what && ` on ${what}`}`;
  return what ? `waiting for ${what}` : 'asleep';
}

/** Empty for a thread that wanted a CPU, which can be in any call, and for an activity's frame, such as [GIL]. @param {Recording} recording @param {number} wait */
function callOf({ table: { wait: { at } }, texts }, wait) {
  const call = texts[at.call[wait]];
  const isNews = texts[at.state[wait]] !== 'runnable' && at.call[wait] !== at.site[wait] && !/^\[\w+]$/.test(call);
  return isNews ? call : '';
}

/** "waiting for a lock in futex". @param {Recording} recording @param {number} wait @param {Target} [target] */
export function stateAndCall(recording, wait, target) {
  const call = callOf(recording, wait);
  return stateInWords(recording, wait, target) + (call && ` in ${call}`);
}

/** "waiting for a CPU, taken by ffmpeg in batch". @param {Recording} recording @param {number} wait */
export function waitInWords(recording, wait) {
  const { time, ongoing } = recording.table.wait.at;
  return [stateAndCall(recording, wait), causeInWords(recording, wait),
    time[wait] < 0 && 'since before the recording', ongoing[wait] && 'still waiting at the end'].filter(Boolean).join(', ');
}
