import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { pageTest, shell } from '../fixture.js';

pageTest('the tests notice an error, a request that the page refuses, and one that is made', 'empty.html', async (reader) => {
  /** @param {RegExp} pattern */
  async function assertNoticed(pattern) {
    for (let i = 0; i < 200 && !pattern.test(reader.trouble.join()); i++) await sleep(25);
    assert.match(reader.trouble.join(), pattern);
  }
  /** @type {(string | undefined)[]} */
  const asked = [];
  const server = createServer(({ url }, response) => asked.push(url) && response.end()).listen(0, '127.0.0.1').unref();
  await once(server, 'listening');
  const origin = `http://127.0.0.1:${/** @type {import('node:net').AddressInfo} */ (server.address()).port}`;

  await reader.page.evaluate((address) => {
    console.error('logged');
    setTimeout(() => { throw new Error('thrown'); });
    new Image().src = address;
  }, `${origin}/refused`);
  for (const pattern of [/logged/, /thrown/, /Content.Security.Policy/]) await assertNoticed(pattern);
  shell(`echo '<meta charset="utf-8"><body class="live"><img src="${origin}/made">' >unguarded.html`);
  await reader.open('unguarded.html');
  await assertNoticed(/\/made/);
  assert.deepEqual(asked, ['/made']);
  await reader.open('empty.html');
  server.close();
  reader.trouble.length = 0;
});
