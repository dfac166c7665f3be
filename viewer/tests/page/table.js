import assert from 'node:assert/strict';
import { count, duration } from '../../src/format.js';
import { json, pageTest } from '../fixture.js';

pageTest('a wait from before the recording counts only its recorded time', 'stuck.html#stream=wait', async (reader) => {
  assert.deepEqual(await reader.table(), [['commit', duration(4e9), duration(4e9), '1']]);
  assert.match(await reader.text('#table tbody'), /54 s from start to end/);
});

pageTest("every other stream has report's numbers", 'shop.html#time=4.02_12.3', async (reader) => {
  await reader.click('Faults');
  await reader.assertFunctionsEqual();
  await reader.click('Page sizes');
  assert.deepEqual(await reader.table(), [['4 KiB', '20,000', '20']]);
  assert.match(await reader.text('#mappings'), /server in web: \[heap\][^]*first touched by grow_cache/);
  await reader.click('Waits');
  assert.deepEqual(await reader.table(), [['serve', '300 ms', '300 ms', '1']]);
  assert.match(await reader.text('#table tbody'), /waiting for a CPU, taken by compactor in batch/);
  await reader.clickOn('#usual');
  assert.deepEqual(await reader.table(), (await reader.report()).map((row) => (
    [row.function, duration(row.longest_within), duration(row.total), count(row.count)])));
  await reader.click('Spans');
  assert.deepEqual(await reader.table(), (await reader.report()).map((row) => (
    [row.name, duration(row.max), duration(row.total), count(row.count)])));
  await reader.click('Counters');
  assert.deepEqual(await reader.table(), (await reader.report()).map((row) => (
    [row.name, count(row.increase), count(row.last)])));
});

pageTest('the table sorts and searches', 'shop.html#time=all', async (reader) => {
  const names = async () => (await reader.table()).map((row) => row[0]);
  await reader.assertFunctionsEqual(json('lookback report shop.lbk --by function'));
  await reader.click('With calls');
  assert.deepEqual((await names()).slice(0, 2), ['main', 'serve']);
  await reader.click('Function');
  assert.deepEqual(await names(), (await names()).sort());
  await reader.clickOn('th[aria-sort] button');
  assert.deepEqual(await names(), (await names()).sort().reverse());
  await reader.press('/', 'S', 'e');
  assert.deepEqual(await names(), ['serve', 'parse']);
});
