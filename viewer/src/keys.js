// The keyboard. The help in page.html lists the same keys.

import { all, byId } from './dom.js';
import { GROUPS } from './graph/tree.js';
import { takesText } from './history.js';
import { nudge, zoomBy, zoomIn } from './timeline/zoom.js';
import { MODES, streamsOf } from './streams.js';

/** @import { Store } from './state.js' */

/** @param {string[]} choices @param {string} current */
function after(choices, current) {
  return choices[(choices.indexOf(current) + 1) % choices.length];
}

/** Undoes the narrowest choice. @param {Store} store */
function widen(store) {
  const { search, zoom, rows, container } = store.state;
  if (search) store.set({ search: '' });
  else if (!byId('wait').hidden) store.set({ wait: '' });
  else if (zoom.length) store.set({ zoom: [] });
  else if (rows) store.set({ rows: '' });
  else if (container) store.choose('');
  else store.set({ time: null, finding: '' });
}

/** Goes through the findings in the pane's order. @param {Store} store @param {number} step */
function stepFinding(store, step) {
  const numbers = all(document, '.finding').map((card) => card.getAttribute('value'));
  const next = numbers[Math.max(numbers.indexOf(store.state.finding) + step, 0)];
  if (next) store.showFinding(Number(next) - 1);
}

/** @param {Store} store @returns {Record<string, ((event: KeyboardEvent) => void) | undefined>} */
function bindings(store) {
  return {
    ArrowLeft: (event) => nudge(store, -1, event.shiftKey),
    ArrowRight: (event) => nudge(store, 1, event.shiftKey),
    '+': () => zoomIn(store),
    '=': () => zoomIn(store),
    '-': () => zoomBy(store, 2),
    0: () => store.set({ view: null }),
    s: () => store.showStream(after(streamsOf(store.recording), store.state.stream)),
    f: () => store.set({ flame: after(MODES, store.state.flame), zoom: [] }),
    b: () => store.set({ group: after(GROUPS, store.state.group), zoom: [] }),
    n: () => byId('next-match').click(),
    N: () => byId('previous-match').click(),
    c: () => byId('find-row').focus(),
    r: () => byId('cursor').focus({ preventScroll: true }),
    g: () => byId('flame').focus(),
    '[': () => stepFinding(store, -1),
    ']': () => stepFinding(store, 1),
    w: () => byId('fold').click(),
    t: () => byId('theme').click(),
    '/': () => byId('search').focus(),
    '?': () => byId('help-button').click(),
    Escape: () => widen(store),
  };
}

/** Some layouts type [ and ] with AltGr or Option, which no shortcut of a browser uses. @param {KeyboardEvent} event */
function isTheBrowsers(event) {
  const isTyped = event.getModifierState('AltGraph') || (!event.ctrlKey && /^[[\]]$/.test(event.key));
  return event.metaKey || event.isComposing || ((event.ctrlKey || event.altKey) && !isTyped);
}

/** A control keeps a key for itself with preventDefault(). @param {Store} store */
export function addKeys(store) {
  const actions = bindings(store);
  // No control even hears of a shortcut of the browser's.
  addEventListener('keydown', (event) => isTheBrowsers(event) && event.stopPropagation(), true);
  addEventListener('keydown', (event) => {
    if (event.defaultPrevented || document.querySelector('dialog[open]')) return;
    if (event.target === byId('search')) {
      if (event.key === 'Escape') store.set({ search: '' });
      if (event.key === 'Escape' || event.key === 'Enter') byId('search').blur();
      return;
    }
    if (takesText(event.target) || event.target instanceof HTMLSelectElement) return;
    const action = /^[1-9]$/.test(event.key) ? () => store.showFinding(Number(event.key) - 1) : actions[event.key];
    if (!action) return;
    event.preventDefault();
    action(event);
  });
}
