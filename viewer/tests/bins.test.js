import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Bins } from '../src/timeline/bins.js';
import { SECOND } from '../src/format.js';

/** @import { Recording } from '../src/data.js' */

test('a busy thread is one CPU, before and after the rate is lowered', () => {
  const recording = /** @type {Recording} */ ({ frequency: 100, rateVaries: true });
  const bins = new Bins({ since: 0, until: 2 * SECOND }, 2);
  for (let i = 1; i <= 100; i++) bins.addSample(recording, (i * SECOND) / 100, SECOND / 100);
  for (let i = 1; i <= 25; i++) bins.addSample(recording, SECOND + (i * SECOND) / 25, SECOND / 25);
  assert.deepEqual(Array.from(bins.values, (cpus) => cpus.toFixed(3)), ['1.000', '1.000']);
});
