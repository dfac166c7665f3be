import assert from 'node:assert/strict';
import { json, pageTest } from '../fixture.js';

pageTest('the address restores what was shown, and Back undoes a step', 'shop.html', async (reader) => {
  await reader.drag(0.1, 0.7);
  for (const name of ['web', 'Threads and counters of web', 'Dark theme', 'Samples', 'Inverted']) await reader.click(name);
  const shown = await reader.text('main');
  await reader.page.reload();
  await reader.page.waitForSelector('html[data-theme=dark]');
  assert.equal(await reader.text('main'), shown);
  await reader.page.evaluate(() => history.back());
  await reader.page.waitForSelector('#modes [value=normal][aria-pressed=true]');
});

pageTest('a garbled address is ignored', 'shop.html#time=9_x&view=5_1&stream=constructor&container=no&tid=1&flame=a&zoom=b&sort=c', async (reader) => {
  await reader.assertFunctionsEqual(json('lookback report shop.lbk --by function'));
});

pageTest('the keyboard does everything', 'shop.html#time=4_6', async (reader) => {
  await reader.press('ArrowRight', 'Shift+ArrowLeft', '+');
  assert.deepEqual(await reader.address(), { time: '5_6.5', view: '4.25_7.25' });
  await reader.assertFunctionsEqual();
  await reader.press('1', 'g', 'ArrowDown', 'ArrowDown');
  assert.match(await reader.text('#spoken'), /^compact_logs\. 100\.0%/);
  await reader.press('Enter');
  assert.match(await reader.page.evaluate(() => location.hash), /zoom=batch&zoom=main&zoom=compact_logs/);
  await reader.press('Escape', 'Escape', 'Escape', 's', 'f', 't');
  assert.deepEqual(await reader.address(), { time: 'all', stream: 'wait', flame: 'inverted' });
  await reader.press('?');
  assert.ok(await reader.isShown('#help'));
});
