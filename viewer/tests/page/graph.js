import assert from 'node:assert/strict';
import { IS_FIREFOX, placesIn, settle } from '../browser.js';
import { compose, json, pageTest, shell } from '../fixture.js';
import { percent, size } from '../../src/format.js';
import { limitedTest } from '../limited.js';

/** @import { Reader } from '../fixture.js' */

compose('view_graphs');
shell('for name in graphs censuses many_censuses; do lookback view $name.lbk --since +0s || exit; done');

/** @param {Reader} reader @param {number} x @param {number} row Of those in sight. */
async function clickBox(reader, x, row) {
  await reader.pointAtBox(x, row);
  await reader.page.mouse.down();
  await reader.page.mouse.up();
  await settle(reader.page);
}

/** The colours at places in a row in sight, above the names. @param {Reader} reader @param {number[]} places @param {number} row */
function coloursAt(reader, places, row) {
  return reader.page.$eval('#flame', (flame, xs, y) => xs.map((x) => {
    const canvas = /** @type {HTMLCanvasElement} */ (flame);
    return [...canvas.getContext('2d')?.getImageData(x * canvas.width, y, 1, 1).data ?? []];
  }), places, row * 21 + 3);
}

/** @param {Reader} reader */
const scrolled = (reader) => reader.page.$eval('#flame-scroller', (scroller) => scroller.scrollTop);
/** @param {Reader} reader */
const legend = (reader) => reader.page.$$eval('#flame-legend li', (items) => items.map((item) => item.textContent));
/** @param {Reader} reader */
const zoom = (reader) => reader.page.evaluate(() => new URLSearchParams(location.hash.slice(1)).getAll('zoom'));

/** @param {Reader} reader @param {string} text */
async function search(reader, text) {
  await reader.press('/');
  await reader.page.keyboard.type(text);
  await reader.press('Enter');
}

/** @param {Reader} reader */
async function assertMemoryEqualsReport(reader) {
  const report = await reader.report();
  assert.ok(report.length);
  assert.deepEqual((await reader.table()).map((row) => row.slice(0, 4)).sort(), report.map((row) => (
    [row.function, size(row.self_weight), size(row.total_weight), percent(row.total_percent / 100)])).sort());
}

pageTest('the changes are those that diff marks', 'borderline.html', async (reader) => {
  for (const [time, rest, chosen] of [['12_20', '..+12s', '+12s..'], ['0_12', '+12s..', '..+12s'],
    ['17_20', '..+17s', '+17s..']]) {
    await reader.open(`borderline.html#time=${time}`);
    await reader.clickOn('#table tfoot button');
    const rows = json(`lookback diff borderline.lbk --by function --before ${rest} --after ${chosen}`)
      .filter((row) => row.total_after_samples);
    const expected = rows.map((row) => [row.function,
      row.total_significant ? (row.total_change_per_second > 0 ? 'more' : 'less') : '']);
    assert.equal(new Set(expected.map(([, mark]) => mark)).size, 3, 'some rose, some fell and some did neither');
    assert.deepEqual((await reader.table()).map((row) => [row[0], row[4].slice(-4)]).sort(), expected.sort());
  }
});

pageTest('the flame graph zooms, inverts and compares', 'shop.html#time=12_13', async (reader) => {
  const [name, amount] = await reader.pointAtBox(0.1, 2);
  assert.equal(name, 'compact_logs');
  assert.equal(amount, `${(await reader.table())[0][2]} of the selection: 100 samples`);
  assert.equal((await reader.pointAtBox(0.8, 0))[0], 'web');
  await clickBox(reader, 0.1, 2);
  assert.equal((await reader.pointAtBox(0.8, 0))[0], 'batch');
  await reader.click('Inverted');
  const stack = [];
  for (const depth of [0, 1, 2]) stack.push((await reader.pointAtBox(0.1, depth))[0]);
  assert.deepEqual(stack, ['compact_logs', 'main', 'batch']);
  await reader.click('Baseline');
  const [[red, , blue], [calmRed, , calmBlue]] = await coloursAt(reader, [0.4, 0.8], 1);
  assert.ok(red > blue + 50 && calmRed <= calmBlue, 'only what grew is red');
});

limitedTest('the graph of memory has what a limited container held', '#time=all&stream=memory&container=cache', async (reader, { peak }) => {
  /** In whole MiB. @param {string} name */
  const held = async (name) => parseInt((await reader.table()).find((row) => row[0] === name)?.[2] ?? '0');
  await assertMemoryEqualsReport(reader);
  assert.ok(Math.abs(await held('remember') - 48) < 5 && await held('borrow') < 2);
  await search(reader, 'remember');
  assert.match((await reader.tip()).join('\n'), /^remember\n.* MiB\nIn .*swing\.py:10$/);
  await reader.open(`limited.html#stream=memory&container=cache&time=0_${peak}`);
  await assertMemoryEqualsReport(reader);
  assert.ok(Math.abs(await held('remember') - 24) < 3 && Math.abs(await held('borrow') - 64) < 6);
});

pageTest('memory is a level at the end of the chosen time', 'censuses.html#time=2.5_4.5', async (reader) => {
  await assertMemoryEqualsReport(reader);
  assert.match(await reader.text('#summary'), /^86 MiB held at .* 1 process was first counted later/);
  await reader.open('censuses.html#stream=memory&time=2_7');
  await assertMemoryEqualsReport(reader);
  await reader.click('Baseline');
  assert.deepEqual((await reader.table()).filter((row) => row[0] !== 'main'), [
    ['hold0', '2.8× more', '78 MiB', '28 MiB'], ['load', 'gone', '0 B', '30 MiB'],
    ['cache', '', '20 MiB', 'not known'], ['hold1', '', '8 MiB', '8 MiB']]);
  assert.deepEqual(await legend(reader), ['more', 'no clear change', 'gone', 'start not known']);
  const marked = json('lookback diff censuses.lbk --stream memory --by function --before ..+2s --after +2s..+7s')
    .filter((row) => row.significant && row.function !== 'cache').map((row) => row.function);
  assert.deepEqual(marked, ['hold0', 'load']);
});

pageTest('of too many censuses, the page has some moments whole', 'many_censuses.html#stream=memory&time=100_4000.5', async (reader) => {
  const until = Number((await reader.text('#command')).match(/--until \+([\d.]+)s/)?.[1]);
  assert.ok(until > 3990 && until < 4000.5, `${until}`);
  await assertMemoryEqualsReport(reader);
});

pageTest('runtimes have colours, files and lines, and the graph has groups', 'graphs.html#time=all&container=runtimes', async (reader) => {
  assert.deepEqual(await legend(reader), ['Python', 'Java', 'JavaScript', 'Ruby', 'PHP', 'Perl', 'native']);
  for (const theme of ['one', 'the other']) {
    const colours = await coloursAt(reader, [0.2, 0.4, 0.55, 0.68, 0.8, 0.94], 1);
    colours.forEach((a, i) => colours.slice(0, i).forEach((b) => (
      assert.ok(Math.hypot(...a.map((part, at) => part - b[at])) > 30, `${a} is like ${b} in ${theme} theme`))));
    await reader.press('t');
  }
  const lines = ['In /srv/app.py:12 (75.0%)', 'In /srv/app.py:20 (25.0%)'];
  assert.deepEqual(await reader.pointAtBox(0.2, 2), ['render', '34.3% of the selection: 120 samples', ...lines]);
  assert.equal((await reader.pointAtBox(0.2, 1))[2], 'In /srv/app.py:5');
  await reader.click('Inverted');
  assert.deepEqual((await reader.pointAtBox(0.2, 1)).slice(2), lines);
  await reader.click('Flame graph');

  await reader.press('b');
  assert.deepEqual(await reader.pointAtBox(0.2, 0), ['python 11', '34.3% of the selection: 120 samples', 'A process in runtimes']);
  await reader.assertFunctionsEqual();
  await clickBox(reader, 0.4, 0);
  assert.deepEqual(await legend(reader), ['Java']);
  await reader.page.select('#group', 'binary');
  await settle(reader.page);
  assert.equal((await reader.address()).group, 'binary');
  const [first] = json('lookback report graphs.lbk --container runtimes --by binary');
  assert.deepEqual((await reader.pointAtBox(0.2, 0)).slice(0, 2),
    ['libc.so.6', `${percent(first.self_percent / 100)} of the selection: ${first.self_samples} samples`]);
  await reader.click('Faults');
  assert.equal((await reader.pointAtBox(0.2, 0))[0], 'app.py');
});

pageTest('boxes that are too narrow share one, which opens', 'graphs.html#time=all&container=stripped', async (reader) => {
  for (const [mode, row] of /** @type {const} */ ([['Flame graph', 2], ['Inverted', 0]])) {
    await reader.click(mode);
    assert.deepEqual((await reader.pointAtBox(0.99, row)).slice(0, 2),
      ['2,000 boxes that are too narrow to draw', '66.7% of the selection: 2,000 samples']);
    await clickBox(reader, 0.99, row);
    for (let click = 0; click < 3; click++) await clickBox(reader, 0.01, row + 1);
    assert.match((await reader.pointAtBox(0.02, row + 1))[0] ?? '', /^app\+0x/);
  }
});

pageTest('a search goes to each match, however deep', 'graphs.html#time=all&container=deep', async (reader) => {
  await search(reader, ' Needle ');
  assert.equal(await reader.text('#match-count'), '1 of 2, 0.3% in all');
  assert.deepEqual((await reader.tip()).slice(0, 2), ['needle', '0.2% of the selection: 2 samples']);
  await reader.press('n');
  assert.equal(await reader.text('#match-count'), '2 of 2, 0.3% in all');
  const row = 401 - await scrolled(reader) / 21;
  assert.deepEqual((await reader.pointAtBox(0.5, row)).slice(0, 2), ['needle', '0.1% of the selection: 1 sample']);
  await reader.press('Shift+N');
  assert.deepEqual([await zoom(reader), await scrolled(reader) < 42], [['deep', 'level0', 'needle'], true]);
  await reader.press('n');
  await reader.click('Show all containers');
  assert.equal((await reader.pointAtBox(0.5, 0))[0], 'stripped', 'another graph starts at its top');
  await reader.click('twins');
  assert.equal(await reader.text('#match-count'), 'No match');

  await reader.open('graphs.html#time=all&stream=wait');
  const text = await reader.page.$$eval('#table tbody .name', (cells) => (
    cells.map((cell) => /** @type {HTMLElement} */ (cell).innerText).find((words) => words.startsWith('commit'))));
  await search(reader, text?.replace(/\s+/g, ' ') ?? '');
  assert.deepEqual([(await reader.tip())[0], (await reader.table()).map(([name]) => name)], ['commit', ['commit']]);
});

pageTest('the baseline has what stopped running', 'graphs.html#container=queue&time=6_10&flame=baseline', async (reader) => {
  assert.deepEqual(await reader.pointAtBox(0.9, 3), ['decode', 'Nothing in the chosen time',
    'Against the rest of the recording: gone, from 200 samples', 'In app']);
  assert.deepEqual(await reader.table(), [['decode', 'gone', '0', '200'], ['main', '2.0× less', '200', '400'],
    ['consume', 'gone', '0', '200'], ['serve', '', '200', '200']]);
  assert.deepEqual(await legend(reader), ['no clear change', 'less', 'gone']);
});

pageTest('Esc keeps the place in the graph', 'graphs.html#time=all&container=twins', async (reader) => {
  await reader.press('g', 'ArrowDown', 'ArrowDown', 'ArrowRight', 'ArrowDown', 'Enter');
  assert.deepEqual(await zoom(reader), ['twins', 'main', 'second', 'parse']);
  await reader.press('Escape');
  assert.deepEqual([await zoom(reader), (await reader.address()).container], [[], 'twins']);
  await reader.press('ArrowUp');
  assert.equal((await reader.tip())[0], 'second');
});

pageTest('a tap gives figures, a second zooms, and a swipe only scrolls', 'graphs.html#time=all&container=deep', async (reader) => {
  const [x, top] = (await placesIn(reader.page, '#flame'))(0.5, 0);
  for (const expected of [[], ['deep', 'level0', 'level1']]) {
    await reader.page.touchscreen.tap(x, top + 2 * 21 + 10);
    await settle(reader.page);
    assert.deepEqual(await zoom(reader), expected);
    if (!expected.length) assert.deepEqual((await reader.tip()).slice(0, 2), ['level1', '99.8% of the selection: 901 samples']);
  }
  const before = await reader.address();
  await reader.swipe('#flame', 0, -120, 0.5, 0.8);
  assert.deepEqual([await reader.address(), await reader.tip()], [before, []]);
  assert.ok(IS_FIREFOX || await scrolled(reader) > 0);
});
