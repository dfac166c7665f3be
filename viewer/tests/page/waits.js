import assert from 'node:assert/strict';
import { count, duration } from '../../src/format.js';
import { settle } from '../browser.js';
import { rowsOf } from '../everything.js';
import { pageTest } from '../fixture.js';

pageTest('a row of waits leads to its waker, and on to what held that up', 'everything.html#stream=wait&time=all', async (reader) => {
  const card = async () => (await reader.isShown('#wait') ? (await reader.text('#wait')).replace(/\s+/g, ' ') : '');
  assert.deepEqual(await rowsOf(reader, 'Waited in'), [
    ['checkout', 'web · waiting for db at 10.0.0.5:5432, woken by store in db', '900 ms', '1.2 s', '2'],
    ['commit', 'db · waiting for I/O on /data/wal, woken by a timer or device', '850 ms', '850 ms', '1']]);
  await reader.page.click('#table tbody span', { count: 2, delay: 40 });
  await settle(reader.page);
  assert.ok(!await reader.isShown('#table'));
  assert.match(await card(), /900 ms from \S+:05.000 .*server \(10\) in web .*store \(20\) in db/);
  assert.match(await card(), /woke it 1 frame in the kernel send_all net.c:7 reply \/srv\/store.py:40 serve \/srv\/store.py:12 Its own stack checkout/);
  await reader.click('300 ms');
  assert.match(await card(), /300 ms from \S+:07.000/);
  assert.doesNotMatch(await card(), /Follow/, 'its waker was not waiting then');
  await reader.click('Show db then');
  assert.deepEqual([await reader.text('#who'), await reader.text('#streams [aria-pressed="true"]')], ['db', 'CPU']);
  assert.equal((await reader.address()).time, '12_12.3');

  await reader.go(-2);
  await reader.click('Follow');
  assert.match(await card(), /store \(20\) in db .*I\/O on \/data\/wal .*commit \/srv\/store.py:77/);
  await reader.open(`everything.html#${new URLSearchParams(await reader.address())}`);
  assert.match(await card(), /850 ms from/, 'a link opens the same wait');
  await reader.click('Back to all waits');
  await reader.press('Enter');
  assert.match(await card(), /850 ms from/, 'the focus went to its row');
  await reader.press('Escape');
  assert.equal(await reader.page.evaluate(() => document.activeElement?.querySelector('span')?.textContent), 'commit');
});

pageTest('idle sleeps come last, and the longest is cut to the chosen time', 'everything.html#stream=wait&usual=yes&time=10.5_12.1', async (reader) => {
  const table = await reader.table();
  assert.deepEqual(table.map((row) => row.slice(0, 2)), [['checkout', '400 ms'], ['commit', '360 ms'], ['nap', '1.5 s']]);
  assert.deepEqual(table, (await reader.report()).map((row) => (
    [row.function, duration(row.longest_within), duration(row.total), count(row.count)])));
  await reader.press('/');
  await reader.page.keyboard.type('db at 10.0.0.5 ');
  await reader.press('Enter');
  assert.deepEqual((await reader.table()).map((row) => row[0]), ['checkout']);
});
