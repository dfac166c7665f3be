// Prints, as JSON, the milliseconds that a page takes to open, to follow a drag and to answer a key.
// Each ends once a frame has been drawn. Usage: measure.js PAGE.html

import { setTimeout as sleep } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import { launch, placesIn, settle } from '../tests/browser.js';

/** @import { Page } from 'puppeteer-core' */

const OPENINGS = 3;
const MOVES = 20;
/** The milliseconds for which a person looks at the page before doing anything. */
const FIRST_LOOK = 4000;

/** Runs in the page: times each move or key from the input event to the end of the frame that follows it. */
function timeMoves() {
  /** @param {Event} event */
  const time = (event) => requestAnimationFrame(() => setTimeout(() => {
    performance.measure('redraw', { start: event.timeStamp });
  }));
  addEventListener('pointermove', (event) => event.buttons && time(event));
  addEventListener('keydown', time);
}

/** @param {Page} page */
function measured(page) {
  return page.evaluate(() => performance.getEntriesByName('redraw').map((entry) => entry.duration));
}

/** @param {Page} page @param {string} keys */
async function presses(page, keys) {
  await page.evaluate(() => performance.clearMeasures());
  for (const key of keys) {
    await page.keyboard.type(key);
    await settle(page);
  }
  return measured(page);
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
  return measured(page);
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
  const round = 's'.repeat(await page.$$eval('#streams button', (tabs) => tabs.length));
  if (opening === 1) results['hasty tab'] = await presses(page, round);
  else await sleep(FIRST_LOOK);
  for (const mode of opening === OPENINGS ? ['normal', 'inverted', 'baseline'] : []) {
    await page.click(`#modes [value=${mode}]`);
    results[mode] = await redraws(page);
  }
  if (opening === OPENINGS) {
    await page.click('#modes [value=normal]');
    await settle(page);
    results['new tab'] = await presses(page, round);
    results['tab again'] = await presses(page, round);
    results.zooming = await presses(page, '1--02+0');
  }
  await page.close();
}
await browser.close();
console.log(JSON.stringify(results));
