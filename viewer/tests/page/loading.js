import assert from 'node:assert/strict';
import { json, pageTest, shell } from '../fixture.js';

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
  assert.equal(await reader.page.$('img, svg, iframe, .name b, .name i'), null);
});

shell('lookback view shop.lbk --comm server --since +11s --until +14s -o part.html');
pageTest('a filter carries over to the page and its command', 'part.html#time=all', async (reader) => {
  await reader.assertFunctionsEqual(json('lookback report shop.lbk --comm server --since +11s --until +14s --by function'));
  await reader.assertFunctionsEqual();
});

pageTest('a browser without Uint8Array.fromBase64 gets the same numbers', 'empty.html', async (reader) => {
  await reader.page.evaluateOnNewDocument(() => Reflect.deleteProperty(Uint8Array, 'fromBase64'));
  await reader.open('shop.html');
  await reader.assertFunctionsEqual();
}, { spoilsTab: true });

pageTest('an empty snapshot says so', 'empty.html', async (reader) => {
  assert.match(await reader.text('#findings'), /There are no events to show/);
  assert.ok(!await reader.isShown('main'));
  await reader.press('ArrowRight', 's', '1', '+');
});
