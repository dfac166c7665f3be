import assert from 'node:assert/strict';
import { json, pageTest, shell } from '../fixture.js';
import { FINDINGS } from '../incidents.js';

pageTest('opens on the findings, with their window chosen', 'shop.html', async (reader) => {
  const { window, findings } = JSON.parse(shell('lookback explain shop.lbk --format json'));
  assert.equal(await reader.text('.finding .summary'), findings[0].summary);
  assert.match(await reader.text('#when'), /^05:30:0[67]\.\d{3} to 05:30:0[78]/);
  await reader.assertFunctionsEqual(json(`lookback report shop.lbk --by function --since ${window.start} --until ${window.end}`));
  const changed = (await reader.table()).filter((row) => row[4]).map((row) => row[0]);
  assert.deepEqual(changed, ['compact_logs', 'main']);
  await reader.click('Show me');
  assert.equal(await reader.text('#who'), 'batch');
  assert.deepEqual((await reader.table()).map((row) => row[0]), ['compact_logs', 'main']);
});

pageTest('a link to a finding shows what a click does, and its chain leads to each container', 'incidents.html#finding=3', async (reader) => {
  const linked = await reader.text('#details');
  assert.equal(await reader.text('#who'), FINDINGS[2].container);
  assert.match(await reader.text('#when'), /^05:29:5[67]\.\d+ to 05:29:5[89]/);
  assert.equal(await reader.text('.finding[aria-current=true] .summary'), FINDINGS[2].summary);
  assert.ok(await reader.isShown('.finding[aria-current=true] .detail'));
  await reader.press('1', 'f', ']', ']');
  assert.deepEqual(await reader.address(), { finding: '3' });
  assert.equal(await reader.text('#details'), linked);

  await reader.clickOn('.chain li:first-child a');
  assert.equal(await reader.text('#who'), 'web');
  assert.match(await reader.text('#when'), /^05:30:07\.000 to 05:30:11/);
  assert.match(await reader.text('#table tbody tr'), /query|recv/);
  await reader.clickOn('.chain li:last-child a');
  assert.deepEqual([await reader.text('#who'), await reader.address()], ['db', { finding: '1' }]);
  await reader.go(-1);
  assert.equal(await reader.text('#who'), 'web');
});

shell('lookback view unanswered.lbk && lookback view retransmits.lbk');
pageTest("a finding opens where its proof is, which may not be the culprit's", 'unanswered.html#finding=1', async (reader) => {
  assert.match(await reader.text('.summary'), /^db took 900 ms to answer web/);
  assert.equal(await reader.text('#who'), 'web');
  assert.match(await reader.text('#table tbody tr'), /900 ms/);
  await reader.clickOn('.chain li:last-child a');
  assert.equal(await reader.text('#who'), 'db');

  await reader.open('retransmits.html#finding=1');
  assert.match(await reader.text('.summary'), /^Packets to or from db were lost/);
  assert.match(await reader.text('#table tbody tr'), /^Retransmits[^]*web/);
});
