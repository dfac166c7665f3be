// What findings say of waits that are usual in themselves, and that a chain's rows must still show.

import { eachIn, Peaks } from './bins.js';
import { duration, SECOND } from '../format.js';

/** @import { Range, Recording } from '../data.js' */

/** A finding's time is that of its cause, and the first request to suffer may be a little older. */
const HEAD_START = SECOND / 10;

/** @param {Recording} recording @param {number[]} threads */
function rowsOf(recording, threads) {
  return new Set(threads.map((thread) => recording.threads[thread].row));
}

/**
 * Gives a test of whether a finding blames a wait, such as a sleep in which a lock was held.
 * @param {Recording} recording @param {number[]} threads
 */
export function blameTest(recording, threads) {
  const { time, duration: lasted, site, task } = recording.table.wait.at;
  const rows = rowsOf(recording, threads);
  const blames = recording.findings.filter((finding) => finding.stream === 'wait' && finding.function && rows.has(finding.row));
  return (/** @type {number} */ i) => blames.some(({ range, row, function: name }) => time[i] < range.until
    && time[i] + lasted[i] > range.since && recording.threads[task[i]].row === row && recording.texts[site[i]] === name);
}

/**
 * An event loop is idle while a reply is late, so a proxy that suffered has no unusual wait. This finds the
 * replies from the next link of a chain, within the finding's time: each from the last send to the waking.
 * @param {Recording} recording @param {number[]} threads @param {Range} view @param {number} bins
 */
export function lateReplies(recording, threads, view, bins) {
  const { texts, findings } = recording;
  const { time, duration: lasted, since_request: asked, peer, usual, summed } = recording.table.wait.at;
  const rows = rowsOf(recording, threads);
  const longest = new Peaks(view, bins);
  for (const { chain, range } of findings.filter(({ range: { since, until } }) => since < view.until && until > view.since)) {
    const next = chain.filter((_, link) => rows.has(chain[link - 1])).map((row) => recording.rows[row]?.name);
    eachIn(recording, 'wait', next.length ? threads : [], range, (i) => {
      const sent = time[i] + lasted[i] - asked[i];
      if (!asked[i] || !usual[i] || summed[i] || !next.includes(texts[peer[i]])) return;
      if (sent >= range.since - HEAD_START && sent < range.until) longest.raise(sent, asked[i], asked[i], i);
    });
  }
  return { longest, inWords: (/** @type {number} */ i) => `Heard from ${texts[peer[i]]} ${duration(asked[i])} after it last sent to it` };
}
