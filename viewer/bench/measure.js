// Prints, as JSON, the milliseconds that a page takes to open and to follow a drag.
// Both end once a frame has been drawn. Usage: measure.js PAGE.html

import { pathToFileURL } from 'node:url';
import { launch, placesIn, settle } from '../tests/browser.js';

/** @import { Page } from 'puppeteer-core' */

const OPENINGS = 3;
const MOVES = 20;

/** Runs in the page: times each move from the input event to the end of the frame that follows it. */
function timeMoves() {
  addEventListener('pointermove', (event) => event.buttons && requestAnimationFrame(() => setTimeout(() => {
    performance.measure('redraw', { start: event.timeStamp });
  })));
}

/** Widens a selection from 5% of the recording to nearly all of it. Each step is summed afresh. @param {Page} page */
async function redraws(page) {
  const at = await placesIn(page, '#lanes canvas');
  await page.evaluate(() => performance.clearMeasures());
  await page.mouse.move(...at(0.01));
  await page.mouse.down();
  for (let move = 1; move <= MOVES; move++) {
    await page.mouse.move(...at((0.99 * move) / MOVES));
    await settle(page);
  }
  await page.mouse.up();
  return page.evaluate(() => performance.getEntriesByName('redraw').map((entry) => entry.duration));
}

const browser = await launch();
/** @type {Record<string, number[]>} */
const results = { open: [] };
for (let opening = 1; opening <= OPENINGS; opening++) {
  const page = await browser.newPage();
  await page.setViewport({ width: 1440, height: 900 });
  await page.goto(pathToFileURL(process.argv[2]).href);
  await page.waitForSelector('html[data-theme]');
  await settle(page);
  results.open.push(await page.evaluate(() => performance.now()));
  await page.evaluate(timeMoves);
  for (const mode of opening === OPENINGS ? ['normal', 'inverted', 'baseline'] : []) {
    await page.click(`#modes [value=${mode}]`);
    results[mode] = await redraws(page);
  }
  await page.close();
}
await browser.close();
console.log(JSON.stringify(results));
