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

/** A line may break between its options, but not at each hyphen. @param {string} id @param {string} command */
export function setCommand(id, command) {
  if (byId(id).textContent === command) return;
  byId(id).replaceChildren(...command.split(/( )/).map((word) => (word.length < 40 && word.includes('-') ? make('span', {}, word) : word)));
}

/** navigator.clipboard is missing where the page is served by plain HTTP. @param {string} button @param {string} source */
export function addCopying(button, source) {
  byId(button).onclick = () => {
    getSelection()?.selectAllChildren(byId(source));
    if (!document.execCommand('copy')) return;
    getSelection()?.removeAllRanges();
    setText(button, 'Copied');
    setTimeout(() => setText(button, 'Copy'), 1500);
  };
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

const LONGEST_TAP = 8;

export function hideTip() {
  byId('tip').hidden = true;
}

/**
 * Shows lines beside a place in an element, until the next press, scroll or change of focus.
 * @param {Element} element @param {number} x @param {number} y @param {string[]} lines None hides the tip.
 */
export function showTip(element, x, y, lines) {
  const tip = byId('tip');
  const { left, top } = element.getBoundingClientRect();
  tip.hidden = !lines.length;
  tip.replaceChildren(...lines.map((line) => make('p', {}, line)));
  const across = Math.min(left + x + 14, document.documentElement.clientWidth - tip.offsetWidth - 8);
  const below = top + y + 18;
  const down = below + tip.offsetHeight < innerHeight ? below : below - tip.offsetHeight - 30;
  tip.style.translate = `${Math.max(across, 0)}px ${Math.max(down, 0)}px`;
}

/**
 * Shows what `describe` says about a place: under the mouse, at a tap, and on keyboard focus. A canvas
 * has many places, so it calls showTip() itself as its keys move among them.
 * @param {HTMLElement} element @param {(x: number, y: number, target: Element) => string[]} describe
 */
export function addTip(element, describe) {
  /** @param {PointerEvent} event */
  function showAt({ clientX, clientY, target }) {
    const { left, top } = element.getBoundingClientRect();
    const [x, y] = [clientX - left, clientY - top];
    showTip(element, x, y, describe(x, y, /** @type {Element} */ (target)));
  }
  /** @type {PointerEvent | undefined} */
  let down;
  element.addEventListener('pointerdown', (event) => { down = event; });
  element.addEventListener('pointermove', (event) => event.pointerType === 'touch' || event.buttons || showAt(event));
  element.addEventListener('pointerleave', (event) => event.pointerType === 'touch' || hideTip());
  element.addEventListener('pointerup', (up) => {
    if (up.pointerType !== 'touch' || !down) return;
    if (Math.hypot(up.clientX - down.clientX, up.clientY - down.clientY) < LONGEST_TAP) showAt(up);
  });
  element.addEventListener('focusin', ({ target }) => {
    if (!(target instanceof HTMLElement) || target instanceof HTMLCanvasElement || !target.matches(':focus-visible')) return;
    // Taking the focus may scroll, which hides the tip.
    requestAnimationFrame(() => target === document.activeElement
      && showTip(target, 0, target.offsetHeight - 14, describe(0, 0, target)));
  });
}

/** Puts the tip away when the reader moves on. */
export function addTipHiding() {
  let keyTime = -Infinity;
  addEventListener('pointerdown', hideTip, true);
  addEventListener('keydown', (event) => {
    keyTime = event.timeStamp;
    hideTip();
  }, true);
  // A key that shows a tip may scroll to its subject, of which the news comes a frame later.
  addEventListener('scroll', (event) => event.timeStamp - keyTime < 250 || hideTip(), true);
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
