import assert from 'node:assert/strict';
import { placesIn, settle } from '../browser.js';
import { compose, json, pageTest, shell } from '../fixture.js';
import { AMBER, inkOf, laneOf, pointAt, RED } from '../lanes.js';
import { limitedTest } from '../limited.js';

/** @import { Reader } from '../fixture.js' */

compose('view_timeline');
shell('lookback view troubles.lbk && lookback view days.lbk');

/** Each row's name, its note, and the lanes that show without opening it. @param {Reader} reader */
function rowsOf({ page }) {
  return page.$$eval('.group', (groups) => groups.map((group) => (
    [...group.querySelectorAll(':scope > .lane :is(.name, .note), .pinned .name')].map((part) => part.textContent))));
}

pageTest("a finding's chain is at the top, and its waits lead on", 'troubles.html', async (reader) => {
  const { findings } = /** @type {any} */ (json('lookback explain troubles.lbk'));
  const index = findings.findIndex((/** @type {any} */ { chain }) => chain.join() === 'gate,web,db,migrate');
  await reader.click(`Finding ${index + 1}`);
  assert.equal((await reader.address()).finding, String(index + 1));
  const chain = [['gate', 'held up by web'], ['web', 'held up by db'], ['db', 'held up by migrate'], ['migrate', 'the cause']];
  assert.deepEqual((await rowsOf(reader)).slice(0, 4), chain);
  assert.match(await pointAt(reader, 'gate', 0.6, AMBER), /Heard from web 4 s after/);
  assert.equal(await inkOf(reader, 'gate', 0, 0.45, AMBER), 0);

  assert.match(await pointAt(reader, 'web', 0.557, RED), /^.*\nrender: 300 ms waiting for a CPU[^]*Thread 11/);
  assert.match(await pointAt(reader, 'web', 0.557, AMBER), /^.*\nquery: 4 s .*db at 10\.0\.0\.2:5432.*woken by db/);
  await pointAt(reader, 'web', 0.557, RED);
  await reader.page.mouse.down();
  await reader.page.mouse.up();
  await settle(reader.page);
  const { time, container, tid, wait } = await reader.address();
  assert.deepEqual([time, container, tid, Boolean(wait)], ['11_11.3', 'web', '11', true]);
  assert.deepEqual((await rowsOf(reader)).slice(0, 4), chain, 'the rows stay');
});

pageTest('the keys read a row, reach its waits and open one', 'troubles.html#time=1_2&container=web&finding=', async (reader) => {
  const tip = async () => (await reader.tip()).join('\n');
  await reader.press('r');
  assert.match(await tip(), /^web, \S+\n.* CPUs busy$/);
  await reader.press('Shift+ArrowRight');
  assert.match(await tip(), /query: 4 s .*woken by db[^]*Enter/);
  assert.match(await reader.text('#spoken'), /query: 4 s/);
  await reader.press('ArrowDown', 'Enter');
  assert.match(await reader.text('#wait:not([hidden])'), /in db/);
  const { time } = await reader.address();
  await reader.press('Home', 'Escape');
  assert.deepEqual([(await reader.address()).time, await tip()], [time, ''], 'only Enter changes what is chosen');
});

pageTest('a container is found among many', 'troubles.html', async (reader) => {
  const names = () => reader.page.$$eval('.group:not([hidden]) > .lane .name', (all) => all.map((name) => name.textContent));
  const { length } = await names();
  await reader.press('c');
  await reader.page.keyboard.type('GREEN app ');
  await reader.press('Enter');
  assert.match((await names()).join(), /^production\S*green\/app$/);
  assert.deepEqual([await reader.text('#who')], await names());
  await reader.press('c', 'z');
  assert.match(await reader.text('#no-row:not([hidden])'), /No container’s name has/);
  await reader.press('Escape');
  assert.equal((await names()).length, length);
});

pageTest('trouble shows without opening a row, and a healthy row stays plain', 'troubles.html', async (reader) => {
  const rows = Object.fromEntries((await rowsOf(reader)).map(([name, ...rest]) => [name, rest]));
  assert.deepEqual(rows.worker.slice(0, 2), ['3 OOM kills, 3 restarts', 'Memory']);
  assert.deepEqual(rows.crowded, ['93% of its memory', 'Memory']);
  assert.deepEqual(rows.healthy, ['']);
  assert.ok(!rows['worker#1']);
  assert.match(await pointAt(reader, 'worker', 0.45), /python3 was killed for lack of memory/);
  assert.match(await pointAt(reader, 'worker', 0.5), /worker#3 started in another's place/);
  assert.match(await pointAt(reader, 'crowded', 0.75), /perl sync\.pl exited with status 2/);
  assert.doesNotMatch(await pointAt(reader, 'healthy', 0.25), /grep/);
  assert.match(await pointAt(reader, 'Memory of worker', 0.43), /98 MiB of its limit of 100 MiB/);

  assert.ok(await inkOf(reader, 'healthy', 0, 1, AMBER) < 0.3, 'idle threads, and one wait of 15 ms');
  assert.equal(await inkOf(reader, 'db', 0.55, 0.65, AMBER), 1);
  assert.equal(await inkOf(reader, 'migrate', 0.55, 0.65, AMBER), 1, 'a sleep that is usual, but blamed');
  assert.ok(await inkOf(reader, 'victim', 0.21, 0.24, RED) > 0.6);
  assert.equal(await inkOf(reader, 'victim', 0.3, 1, RED), 0);
  assert.match(await pointAt(reader, 'victim', 0.225, RED), /waited for a CPU: 380 ms each second/);
  assert.match(await pointAt(reader, 'healthy', 0.862), /CPUs busy, 1\.00 of them collecting garbage/);

  await reader.click('Threads and counters of healthy');
  assert.match(await pointAt(reader, 'Memory of healthy', 0.5), /99 MiB of its limit[^]*30 MiB of that/);
  assert.match(await pointAt(reader, 'Disk of healthy', 0.225), /wrote 8 MiB a second\n.* 4 ms, on sda/);
  assert.match(await pointAt(reader, 'Network errors of healthy', 0.225), /2 failed connects to 10\.0\.0\.9:80: refused/);
  assert.match(await pointAt(reader, 'Execs and exits of healthy', 0.25), /1 × grep exited with status 1/);

  await reader.click('CPU');
  await reader.press('Escape');
  await reader.click('worker');
  assert.match(await reader.text('#command'), /--container worker /);
  await reader.assertFunctionsEqual();

  await reader.resize(1024, 768);
  const ends = await reader.page.$$eval('.name[title^="production/"] bdi:last-child', (parts) => (
    parts.map((part) => part.scrollWidth <= part.clientWidth + 1 && part.textContent)));
  assert.match(ends.sort().join(), /^\S*blue\/app,\S*green\/app$/);
});

limitedTest("a real cgroup's memory is drawn against its limit", '#open=cache', async (reader, { peak }) => {
  const { range } = await reader.page.$eval('#description', ({ textContent }) => JSON.parse(textContent ?? ''));
  const [, mebibytes] = /(\d+)[.\d]* MiB of its limit of 160 MiB/.exec(await pointAt(reader, 'Memory of cache', (peak * 1e9) / range.until)) ?? [];
  assert.ok(Number(mebibytes) > 88 && Number(mebibytes) < 120, mebibytes);
});

pageTest('from a day to a millisecond', 'days.html#time=all', async (reader) => {
  const ticks = () => reader.page.$$eval('#axis .tick', (labels) => labels.map((label) => label.textContent));
  const viewLength = async () => (await reader.address()).view.split('_').map(Number).reduce((since, until) => until - since);
  assert.deepEqual((await ticks()).slice(5, 8), ['21:00', 'Tue 3 Mar', '03:00']);
  const tip = await pointAt(reader, 'web', 0.3);
  assert.match(tip, /cpu stream was not recorded/);
  assert.doesNotMatch(tip, /CPUs/);

  await reader.page.mouse.click(...(await placesIn(reader.page, laneOf('web')))(0.3, 0.4), { count: 2 });
  await settle(reader.page);
  assert.equal(await viewLength(), 7.5 * 3600);
  await reader.page.mouse.move(...(await placesIn(reader.page, '#axis'))(0.5, 0.2));
  const { view } = await reader.address();
  await reader.page.mouse.wheel({ deltaY: -120 });
  await reader.page.waitForFunction((before) => !location.hash.includes(before), {}, view);
  assert.ok(await viewLength() < 6 * 3600);

  await reader.click('All');
  await reader.click('Finding 1');
  assert.match(await reader.text('#row-count'), /Tue 3 Mar/);
  assert.match((await ticks())[0] ?? '', /^01:29:\d\d$/);
  await reader.open('days.html#view=72000_72000.001');
  assert.deepEqual((await ticks()).slice(0, 2), ['01:29:55.0000', '01:29:55.0002']);
});
