import assert from 'node:assert/strict';
import { count, duration } from '../src/format.js';
import { drag, placesIn, settle } from './browser.js';
import { json, pageTest, shell } from './fixture.js';

/** @import { Reader } from './fixture.js' */

/** @param {Reader} reader @param {Record<string, any>[]} [report] By default, of the page's own command. */
async function assertFunctionsEqual(reader, report) {
  const expected = (report ?? await reader.report()).map((row) => [row.function ?? '(no stack)',
    `${row.self_percent.toFixed(1)}%`, `${row.total_percent.toFixed(1)}%`, count(row.self_samples)]);
  assert.ok(expected.length);
  assert.deepEqual((await reader.table()).map((row) => row.slice(0, 4)), expected);
}

pageTest('opens on the findings, with their window chosen', 'shop.html', async (reader) => {
  const { window, findings } = JSON.parse(shell('lookback explain shop.lbk --format json'));
  assert.equal(await reader.text('.finding .summary'), findings[0].summary);
  assert.match(await reader.text('#when'), /^05:30:0[67]\.\d{3} to 05:30:0[78]/);
  await assertFunctionsEqual(reader, json(`lookback report shop.lbk --by function --since ${window.start} --until ${window.end}`));
  const changed = (await reader.table()).filter((row) => row[4]).map((row) => row[0]);
  assert.deepEqual(changed, ['compact_logs', 'main']);
  await reader.click('Show me');
  assert.equal(await reader.text('#who'), 'batch');
  assert.deepEqual((await reader.table()).map((row) => row[0]), ['compact_logs', 'main']);
});

pageTest("a drag gives report's numbers, for all, a container and a thread", 'shop.html', async (reader) => {
  await reader.drag(0.62, 0.25);
  const [since, until] = reader.address.time.split('_');
  assert.ok(Math.abs(Number(since) - 5) < 0.05 && Math.abs(Number(until) - 12.4) < 0.05, reader.address.time);
  const command = `lookback report shop.lbk --by function --since +${since}s --until +${until}s`;
  await assertFunctionsEqual(reader, json(command));
  await reader.click('web');
  await assertFunctionsEqual(reader, json(`${command} --container web`));
  assert.ok((await reader.table()).some((row) => row[0] === 'relay'), 'the nested container counts');
  await reader.click('Threads and counters of web');
  await reader.click('helper 11');
  await assertFunctionsEqual(reader, json(`${command} --tid 11`));
  await assertFunctionsEqual(reader);
});

pageTest('the changes are those that diff marks', 'borderline.html', async (reader) => {
  for (const [time, rest, chosen] of [['12_20', '..+12s', '+12s..'], ['0_12', '+12s..', '..+12s'],
    ['17_20', '..+17s', '+17s..']]) {
    await reader.open('empty.html');
    await reader.open(`borderline.html#time=${time}`);
    await reader.page.click('#table tfoot button');
    const rows = json(`lookback diff borderline.lbk --by function --before ${rest} --after ${chosen}`)
      .filter((row) => row.total_after_samples);
    const expected = rows.map((row) => [row.function,
      row.total_significant ? (row.total_change_per_second > 0 ? 'more' : 'less') : '']);
    assert.equal(new Set(expected.map(([, mark]) => mark)).size, 3, 'some rose, some fell and some did neither');
    assert.deepEqual((await reader.table()).map((row) => [row[0], row[4].slice(-4)]).sort(), expected.sort());
  }
});

pageTest('a wait from before the recording counts only its recorded time', 'stuck.html#stream=wait', async (reader) => {
  assert.deepEqual(await reader.table(), [['commit', duration(54e9), duration(4e9), '1']]);
  assert.match(await reader.text('#table tbody'), /since before the recording/);
});

pageTest("every other stream has report's numbers", 'shop.html#time=4.02_12.3', async (reader) => {
  await reader.click('Faults');
  await assertFunctionsEqual(reader);
  await reader.click('Page sizes');
  assert.deepEqual(await reader.table(), [['4 KiB', '20,000', '20']]);
  assert.match(await reader.text('#mappings'), /server in web: \[heap\][^]*first touched by grow_cache/);
  await reader.click('Waits');
  assert.deepEqual(await reader.table(), [['serve', '600 ms', '300 ms', '1']]);
  assert.match(await reader.text('#table tbody'), /waiting for a CPU that batch had/);
  await reader.page.check('#usual');
  await settle(reader.page);
  assert.deepEqual(await reader.table(), (await reader.report()).map((row) => (
    [row.function, duration(row.longest), duration(row.total), count(row.count)])));
  await reader.click('Spans');
  assert.deepEqual(await reader.table(), (await reader.report()).map((row) => (
    [row.name, duration(row.max), duration(row.total), count(row.count)])));
  await reader.click('Counters');
  assert.deepEqual(await reader.table(), (await reader.report()).map((row) => (
    [row.name, count(row.increase), count(row.last)])));
});

pageTest('the flame graph zooms, inverts and compares', 'shop.html#time=12_13', async (reader) => {
  const [name, amount] = await reader.pointAtBox(0.1, 2);
  assert.equal(name, 'compact_logs');
  assert.equal(amount, `${(await reader.table())[0][2]} of the selection: 100 samples`);
  assert.equal((await reader.pointAtBox(0.8, 0))[0], 'web');
  await reader.pointAtBox(0.1, 2);
  await reader.page.mouse.down();
  await reader.page.mouse.up();
  await settle(reader.page);
  assert.equal((await reader.pointAtBox(0.8, 0))[0], 'batch');
  await reader.click('Inverted');
  const stack = [];
  for (const depth of [0, 1, 2]) stack.push((await reader.pointAtBox(0.1, depth))[0]);
  assert.deepEqual(stack, ['compact_logs', 'main', 'batch']);
  await reader.click('Against the baseline');
  const [[red, , blue], [calmRed, , calmBlue]] = await reader.page.$eval('#flame', (flame) => [0.4, 0.8].map((x) => {
    const canvas = /** @type {HTMLCanvasElement} */ (flame);
    return [...canvas.getContext('2d')?.getImageData(x * canvas.width, 24, 1, 1).data ?? []];
  }));
  assert.ok(red > blue + 50 && calmRed <= calmBlue, 'only what grew is red');
});

pageTest('the table sorts and searches', 'shop.html#time=all', async (reader) => {
  const names = async () => (await reader.table()).map((row) => row[0]);
  await assertFunctionsEqual(reader, json('lookback report shop.lbk --by function'));
  await reader.click('With calls');
  assert.deepEqual((await names()).slice(0, 2), ['main', 'serve']);
  await reader.click('Function');
  assert.deepEqual(await names(), (await names()).sort());
  await reader.page.click('th[aria-sort] button');
  await settle(reader.page);
  assert.deepEqual(await names(), (await names()).sort().reverse());
  await reader.press('/', 'S', 'e');
  assert.deepEqual(await names(), ['serve', 'parse']);
});

pageTest('the timeline and the heat map show what happened when', 'shop.html', async (reader) => {
  /** @param {string} lane @param {number} x */
  const pointAt = async (lane, x) => {
    await reader.page.mouse.move(...(await placesIn(reader.page, `.lane:has([title^="${lane}"]) canvas`))(x));
    return reader.text('#tip');
  };
  assert.match(await pointAt('batch', 0.625), /1\.00 CPUs busy/);
  assert.match(await pointAt('batch', 0.103), /0\.00 CPUs busy[^]*Not recorded \(cpu\): ring overrun/);
  assert.match(await pointAt('web', 0.602), /serve: 600 ms waiting for a CPU[^]*span request: 112 ms/);
  await reader.click('Threads and counters of web');
  assert.match(await pointAt('cpu.periods', 0.525), /21 a second/);
  const [trigger] = (await placesIn(reader.page, '#trigger'))(0.5);
  assert.ok(Math.abs(trigger - (await placesIn(reader.page, '#axis'))(0.65)[0]) < 2);

  const cell = await placesIn(reader.page, '#heat');
  await drag(reader.page, cell(0.125, 0.02), cell(0.125, 0.48));
  assert.equal(reader.address.time, '2_2.5');
  assert.match(await reader.text('#loss'), /1 gap \(ring overrun\)/);
  await reader.click('Zoom in');
  assert.equal(reader.address.view, '1.75_2.75');
});

pageTest('the address restores what was shown, and Back undoes a step', 'shop.html', async (reader) => {
  await reader.drag(0.1, 0.7);
  for (const name of ['web', 'Threads and counters of web', 'Dark theme', 'Samples', 'Inverted']) await reader.click(name);
  const shown = await reader.text('main');
  await reader.page.reload();
  await reader.page.waitForSelector('html[data-theme=dark]');
  assert.equal(await reader.text('main'), shown);
  await reader.page.goBack();
  await reader.page.waitForSelector('#modes [value=normal][aria-pressed=true]');
});

pageTest('a garbled address is ignored', 'shop.html#time=9_x&view=5_1&stream=constructor&container=no&tid=1&flame=a&zoom=b&sort=c', async (reader) => {
  await assertFunctionsEqual(reader, json('lookback report shop.lbk --by function'));
});

pageTest('the keyboard does everything', 'shop.html#time=4_6', async (reader) => {
  await reader.press('ArrowRight', 'Shift+ArrowLeft', '+');
  assert.deepEqual(reader.address, { time: '5_6.5', view: '4.25_7.25' });
  await assertFunctionsEqual(reader);
  await reader.press('1', 'g', 'ArrowDown', 'ArrowDown');
  assert.match(await reader.text('#spoken'), /^compact_logs\. 100\.0%/);
  await reader.press('Enter');
  assert.match(reader.page.url(), /zoom=batch&zoom=main&zoom=compact_logs$/);
  await reader.press('Escape', 'Escape', 'Escape', 's', 'f', 't');
  assert.deepEqual(reader.address, { time: 'all', stream: 'wait', flame: 'inverted', theme: 'dark' });
  await reader.press('?');
  assert.ok(await reader.page.isVisible('#help'));
});

pageTest('names that look like markup stay text', 'hostile.html', async (reader) => {
  const [container, name] = ['"><img src=x onerror=alert(1)>', '</script><script>alert(2)</script>'];
  assert.ok((await reader.text('.finding')).includes(name));
  await reader.click(`Threads and counters of ${container}`);
  await reader.click('<b>thread</b> 10');
  assert.equal(await reader.text('#who'), `${container}, thread 10`);
  const names = (await reader.table()).map((row) => row[0]);
  assert.deepEqual(names, [name, '\\xff\\x1b[2J', '<!--<script>&amp;%s%n<!--@data-->', 'main']);
  assert.equal((await reader.report())[0].function, name, 'the command is quoted for a shell');
  assert.equal((await reader.pointAtBox(0.1, 2))[0], name);
  for (const stream of ['Page sizes', 'Spans']) await reader.click(stream);
  assert.equal((await reader.table())[0][0], '<iframe src=mark>');
  assert.equal(await reader.page.locator('img, svg, iframe, .name b, .name i').count(), 0);
});

shell('lookback view shop.lbk --comm server --since +11s --until +14s -o part.html');
pageTest('a filter carries over to the page and its command', 'part.html#time=all', async (reader) => {
  await assertFunctionsEqual(reader, json('lookback report shop.lbk --comm server --since +11s --until +14s --by function'));
  await assertFunctionsEqual(reader);
});

pageTest('a browser without Uint8Array.fromBase64 gets the same numbers', 'empty.html', async (reader) => {
  await reader.page.addInitScript(() => Reflect.deleteProperty(Uint8Array, 'fromBase64'));
  await reader.open('shop.html');
  await assertFunctionsEqual(reader);
});

pageTest('an empty snapshot says so', 'empty.html', async (reader) => {
  assert.match(await reader.text('#findings'), /There are no events to show/);
  assert.ok(await reader.page.isHidden('main'));
  await reader.press('ArrowRight', 's', '1', '+');
});
