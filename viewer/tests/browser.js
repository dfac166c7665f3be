// Starts the system's Chromium, and works the page as a person would.

import { execFileSync } from 'node:child_process';
import { chromium } from 'playwright-core';

/** @import { Page } from 'playwright-core' */

export function launch() {
  return chromium.launch({
    executablePath: process.env.CHROMIUM ?? execFileSync('which', ['chromium'], { encoding: 'utf8' }).trim(),
    args: ['--disable-gpu', '--disable-quic', '--no-first-run', '--disable-background-networking',
      '--disable-component-update', '--disable-sync'],
  });
}

/** Waits until whatever was asked for has been drawn. @param {Page} page */
export function settle(page) {
  return page.evaluate(() => new Promise((done) => {
    requestAnimationFrame(() => requestAnimationFrame(() => setTimeout(done)));
  }));
}

/** Gives a function from parts of an element's width and height to a place. @param {Page} page @param {string} selector */
export async function placesIn(page, selector) {
  const box = await page.locator(selector).first().boundingBox();
  if (!box) throw new Error(`${selector} is not shown`);
  /** @param {number} x @param {number} y @returns {[number, number]} */
  return (x, y = 0.5) => [box.x + x * box.width, box.y + y * box.height];
}

/** @param {Page} page @param {[number, number]} from @param {[number, number]} to */
export async function drag(page, from, to) {
  await page.mouse.move(...from);
  await page.mouse.down();
  await page.mouse.move(...to, { steps: 2 });
  await page.mouse.up();
  await settle(page);
}
