// Pages of known snapshots. Every test also checks that its page logs no error and asks for nothing.

import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { test } from 'node:test';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { count } from '../src/format.js';
import { drag, launch, placesIn, settle } from './browser.js';

/** @import { ElementHandle, KeyInput, Page } from 'puppeteer-core' */

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const BUILD = resolve(ROOT, process.env.BUILD ?? 'build');
const directory = mkdtempSync(join(tmpdir(), 'lookback-viewer-'));
const browser = await launch();

export async function finish() {
  await browser.close();
  rmSync(directory, { recursive: true });
}

/** Runs a command line beside the snapshots. @param {string} command */
export function shell(command) {
  const env = { ...process.env, PATH: `${BUILD}:${process.env.PATH}`, TZ: 'Asia/Kolkata' };
  return execFileSync('sh', ['-c', command], { cwd: directory, env, encoding: 'utf8', stdio: 'pipe' });
}

execFileSync('/usr/bin/python3', ['-m', 'support.view_snapshots', directory], { cwd: join(ROOT, 'tests') });
shell('for name in shop hostile stuck borderline empty; do lookback view $name.lbk || exit; done');

/** @param {string} command @returns {Record<string, any>[]} */
export function json(command) {
  return JSON.parse(shell(`${command} --format json`));
}

export class Reader {
  /** @param {Page} page */
  constructor(page) {
    this.page = page;
  }

  /** @param {string} address A page's name and fragment. */
  async open(address) {
    await this.page.goto('about:blank');
    await this.page.goto(`${pathToFileURL(directory)}/${address}`);
    await this.page.waitForSelector('body.live');
    await settle(this.page);
  }

  /** Clicks the first button in sight that has this label or text. @param {string} name */
  async click(name) {
    const found = await this.page.evaluateHandle((wanted) => [...document.querySelectorAll('button')].find((button) => (
      button.checkVisibility() && (button.ariaLabel ?? button.innerText.replace(/\s+/g, ' ').trim()) === wanted)), name);
    const button = /** @type {ElementHandle | null} */ (found.asElement());
    assert.ok(button, `there is no button ${name}`);
    await button.click();
    await settle(this.page);
  }

  /** @param {string} selector */
  async clickOn(selector) {
    await this.page.click(selector);
    await settle(this.page);
  }

  /** @param {string[]} chords Such as "g" or "Shift+ArrowLeft". */
  async press(...chords) {
    for (const chord of chords) {
      const keys = /** @type {KeyInput[]} */ (chord.split(/\+(?=.)/));
      for (const key of keys) await this.page.keyboard.down(key);
      for (const key of keys.reverse()) await this.page.keyboard.up(key);
      await settle(this.page);
    }
  }

  /** @param {number} from @param {number} to Parts of the timeline's width. */
  async drag(from, to) {
    const at = await placesIn(this.page, '#lanes canvas');
    await drag(this.page, at(from), at(to));
  }

  /** @param {string} selector */
  text(selector) {
    return this.page.$eval(selector, (element) => /** @type {HTMLElement} */ (element).innerText);
  }

  /** @param {string} selector */
  isShown(selector) {
    return this.page.$$eval(selector, (elements) => elements.some((element) => element.checkVisibility()));
  }

  /** The lines that appear on pointing at a box. @param {number} x @param {number} depth */
  async pointAtBox(x, depth) {
    const [left, top] = (await placesIn(this.page, '#flame'))(x, 0);
    await this.page.mouse.move(left, top + depth * 21 + 10);
    return this.page.$$eval('#tip p', (lines) => lines.map((line) => line.textContent));
  }

  /** Each row's name, then its numbers. */
  table() {
    return this.page.$$eval('#table tbody tr', (rows) => rows.map((row) => (
      [...row.querySelectorAll('.name span, .number')].map((cell) => cell.textContent ?? ''))));
  }

  /** What the command at the foot of the page prints. */
  async report() {
    return json(await this.text('#command'));
  }

  /** The fields after the address's "#". */
  async address() {
    return Object.fromEntries(new URLSearchParams(await this.page.evaluate(() => location.hash.slice(1))));
  }

  /** Unless told otherwise, the table's functions are those of the page's own command. @param {Record<string, any>[]} [report] */
  async assertFunctionsEqual(report) {
    const expected = (report ?? await this.report()).map((row) => [row.function ?? '(no stack)',
      `${row.self_percent.toFixed(1)}%`, `${row.total_percent.toFixed(1)}%`, count(row.self_samples)]);
    assert.ok(expected.length);
    assert.deepEqual((await this.table()).map((row) => row.slice(0, 4)), expected);
  }
}

/** @param {string} title @param {string} address @param {(reader: Reader) => Promise<void>} body */
export function pageTest(title, address, body) {
  test(title, async () => {
    const page = await browser.newPage();
    /** @type {string[]} */
    const trouble = [];
    page.on('console', (message) => message.type() === 'error' && trouble.push(message.text()));
    page.on('pageerror', (error) => trouble.push(String(error)));
    page.on('dialog', (dialog) => trouble.push(dialog.message()) && dialog.dismiss());
    page.on('request', (request) => request.isNavigationRequest() || trouble.push(request.url()));
    try {
      const reader = new Reader(page);
      await page.setViewport({ width: 1440, height: 900 });
      await reader.open(address);
      await body(reader);
    } finally {
      await page.close();
      assert.deepEqual(trouble, []);
    }
  });
}
