// The dividers between the panes, and the folding of the findings. layout.css sizes the panes from them.

import { byId } from './dom.js';
import { prefer, preference } from './preferences.js';

const KEY_STEP = 4;
const [LEAST, MOST] = [10, 85];

/**
 * Sets a variable on the parent to the percentage of it that lies before the divider. A double click or Enter resets it.
 * @param {string} name Of the variable, and of the element before "-divider".
 */
function addDivider(name) {
  const divider = byId(`${name}-divider`);
  const parent = /** @type {HTMLElement} */ (divider.parentElement);
  const isAcross = divider.getAttribute('aria-orientation') === 'vertical';
  /** @param {{x: number, y: number}} point */
  function percentAt({ x, y }) {
    const { left, top, width, height } = parent.getBoundingClientRect();
    return 100 * (isAcross ? (x - left) / width : (y - top) / height);
  }
  const present = () => percentAt(divider.getBoundingClientRect());
  /** @param {number} wanted Not a number for the default. */
  function move(wanted) {
    const percent = Number.isNaN(wanted) ? '' : `${Math.min(Math.max(wanted, LEAST), MOST).toFixed(1)}%`;
    parent.style.setProperty(`--${name}`, percent);
    prefer(name, percent);
  }
  const announce = () => divider.setAttribute('aria-valuenow', present().toFixed(0));

  divider.onpointerdown = (down) => {
    if (down.button) return;
    const grip = present() - percentAt(down);
    divider.setPointerCapture(down.pointerId);
    divider.onpointermove = (event) => move(percentAt(event) + grip);
  };
  divider.onpointerup = divider.onpointercancel = () => { divider.onpointermove = null; };
  divider.ondblclick = () => move(NaN);
  divider.onfocus = announce;
  divider.onkeydown = (event) => {
    const keys = isAcross ? ['ArrowLeft', 'Enter', 'ArrowRight'] : ['ArrowUp', 'Enter', 'ArrowDown'];
    if (!keys.includes(event.key)) return;
    event.preventDefault();
    move(event.key === 'Enter' ? NaN : present() + (keys.indexOf(event.key) - 1) * KEY_STEP);
    announce();
  };
  move(parseFloat(preference(name)));
}

/** @param {() => void} resized */
export function addDividers(resized) {
  ['side', 'rows', 'graph'].forEach(addDivider);
  // Not remembered: the next page must open on its findings.
  byId('fold').onclick = () => byId('fold').setAttribute('aria-expanded', String(!document.body.classList.toggle('folded')));
  const watcher = new ResizeObserver(resized);
  for (const id of ['timeline', 'flame-pane', 'table-pane']) watcher.observe(byId(id));
}
