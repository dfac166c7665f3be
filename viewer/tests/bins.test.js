import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Bins, spreader } from '../src/timeline/bins.js';
import { SECOND } from '../src/format.js';

/** @import { Recording } from '../src/data.js' */

test('a busy thread is one CPU, before and after the rate is lowered', () => {
  const weight = Float64Array.from({ length: 125 }, (_, i) => SECOND / (i < 100 ? 100 : 25));
  let now = 0;
  const cpu = { length: weight.length, at: { weight, time: weight.map((period) => (now += period)) } };
  const recording = /** @type {Recording} */ (/** @type {unknown} */ ({ frequency: 100, rateVaries: true, table: { cpu } }));
  const bins = new Bins({ since: 0, until: 2 * SECOND }, 2);
  const spread = spreader(recording, 'cpu');
  weight.forEach((_, i) => spread(bins, i));
  assert.deepEqual(Array.from(bins.values, (time) => (time / SECOND).toFixed(3)), ['1.000', '1.000']);
});
