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

pageTest('Back undoes one step of any kind, and leaves the theme', 'shop.html#theme=dark', async (reader) => {
  const { page } = reader;
  const theme = () => page.evaluate(() => document.documentElement.dataset.theme);
  assert.equal(await theme(), 'dark');
  const steps = [
    () => reader.press('+'),
    () => reader.press('+'),
    () => reader.drag(0.2, 0.6),
    async () => {
      for (let i = 0; i < 3; i++) await page.keyboard.down('ArrowRight');
      await page.keyboard.up('ArrowRight');
    },
    () => reader.click('Threads and counters of web'),
    () => page.keyboard.type('/serve'),
  ];
  const addresses = [];
  for (const step of steps) {
    addresses.push(await page.evaluate(() => location.hash));
    await step();
  }
  assert.equal(new Set(addresses).size, steps.length);
  await reader.click('Light theme');
  for (const address of addresses.reverse()) {
    await reader.go(-1);
    assert.equal(await page.evaluate(() => location.hash), address);
  }
  assert.equal(await theme(), 'light');
  await reader.go(steps.length);
  assert.equal(await page.$eval('input#search', ({ value }) => value), 'serve');
});

pageTest('steps that the browser refuses are written later, and a long one seldom', 'shop.html#time=4_6', async (reader) => {
  const writes = await reader.page.evaluate(() => {
    let count = 0;
    const replace = history.replaceState.bind(history);
    history.replaceState = (...parts) => { count++; replace(...parts); };
    for (let i = 0; i < 300; i++) dispatchEvent(new KeyboardEvent('keydown', { key: i % 2 ? 'ArrowLeft' : 'ArrowRight', repeat: i > 0 }));
    // Chromium ignores a call too many, and Firefox and Safari throw.
    history.pushState = () => { if (count++ % 2) throw new DOMException('too many', 'SecurityError'); };
    return count;
  });
  assert.ok(writes < 100, `${writes} writes`);
  await reader.press('f', 'f');
  await reader.page.evaluate(() => Reflect.deleteProperty(history, 'pushState'));
  await reader.page.waitForFunction(() => location.hash.includes('baseline'));
  await reader.go(-1);
  assert.deepEqual(await reader.address(), { time: '4_6', flame: 'inverted' });
  await reader.go(-1);
  assert.deepEqual(await reader.address(), { time: '4_6' });
});

pageTest("the browser's shortcuts stay the browser's", 'shop.html', async (reader) => {
  const taken = await reader.page.evaluate(() => ['ctrlKey', 'metaKey', 'altKey'].flatMap((modifier) => (
    [...'fgstw01+-=c', 'ArrowLeft', 'Enter'].flatMap((key) => [...document.querySelectorAll('body, #search, [tabindex]')]
      .filter((element) => !element.dispatchEvent(new KeyboardEvent('keydown', { key, [modifier]: true, bubbles: true, cancelable: true })))
      .map((element) => `${modifier} ${key} in ${element.id || element.tagName}`)))));
  assert.deepEqual([...new Set(taken)], []);
  assert.deepEqual(await reader.address(), {});
});
