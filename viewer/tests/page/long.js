// A record with more events than its page has room for, across a midnight, a change of the clocks and a reboot.

import assert from 'node:assert/strict';
import { count, duration } from '../../src/format.js';
import { compose, pageTest, shell } from '../fixture.js';
import { pointAt } from '../lanes.js';

compose('view_night');
shell('lookback view steady.lbk --max-events 2000');
shell('TZ=WIN0SUM,J61/0:10,J300 lookback view night --max-events 8000 -o night.html');
shell('lookback view night --since 2026-03-02T00:17Z -o dawn.html');

pageTest('a long record opens on all its time, and a finding has single events', 'night.html', async (reader) => {
  assert.equal(await reader.text('#when'), 'The whole recording');
  assert.match(await reader.text('#notice'), /ummed in steps of 1 min/);
  assert.doesNotMatch(await reader.text('#notice'), /estimate/);
  await reader.assertFunctionsEqual();
  await reader.press('1');
  assert.equal(await reader.isShown('#notice'), false);
  await reader.assertFunctionsEqual();
});

pageTest('a time that cuts a step grows to its ends, and has a command that works', 'night.html#time=1690_1930', async (reader) => {
  assert.match(await reader.text('#when'), /^Mon 2 Mar 00:08:00 to 01:13:00 \(5 min\)/);
  await reader.assertFunctionsEqual();
  const functions = await reader.table();
  await reader.click('Spans');
  const [spans] = await reader.report();
  for (const figure of [duration(spans.max), duration(spans.total), count(spans.count)]) {
    assert.ok((await reader.table())[0].includes(figure), figure);
  }
  const command = await reader.text('#view-command');
  assert.equal(command, 'lookback view night --since 2026-03-02T00:08:00Z --until 2026-03-02T01:13:00+01:00 -o detail.html');
  shell(command);
  await reader.open('detail.html#time=all&stream=cpu');
  assert.equal(await reader.isShown('#notice'), false);
  assert.deepEqual((await reader.table()).map((row) => row.slice(0, 4)), functions.map((row) => row.slice(0, 4)));
  await reader.assertFunctionsEqual();
});

pageTest("the command for a container's later life is right, on a page of a part", 'dawn.html#time=600_700&container=db%232', async (reader) => {
  assert.equal(await reader.text('#who'), 'db#2');
  assert.match(await reader.text('#command'), /--container db@12 /);
  await reader.assertFunctionsEqual();
});

pageTest('the arrows move a summed time by whole steps', 'night.html#time=120_180', async (reader) => {
  await reader.press('ArrowRight');
  assert.equal((await reader.address()).time, '180_240');
  await reader.press('Shift+ArrowRight', 'Shift+ArrowRight', 'Shift+ArrowLeft');
  assert.equal((await reader.address()).time, '180_300');
});

pageTest('waits that cross steps add up as in a report', 'night.html#time=120_420&stream=wait&usual=yes', async (reader) => {
  const [waits] = await reader.report();
  assert.ok((await reader.table())[0].includes(duration(waits.total)));
});

pageTest('the timeline says where time is summed, and keeps to the clock', 'night.html', async (reader) => {
  const ticks = await reader.page.$$eval('#axis .tick', (labels) => labels.map((label) => label.textContent).join());
  assert.match(ticks, /23:50,Mon 2 Mar,01:10,01:20/);
  assert.match(await reader.text('#legend'), /sums of 1 min/);
  assert.ok(await reader.isShown('#axis .summed') && await reader.isShown('#axis .single'));
  await reader.open('night.html#view=120_180&time=120_180&stream=cpu&container=db%231');
  const [, cpus] = /([\d.]+) CPUs kept busy/.exec(await reader.text('#summary')) ?? [];
  assert.match(await pointAt(reader, 'db#1', 0.5), new RegExp(`summed\n${cpus} CPUs busy`));
});

pageTest('sums that fell to a function by chance are no change', 'steady.html#time=100_200&sort=change', async (reader) => {
  assert.match(await reader.text('#notice'), /estimates/);
  assert.match(await reader.text('#table thead'), /Change/);
  assert.doesNotMatch(await reader.text('#table tbody'), /×|new|gone/);
});
