// One real recording of a container under a memory limit, for every part's tests. It is made when
// first wanted. tests/support/view_memory.py says what is in it.

import { test } from 'node:test';
import { compose, pageTest, shell } from './fixture.js';

/** @import { Reader } from './fixture.js' */
/** @typedef {{peak: number}} Facts `peak` is a second of the recording at which it held the most. */

const LACK = (process.getuid?.() !== 0 && 'recording a memory cgroup needs root')
  || (process.arch !== 'x64' && 'only x86-64 has the memory stream');

/** @type {Facts | undefined} */
let facts;

/**
 * A test of limited.html.
 * @param {string} title @param {string} fragment @param {(reader: Reader, facts: Facts) => Promise<void>} body
 */
export function limitedTest(title, fragment, body) {
  if (LACK && !process.env.CI) return void test(title, { skip: LACK });
  if (!facts) {
    compose('view_memory');
    facts = JSON.parse(shell('lookback view limited.lbk && cat limited.json'));
  }
  const known = /** @type {Facts} */ (facts);
  pageTest(title, `limited.html${fragment}`, (reader) => body(reader, known));
}
