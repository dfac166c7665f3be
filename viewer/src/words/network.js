// Trouble with TCP, in words.

/** @import { Recording } from '../data.js' */

/** One, several, and what leads to the far end. */
const TROUBLES = new Map([
  ['retransmit', ['retransmit', 'retransmits', 'to']],
  ['reset_sent', ['reset sent', 'resets sent', 'to']],
  ['reset_received', ['reset received', 'resets received', 'from']],
  ['failed_connect', ['failed connect', 'failed connects', 'to']],
  ['listen_overflow', ['listen overflow', 'listen overflows', 'at']],
]);

/** "failed connects to db at 10.0.0.5:5432: refused". @param {Recording} recording @param {number} event */
export function troubleInWords({ table: { network: { at } }, texts }, event, isOne = false) {
  const [kind, why, address, container] = [at.kind, at.reason, at.target, at.peer].map((column) => texts[column[event]]);
  const [one, several, preposition] = TROUBLES.get(kind) ?? [kind, kind, 'with'];
  const farEnd = [container, address].filter(Boolean).join(' at ');
  return `${isOne ? one : several}${farEnd && ` ${preposition} ${farEnd}`}${why && `: ${why}`}`;
}
