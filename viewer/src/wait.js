// One wait, as the state names it: by its thread and its start, which any page of the recording shares.

import { slice } from './data.js';

/** @import { Recording } from './data.js' */
/** @import { State } from './state.js' */

/** The sums of a step all have its time, so they need their place too. @param {Recording} recording @param {number} wait */
function nameOf({ table, threads }, wait) {
  const { task, time, summed } = table.wait.at;
  return `${threads[task[wait]].tid}_${time[wait]}${summed[wait] ? `_${wait}` : ''}`;
}

/** What opens a wait. It stays open while the selection has it. @param {Recording} recording @param {number} wait @returns {Partial<State>} */
export function opening(recording, wait) {
  const { site, usual } = recording.table.wait.at;
  return { stream: 'wait', wait: nameOf(recording, wait), function: recording.texts[site[wait]], ...usual[wait] && { usual: 'yes' } };
}

/** -1 where there is none of that name. @param {Recording} recording @param {string} name */
export function waitNamed(recording, name) {
  const time = Number(name.split('_')[1]);
  const [, end] = slice(recording.table.wait, { since: time, until: time });
  for (let i = end - 1; recording.table.wait.at.time[i] === time; i--) if (nameOf(recording, i) === name) return i;
  return -1;
}
