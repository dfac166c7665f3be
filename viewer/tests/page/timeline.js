import assert from 'node:assert/strict';
import { drag, IS_FIREFOX, placesIn, settle } from '../browser.js';
import { json, pageTest } from '../fixture.js';
import { laneOf, pointAt, RED } from '../lanes.js';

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
  assert.match(await pointAt(reader, 'batch', 0.625), /1\.00 CPUs busy/);
  assert.match(await pointAt(reader, 'batch', 0.103), /^.*\nNot recorded \(cpu\): ring overrun$/);
  assert.match(await pointAt(reader, 'web', 0.602), /serve: 600 ms waiting for a CPU[^]*span request: 112 ms/);
  await reader.click('Threads and counters of web');
  assert.match(await pointAt(reader, 'cpu.periods', 0.525), /CPU limit periods: 21 a second/);
  const [trigger] = (await placesIn(reader.page, '#trigger'))(0.5);
  assert.ok(Math.abs(trigger - (await placesIn(reader.page, '#axis'))(0.65)[0]) < 2);

  const cell = await placesIn(reader.page, '#heat');
  await drag(reader.page, cell(0.125, 0.02), cell(0.125, 0.48));
  assert.equal((await reader.address()).time, '2_2.5');
  assert.match(await reader.text('#loss'), /1 gap \(ring overrun\)/);
  await reader.click('Zoom in');
  assert.equal((await reader.address()).view, '1.75_2.75');
  await reader.press('+', '+');
  assert.deepEqual([(await reader.address()).view, (await reader.address()).time], ['1.975_2.525', '2_2.5']);

  await reader.open('shop.html#view=12_13&stream=cpu&container=batch');
  assert.match(await reader.text('#heat-hint'), /A column is 100 ms/);
  await reader.page.mouse.move(...(await placesIn(reader.page, '#heat'))(0.55, 0.52));
  assert.deepEqual(await reader.tip(), ['05:30:07.550000 to 05:30:07.555000 (5 ms)', '1.00 CPUs busy']);
});

pageTest('a finger scrolls, asks for figures, chooses a time and pinches', 'shop.html#open=web', async (reader) => {
  const { page } = reader;
  await reader.resize(1280, 600);
  const before = await reader.address();
  await reader.tap(laneOf('web'), 0.61, RED);
  assert.match((await reader.tip())[1] ?? '', /serve: 600 ms waiting for a CPU/);
  await reader.tap('#heat', 0.3);
  assert.match((await reader.tip())[1] ?? '', /busy|of waiting/);
  await reader.swipe('#heat', 8, -40);
  await reader.swipe(laneOf('web'), 8, -60);
  assert.deepEqual(await reader.address(), before);
  assert.ok(IS_FIREFOX || await page.$eval('#scroller', ({ scrollTop }) => scrollTop) > 0);

  await reader.swipe('#axis', 100, 5, 0.1, 0.2);
  const { time } = await reader.address();
  assert.match(time, /^(2|1\.9)/);
  const at = await placesIn(page, '#heat');
  const fingers = [await page.touchscreen.touchStart(...at(0.4)), await page.touchscreen.touchStart(...at(0.6))];
  for (const apart of [0.15, 0.2]) {
    await fingers[0].move(...at(0.5 - apart));
    await fingers[1].move(...at(0.5 + apart));
  }
  for (const finger of fingers) await finger.end();
  await settle(page);
  const after = await reader.address();
  assert.deepEqual([after.time, ...after.view.split('_').map((end) => Math.round(Number(end)))], [time, 5, 15]);
});
