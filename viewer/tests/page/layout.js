import assert from 'node:assert/strict';
import { drag, placesIn } from '../browser.js';
import { pageTest } from '../fixture.js';
import '../incidents.js';

/** @import { Reader } from '../fixture.js' */

/** @param {Reader} reader @param {string} selector */
function boxOf(reader, selector) {
  return reader.page.$eval(selector, (element) => /** @type {DOMRect} */ (element.getBoundingClientRect().toJSON()));
}

/** The texts whose contrast is under WCAG's 4.5, and the focus ring's if that is under 3. Runs in the page. */
function faintTexts() {
  /** @param {string} colour */
  const light = (colour) => (colour.match(/[\d.]+/g) ?? []).slice(0, 3).map((part) => Number(part) / (colour.startsWith('rgb') ? 255 : 1))
    .reduce((sum, part, i) => sum + [0.2126, 0.7152, 0.0722][i] * (part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4), 0.05);
  /** @param {Element} element @returns {string} */
  function behind(element) {
    const colour = getComputedStyle(element).backgroundColor;
    return /^rgba|\//.test(colour) && element.parentElement ? behind(element.parentElement) : colour;
  }
  /** @param {string} colour @param {Element} element */
  const contrast = (colour, element) => Math.exp(Math.abs(Math.log(light(colour) / light(behind(element)))));
  const faint = [...document.body.querySelectorAll(':not(:disabled)')].filter((element) => element.checkVisibility()
    && [...element.childNodes].some((node) => node instanceof Text && node.data.trim())
    && contrast(getComputedStyle(element).color, element) < 4.5).map((element) => element.textContent);
  const focused = /** @type {Element} */ (document.activeElement);
  const { outlineColor, outlineStyle } = getComputedStyle(focused);
  return outlineStyle === 'none' || contrast(outlineColor, focused) < 3 ? [...faint, 'the focus ring'] : faint;
}

pageTest('small screens leave room for the graph, and the reader can make more', 'incidents.html#finding=2&open=db&open=web&open=batch', async (reader) => {
  for (const [width, height] of [[1280, 720], [1024, 768]]) {
    await reader.resize(width, height);
    const graph = await boxOf(reader, '#flame-scroller');
    assert.ok(graph.height >= 9 * 21 && graph.width > 360 && graph.bottom < height, `${graph.width}x${graph.height} at ${width}`);
    assert.ok((await boxOf(reader, '#scroller')).height > 130);
    assert.ok((await boxOf(reader, '#warnings')).height < 40, 'many warnings are folded');
    assert.ok(await reader.page.$eval('#command', (code) => code.scrollHeight <= code.clientHeight && code.scrollWidth <= code.clientWidth));
  }
  const before = await boxOf(reader, '#flame-scroller');
  const [x, y] = (await placesIn(reader.page, '#rows-divider'))(0.5, 0.5);
  await drag(reader.page, [x, y], [x, y - 100]);
  await reader.press('w');
  const after = await boxOf(reader, '#flame-scroller');
  assert.ok(after.height > before.height + 95 && after.width > before.width + 100);
  assert.ok(await reader.page.$eval('canvas#flame', (flame) => flame.width === flame.clientWidth), 'it was drawn anew');
  await reader.page.focus('#rows-divider');
  await reader.press('w', 'Enter');
  assert.deepEqual(await boxOf(reader, '#flame-scroller'), before);

  await reader.resize(390, 800);
  assert.ok(await reader.page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), 'a phone does not scroll sideways');
  assert.ok((await boxOf(reader, '#flame-scroller')).width > 320);
});

pageTest('both themes can be read, a tap or the focus shows a tip, and the command is copied whole', 'incidents.html#finding=2', async (reader) => {
  await reader.press('Tab');
  for (let i = 0; i < 2; i++) {
    assert.deepEqual(await reader.page.evaluate(faintTexts), []);
    await reader.press('t');
  }
  await reader.tap('#lanes canvas', 0.3);
  assert.match((await reader.tip()).join(), /05:30:0[01]/);
  await reader.tap('h1');
  assert.deepEqual(await reader.tip(), []);
  await reader.page.focus('[aria-label="Finding 1"]');
  await reader.press('Tab', 'Shift+Tab');
  assert.match((await reader.tip()).join(), /db held a lock/);

  const command = await reader.text('#command');
  await reader.click('Copy');
  await reader.press('/', 'Control+v');
  assert.equal(await reader.page.$eval('input#search', ({ value }) => value), command);
});
