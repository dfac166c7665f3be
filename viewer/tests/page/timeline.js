import assert from 'node:assert/strict';
import { drag, placesIn } from '../browser.js';
import { json, pageTest } from '../fixture.js';

pageTest("a drag gives report's numbers, for all, a container and a thread", 'shop.html', async (reader) => {
  await reader.drag(0.62, 0.25);
  const [since, until] = (await reader.address()).time.split('_');
  assert.ok(Math.abs(Number(since) - 5) < 0.05 && Math.abs(Number(until) - 12.4) < 0.05, (await reader.address()).time);
  const command = `lookback report shop.lbk --by function --since +${since}s --until +${until}s`;
  await reader.assertFunctionsEqual(json(command));
  await reader.click('web');
  await reader.assertFunctionsEqual(json(`${command} --container web`));
  assert.ok((await reader.table()).some((row) => row[0] === 'relay'), 'the nested container counts');
  await reader.click('Threads and counters of web');
  await reader.click('helper 11');
  await reader.assertFunctionsEqual(json(`${command} --tid 11`));
  await reader.assertFunctionsEqual();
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
  assert.equal((await reader.address()).time, '2_2.5');
  assert.match(await reader.text('#loss'), /1 gap \(ring overrun\)/);
  await reader.click('Zoom in');
  assert.equal((await reader.address()).view, '1.75_2.75');
});
