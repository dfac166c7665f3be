// Small helpers for the document. Names reach it only as text nodes, never as markup.

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {ParentNode} parent @param {string} selector */
export function all(parent, selector) {
  return /** @type {HTMLElement[]} */ ([...parent.querySelectorAll(selector)]);
}

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag @param {Partial<HTMLElementTagNameMap[T]>} properties @param {(Node | string)[]} children
 */
export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** Leaves equal text alone, so that it is not read aloud again. @param {string} id @param {string} text */
export function setText(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

/** @type {Map<string, string>} */
const colours = new Map();

export function forgetColours() {
  colours.clear();
}

/**
 * A colour of theme.css in a form that a canvas takes.
 * @param {string} name @param {number} strength Below 100, it is mixed with the background.
 */
export function colour(name, strength = 100) {
  const css = `color-mix(in srgb, var(--${name}) ${strength}%, var(--card))`;
  if (!colours.has(css)) {
    const probe = document.body.appendChild(make('i', { hidden: true }));
    probe.style.color = css;
    colours.set(css, getComputedStyle(probe).color);
    probe.remove();
  }
  return /** @type {string} */ (colours.get(css));
}

/** @param {string} id @param {[string, string][]} entries Colours and their meanings. */
export function setLegend(id, entries) {
  byId(id).replaceChildren(...entries.map(([background, meaning]) => {
    const swatch = make('i', {});
    swatch.style.background = background;
    return make('li', {}, swatch, meaning);
  }));
}

/** @typedef {{pen: CanvasRenderingContext2D, width: number, height: number}} Surface */

/** Clears a canvas, and scales it to draw sharply in CSS pixels. @param {HTMLElement} element @returns {Surface} */
export function surfaceOf(element) {
  const canvas = /** @type {HTMLCanvasElement} */ (element);
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `12px ${getComputedStyle(document.body).fontFamily}`;
  pen.textBaseline = 'middle';
  return { pen, width, height };
}

/** Shows what `describe` says about the place under the pointer. @param {HTMLElement} element @param {(x: number, y: number) => string[]} describe */
export function addTip(element, describe) {
  const tip = byId('tip');
  element.addEventListener('pointermove', (event) => {
    const lines = event.buttons ? [] : describe(event.offsetX, event.offsetY);
    tip.hidden = !lines.length;
    tip.replaceChildren(...lines.map((line) => make('p', {}, line)));
    const x = Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 8);
    const below = event.clientY + 18;
    const y = below + tip.offsetHeight < innerHeight ? below : below - tip.offsetHeight - 30;
    tip.style.translate = `${Math.max(x, 0)}px ${y}px`;
  });
  for (const type of ['pointerleave', 'pointerdown']) {
    element.addEventListener(type, () => { tip.hidden = true; });
  }
}

/**
 * Fills a group with a button for each choice, and gives a function that marks the chosen one.
 * @param {string} id @param {[string, string][]} choices Values and labels.
 * @param {(value: string) => void} choose
 */
export function addChoices(id, choices, choose) {
  const buttons = choices.map(([value, label]) => (
    make('button', { value, onclick: () => choose(value) }, label)));
  byId(id).append(...buttons);
  return (/** @type {string} */ chosen) => {
    for (const button of buttons) button.ariaPressed = String(button.value === chosen);
  };
}
