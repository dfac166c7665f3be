// Reading the timeline's lanes, each of which goes by the start of its label's title.

import { placesIn, settle } from './browser.js';

/** @import { Reader } from './fixture.js' */

/** Parts of a row's height. */
export const [CPU, RED, AMBER] = [0.3, 0.72, 0.86];

/** @param {string} title */
export const laneOf = (title) => `.lane:has([title^="${title}"]) canvas`;

/** Scrolls to a lane, which is painted once it is in sight. @param {Reader} reader @param {string} title */
async function reveal({ page }, title) {
  await page.$eval(laneOf(title), (canvas) => canvas.scrollIntoView({ block: 'nearest' }));
  await settle(page);
}

/** Gives the tip. @param {Reader} reader @param {string} title @param {number} x @param {number} y */
export async function pointAt(reader, title, x, y = CPU) {
  await reveal(reader, title);
  await reader.page.mouse.move(...(await placesIn(reader.page, laneOf(title)))(x, y));
  return (await reader.tip()).join('\n');
}

/** How opaque a lane is at its most between two parts of its width, from 0 to 1. @param {Reader} reader @param {string} title @param {number} from @param {number} to @param {number} y */
export async function inkOf(reader, title, from, to, y) {
  await reveal(reader, title);
  return reader.page.$eval(laneOf(title), (element, left, right, down) => {
    const canvas = /** @type {HTMLCanvasElement} */ (element);
    const line = canvas.getContext('2d')?.getImageData(left * canvas.width, down * canvas.height, (right - left) * canvas.width, 1);
    return Math.max(...line?.data.filter((_, i) => i % 4 === 3) ?? []) / 255;
  }, from, to, y);
}
