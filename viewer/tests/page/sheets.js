import assert from 'node:assert/strict';
import { counterLabel } from '../../src/counters.js';
import { count, duration, size } from '../../src/format.js';
import { rowsOf } from '../everything.js';
import { json, pageTest, shell } from '../fixture.js';
import { limitedTest } from '../limited.js';

pageTest("disks, the network and processes have report's numbers", 'everything.html#stream=disk&time=5.5_16.5', async (reader) => {
  /** @param {number | null} time */
  const timed = (time) => (time === null ? '' : duration(time));
  const disks = await rowsOf(reader, 'Disk');
  assert.deepEqual(disks.map((row) => row.slice(0, 2)), [['Writes to vda', 'db · mostly by store'], ['Reads from vda', 'web · mostly by server']]);
  assert.deepEqual(disks.map((row) => row.slice(2)), (await reader.report()).map((row) => (
    [size(row.bytes), size(row.bytes_per_second), count(row.operations), timed(row.mean_latency), timed(row.longest_latency)])));
  assert.deepEqual(await rowsOf(reader, 'Files behind slow calls'), json(`${await reader.text('#command')} --view files`).map((row) => (
    [row.target, row.container, duration(row.total), duration(row.longest), count(row.count)])));
  await reader.tap('#table table + table tbody tr');
  assert.match(await reader.text('#wait:not([hidden])'), /I\/O on \/data\/wal/);

  await reader.click('Network');
  const [retransmits, connects] = (await reader.report()).map((row) => count(row.count));
  assert.deepEqual(await reader.table(), [['Retransmits to db at 10.0.0.5:5432', retransmits], ['Failed connects to 10.0.0.9:80: refused', connects]]);

  await reader.click('Processes');
  assert.equal(await reader.text('#summary'), '40 execs, 40 exits (2 failed), 1 restart.');
  assert.deepEqual(await rowsOf(reader, 'Program'), [['convert', 'web · was killed by SIGSEGV', '2'],
    ['convert', 'web · started', '40'], ['convert', 'web · exited with status 0', '38']]);
  assert.deepEqual((await reader.report()).map((row) => row.self_weight), [40, 38, 2]);
  assert.deepEqual((await rowsOf(reader, 'Container')).map(([name, what, , lived]) => [name, what, lived]),
    [['job#2', 'took the place of job#1', ''], ['job#1', 'ended', '1.5 min']]);

  await reader.resize(1024, 768);
  const tops = await reader.page.$$eval('#streams button, #search', (all) => all.map((each) => each.getBoundingClientRect().top));
  assert.ok(tops.length >= 11 && Math.max(...tops) - Math.min(...tops) < 8, 'the tabs and the search share one line');
});

pageTest('a leak stands above a swing, and each unit has its own bars', 'everything.html#stream=counter&time=all', async (reader) => {
  const levels = (await rowsOf(reader, 'Memory')).map((row) => row.filter(Boolean));
  assert.deepEqual(levels.map((row) => row[1]), ['db', 'web', 'server (10) in web', 'worker (12) in web']);
  assert.deepEqual(levels[1], ['Memory in use', 'web', '100 MiB', '200 MiB', '200 MiB']);
  assert.deepEqual(levels.map(([name, , ...figures]) => [name, ...figures]).sort(), (await reader.report()).filter((row) => row.peak)
    .map((row) => [counterLabel(row.name), size(row.first), size(row.last), size(row.peak)]).sort());
  assert.deepEqual(await rowsOf(reader, 'Time'), [['CPU time', 'web', '9.5 s', '9.5 s']]);
  assert.deepEqual(await rowsOf(reader, 'Data'), [['Written to disks', 'db', '76 KiB', '76 KiB']]);
  assert.deepEqual(await reader.page.$$eval('#table .name', (cells) => cells.map((cell) => getComputedStyle(cell).getPropertyValue('--share'))),
    ['0', '0', '0', '0', '1', '1']);
  await reader.press('/');
  await reader.page.keyboard.type('usage_ns');
  await reader.press('Enter');
  assert.deepEqual(await reader.table(), [['CPU time', '9.5 s', '9.5 s']], "a report's name for it is found too");
});

limitedTest("a real container's memory has report's level and peak", '#stream=counter&time=all&container=cache', async (reader) => {
  const { first, last, peak } = (await reader.report()).find((row) => row.name === 'memory.bytes') ?? {};
  assert.ok(peak > last);
  assert.deepEqual((await reader.table()).find(([name]) => name === 'Memory in use')?.slice(2), [first, last, peak].map(size));
});

pageTest("a row of spans is one container's, and leads to its slowest", 'everything.html#stream=mark&time=all', async (reader) => {
  assert.deepEqual(await rowsOf(reader, 'Name'), [
    ['request', 'web · slowest in trace 4bf92f3577b34da6a3ce929d0e0e4736', '1.1 s', '1.1 s', '2'], ['request', 'db', '890 ms', '890 ms', '1']]);
  assert.deepEqual((await reader.report()).map((row) => [row.container, row.count]), [['web', 2], ['db', 1]]);
  await reader.clickOn('#table tbody code');
  assert.equal(await reader.page.evaluate(() => getSelection()?.toString()), '4bf92f3577b34da6a3ce929d0e0e4736');
  assert.equal(await reader.isShown('#who'), false);
  await reader.clickOn('#table tbody span');
  assert.deepEqual([await reader.text('#who'), (await reader.address()).time], ['web, thread 11', '9.9_11']);

  await reader.press('/', 'z', 'Enter');
  assert.match(await reader.text('#table'), /^“z” matches no row of thread 11 in web from \S+:04.900 to/);
  await reader.click('Drop the search');
  await reader.click('Disks');
  assert.match(await reader.text('#table'), /^There is nothing of thread 11 in web from/);
  await reader.click('All containers');
  assert.equal((await rowsOf(reader, 'Disk')).length, 2);
});

pageTest('a killed process is named, and its memory is not taken for a live one', 'everything.html#stream=event&time=all', async (reader) => {
  assert.equal(await reader.text('#summary'), '1 sample of minor, 1 OOM kill.');
  assert.deepEqual(await rowsOf(reader, 'Crashes and OOM kills'), [['convert was killed for lack of memory', 'web', '05:30:03.0']]);
  await reader.clickOn('#table table + table tbody span');
  assert.match(await reader.text('#summary'), /^64 MiB held at \S+:03.0, by first touch\. 1 process was first/);
  await reader.open('everything.html#stream=memory&time=1_19.5');
  assert.match(await reader.text('#summary'), /^65 MiB held .* includes 64 MiB of 1 process that had ended/);
  assert.deepEqual((await reader.table())[0], ['hoard', '64 MiB', '64 MiB', '98.5%', 'new'], 'it began in the recording, so its start is known');
});

shell('lookback view everything.lbk --stream cpu -o only-cpu.html');
pageTest('a stream that was not recorded says so', 'spans.html#stream=cpu', async (reader) => {
  for (const [tab, stream] of [['CPU', 'cpu'], ['Waits', 'wait'], ['Page sizes', 'fault']]) {
    await reader.click(tab);
    assert.equal(await reader.text('#summary'), `The ${stream} stream was not recorded.`);
    assert.ok(!await reader.isShown('#flame, #table > *'));
  }
  assert.match(await reader.text('#mappings'), /^Mappings were not recorded/);
  assert.doesNotMatch(await reader.text('#streams'), /Disks|Network|Processes/);
  await reader.open('only-cpu.html#stream=pages');
  assert.equal(await reader.text('#summary'), 'The fault stream was left out by --stream.');
  assert.match(await reader.text('#mappings'), /^Mappings were left out/);
});
