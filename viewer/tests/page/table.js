import assert from 'node:assert/strict';
import { counterLabel } from '../../src/counters.js';
import { count, duration } from '../../src/format.js';
import { drag, placesIn, settle } from '../browser.js';
import '../everything.js';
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
    [counterLabel(row.name), count(row.increase), count(row.last)])));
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

pageTest('long names can be told apart and copied, and a row takes only its own keys', 'everything.html#stream=cpu&time=all&function=', async (reader) => {
  const { page } = reader;
  const chosen = () => page.$$eval('#table [aria-current="true"] span', (names) => names.map((name) => name.textContent));
  await reader.resize(1024, 768);
  const names = (await reader.table()).map(([name]) => name);
  const inSight = await page.$$eval('#table .cut', (cut) => cut.map((name) => {
    const text = /** @type {Text} */ (name.lastChild?.firstChild);
    const { right } = name.getBoundingClientRect();
    return [...text.data].filter((_, i) => {
      const range = new Range();
      range.setStart(text, i);
      range.setEnd(text, i + 1);
      return range.getBoundingClientRect().right < right + 1;
    }).join('').slice(0, 10);
  }));
  assert.deepEqual(inSight, ['handleGet(', 'handlePost', 'handlePut']);

  await page.click('#table tbody tr:nth-child(2) span', { count: 3 });
  await settle(page);
  assert.equal(await page.evaluate(() => getSelection()?.toString().trim()), names[1]);
  assert.deepEqual(await chosen(), [names[1]], 'the first click counts at once, and the others select');
  const at = await placesIn(page, '#table tbody span');
  await drag(page, at(0.02), at(0.3));
  assert.deepEqual(await chosen(), [names[1]], 'selecting text is no click');

  await page.evaluate(() => {
    addEventListener('copy', () => { document.title = `copied ${getSelection()}`; }, { once: true });
  });
  await reader.press('Control+c');
  assert.match(await page.title(), /^copied c?om\./);
  await reader.press('ArrowDown', 'Enter', 'ArrowDown', ' ');
  assert.deepEqual(await chosen(), [names[2]]);
  await reader.press('Tab');
  assert.ok(await page.evaluate(() => !document.activeElement?.closest('#table')), 'Tab leaves the table');
});
