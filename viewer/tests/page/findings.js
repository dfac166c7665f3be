import assert from 'node:assert/strict';
import { json, pageTest, shell } from '../fixture.js';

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
