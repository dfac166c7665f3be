// What became of a process, in words.

/** @import { Recording } from '../data.js' */

/** From 1 on, as x86-64 and arm64 number them. */
const SIGNALS = ('HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT STOP TSTP TTIN TTOU URG '
  + 'XCPU XFSZ VTALRM PROF WINCH IO PWR SYS').split(' ');

/** "SIGSEGV", or "signal 40". @param {number} signal */
export function signalName(signal) {
  return SIGNALS[signal - 1] ? `SIG${SIGNALS[signal - 1]}` : `signal ${signal}`;
}

/** Each is -1 where there is none. @param {Recording} recording @param {number} event Of the process stream. */
export function endOf({ table: { process: { at } } }, event) {
  return { status: at.status[event] - 1, signal: at.signal[event] - 1 };
}

/** @param {Recording} recording @param {number} event Of the process stream. */
export function hasFailed(recording, event) {
  const { status, signal } = endOf(recording, event);
  return status > 0 || signal > 0;
}

/** "started", or "exited with status 2". @param {Recording} recording @param {number} event Of the process stream. */
export function deedInWords(recording, event) {
  const { status, signal } = endOf(recording, event);
  if (recording.texts[recording.table.process.at.kind[event]] === 'exec') return 'started';
  if (signal > 0) return `was killed by ${signalName(signal)}`;
  return status < 0 ? 'exited' : `exited with status ${status}`;
}

/** Empty for a sample of a perf event. @param {Recording} recording @param {number} event Of the event stream. */
export function deathInWords({ table: { event: { at } }, texts, threads }, event) {
  const [name, who] = [texts[at.name[event]], threads[at.task[event]].name || 'A process'];
  if (name === 'oom') return `${who} was killed for lack of memory`;
  return name === 'crash' ? `${who} crashed with ${signalName(at.value[event])}` : '';
}
