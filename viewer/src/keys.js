// The keyboard. The help in page.html lists the same keys.

import { byId } from './dom.js';
import { nudge, zoomBy, zoomIn } from './timeline/drag.js';
import { MODES, streamsOf } from './streams.js';

/** @import { Store } from './state.js' */

/** @param {string[]} choices @param {string} current */
function after(choices, current) {
  return choices[(choices.indexOf(current) + 1) % choices.length];
}

/** Undoes the narrowest choice. @param {Store} store */
function widen(store) {
  const { search, zoom, container } = store.state;
  if (search) store.set({ search: '' });
  else if (zoom.length) store.set({ zoom: [] });
  else if (container) store.choose('');
  else store.set({ time: null, finding: '' });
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
    s: () => store.set({ stream: after(streamsOf(store.recording), store.state.stream), zoom: [], sort: '' }),
    f: () => store.set({ flame: after(MODES, store.state.flame), zoom: [] }),
    g: () => byId('flame').focus(),
    t: () => byId('theme').click(),
    '/': () => byId('search').focus(),
    '?': () => byId('help-button').click(),
    Escape: () => widen(store),
  };
}

/** @param {Store} store */
export function addKeys(store) {
  const actions = bindings(store);
  addEventListener('keydown', (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector('dialog[open]')) return;
    if (event.target === byId('search')) {
      if (event.key === 'Escape') store.set({ search: '' });
      if (event.key === 'Escape' || event.key === 'Enter') byId('search').blur();
      return;
    }
    if (event.key === 'Escape') byId('flame').blur();
    const action = /^[1-9]$/.test(event.key) ? () => store.showFinding(Number(event.key) - 1) : actions[event.key];
    if (!action) return;
    event.preventDefault();
    action(event);
  });
}
