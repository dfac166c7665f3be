// Pages of known snapshots. Every test also checks that its page logs no error and asks for nothing.

import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { test } from 'node:test';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { count } from '../src/format.js';
import { drag, launch, placesIn, settle, swipe } from './browser.js';

/** @import { ElementHandle, KeyInput, Page } from 'puppeteer-core' */

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const BUILD = resolve(ROOT, process.env.BUILD ?? 'build');
const directory = mkdtempSync(join(tmpdir(), 'lookback-viewer-'));
const browser = await launch();
const SIZE = { width: 1440, height: 900 };
let loads = 0;

export async function finish() {
  await browser.close();
  rmSync(directory, { recursive: true });
}

/** Runs a command line beside the snapshots. @param {string} command */
export function shell(command) {
  const env = { ...process.env, PATH: `${BUILD}:${process.env.PATH}`, TZ: 'Asia/Kolkata' };
  return execFileSync('sh', ['-c', command], { cwd: directory, env, encoding: 'utf8', stdio: 'pipe' });
}

/** Has a module of tests/support write its snapshots. @param {string} module */
export function compose(module) {
  execFileSync('/usr/bin/python3', ['-m', `support.${module}`, directory], { cwd: join(ROOT, 'tests') });
}

compose('view_snapshots');
shell('for name in shop hostile stuck borderline empty; do lookback view $name.lbk || exit; done');

/** @param {string} command @returns {Record<string, any>[]} */
export function json(command) {
  return JSON.parse(shell(`${command} --format json`));
}

export class Reader {
  /** @param {Page} page @param {string[]} trouble What fails the test at its end. */
  constructor(page, trouble) {
    this.page = page;
    this.trouble = trouble;
  }

  /** @param {string} address A page's name and fragment. */
  async open(address) {
    // A new query loads it anew, where a new fragment alone would not.
    await this.page.goto(`${pathToFileURL(directory)}/${address.replace(/#|$/, `?${++loads}$&`)}`);
    await this.page.evaluate(() => new Promise((done, fail) => {
      const poll = () => {
        const failure = document.getElementById('failure')?.textContent;
        if (failure) fail(new Error(failure));
        else if (document.body.classList.contains('live')) done(null);
        else setTimeout(poll, 5);
      };
      poll();
    }));
    await settle(this.page);
  }

  /** Lasts until the test's end. @param {number} width @param {number} height */
  async resize(width, height) {
    await this.page.setViewport({ width, height });
    await settle(this.page);
  }

  /** Back is -1, and Forward 1. @param {number} steps */
  async go(steps) {
    await this.page.evaluate((delta) => new Promise((done) => {
      addEventListener('popstate', () => done(null), { once: true });
      history.go(delta);
    }), steps);
    await settle(this.page);
  }

  /** @param {string} selector @param {number} x @param {number} y Parts of its width and height. */
  async tap(selector, x = 0.5, y = 0.5) {
    await this.page.touchscreen.tap(...(await placesIn(this.page, selector))(x, y));
    await settle(this.page);
  }

  /** Moves a finger from a place in an element. @param {string} selector @param {number} right @param {number} down In pixels. */
  async swipe(selector, right, down, x = 0.5, y = 0.5) {
    const from = (await placesIn(this.page, selector))(x, y);
    await swipe(this.page, from, [from[0] + right, from[1] + down]);
  }

  /** The lines of the tip; none while it is hidden. */
  tip() {
    return this.page.$$eval('#tip:not([hidden]) p', (lines) => lines.map((line) => line.textContent));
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

/** A new tab, and the list of what it should not have done. */
async function newTab() {
  const page = await browser.newPage();
  /** @type {string[]} */
  const trouble = [];
  page.on('console', (message) => message.type() === 'error' && trouble.push(message.text()));
  page.on('pageerror', (error) => trouble.push(String(error)));
  page.on('dialog', (dialog) => trouble.push(dialog.message()) && dialog.dismiss());
  // Firefox takes the triangle of a <summary> from a font of its own, at a data: address.
  page.on('request', (request) => request.isNavigationRequest() || request.url().startsWith('data:') || trouble.push(request.url()));
  await page.setViewport(SIZE);
  return { page, trouble };
}

/** @type {Awaited<ReturnType<newTab>> | undefined} */
let spare;

/**
 * A tab costs more than most tests, so one that passes hands its tab on.
 * @param {string} title @param {string} address @param {(reader: Reader) => Promise<void>} body
 * @param {{spoilsTab?: boolean}} options For a test that emulates something, or adds a script to every page.
 */
export function pageTest(title, address, body, { spoilsTab = false } = {}) {
  test(title, async () => {
    const tab = spare ?? await newTab();
    const { page, trouble } = tab;
    spare = undefined;
    try {
      const reader = new Reader(page, trouble);
      await reader.open(address);
      await body(reader);
      if (spoilsTab) return;
      await page.mouse.move(0, 0);
      await page.evaluate(() => localStorage.clear());
      if (page.viewport()?.width !== SIZE.width || page.viewport()?.height !== SIZE.height) await page.setViewport(SIZE);
      spare = tab;
    } finally {
      if (!spare) await page.close();
      assert.deepEqual(trouble.splice(0), []);
    }
  });
}
