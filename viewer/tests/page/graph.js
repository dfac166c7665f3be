import assert from 'node:assert/strict';
import { settle } from '../browser.js';
import { json, pageTest } from '../fixture.js';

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
