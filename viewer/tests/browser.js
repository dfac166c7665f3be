// Starts the system's Chromium, or with BROWSER=firefox its Firefox, and works the page as a person would.

import { execFileSync } from 'node:child_process';
import puppeteer from 'puppeteer-core';

/** @import { Page } from 'puppeteer-core' */

export const IS_FIREFOX = process.env.BROWSER === 'firefox';

/** @param {string} program */
function which(program) {
  return execFileSync('which', [program], { encoding: 'utf8' }).trim();
}

export function launch() {
  if (IS_FIREFOX) return puppeteer.launch({ browser: 'firefox', executablePath: process.env.FIREFOX ?? which('firefox') });
  return puppeteer.launch({
    executablePath: process.env.CHROMIUM ?? which('chromium'),
    args: ['--disable-gpu', '--disable-quic', '--disable-component-update',
      ...process.getuid?.() === 0 ? ['--no-sandbox'] : []],
  });
}

/** Waits until whatever was asked for has been drawn. @param {Page} page */
export function settle(page) {
  return page.evaluate(async () => {
    await new Promise((done) => { requestAnimationFrame(() => requestAnimationFrame(() => setTimeout(done))); });
  });
}

/** Gives a function from parts of an element's width and height to a place. @param {Page} page @param {string} selector */
export async function placesIn(page, selector) {
  const box = await (await page.$(selector))?.boundingBox();
  if (!box) throw new Error(`${selector} is not shown`);
  /** @param {number} x @param {number} y @returns {[number, number]} */
  return (x, y = 0.5) => [Math.round(box.x + x * box.width), Math.round(box.y + y * box.height)];
}

/** @param {Page} page @param {[number, number]} from @param {[number, number]} to */
export async function drag(page, from, to) {
  await page.mouse.move(...from);
  await page.mouse.down();
  await page.mouse.move(...to, { steps: 2 });
  await page.mouse.up();
  await settle(page);
}

/** Only Chromium scrolls for it. @param {Page} page @param {[number, number]} from @param {[number, number]} to */
export async function swipe(page, from, to) {
  await page.touchscreen.touchStart(...from);
  for (const part of [0.25, 0.5, 1]) {
    await page.touchscreen.touchMove(from[0] + part * (to[0] - from[0]), from[1] + part * (to[1] - from[1]));
  }
  await page.touchscreen.touchEnd();
  await settle(page);
}
