// The two lines above the flame graph: what it shows, what its colours mean, and what a search found.

import { addChoices, byId, setLegend, setText } from '../dom.js';
import { count, counted, percent } from '../format.js';
import { STREAMS } from '../streams.js';

/** @import { State, Store } from '../state.js' */

/** @param {State} state @param {boolean} hasBaseline */
function hintFor({ flame, stream, time }, hasBaseline) {
  const { cost } = STREAMS[stream];
  if (flame === 'normal') return `Functions under their callers. Wider is ${cost}.`;
  if (flame === 'inverted') return `Functions above their callers. Wider is ${cost}.`;
  if (stream === 'memory') {
    if (hasBaseline) return 'The end of the chosen time against its start.';
    return time ? 'Choose a longer time to see what grew.' : 'Drag over the timeline to see what grew in that time.';
  }
  return hasBaseline ? 'Against the rest of the recording.' : 'Drag over the timeline to compare that time with the rest.';
}

export class Controls {
  /** @param {Store} store @param {(step: number) => void} goToMatch */
  constructor(store, goToMatch) {
    this.store = store;
    this.markMode = addChoices('modes',
      [['normal', 'Flame graph'], ['inverted', 'Inverted'], ['baseline', 'Baseline']],
      (flame) => store.set({ flame, zoom: [] }));
    this.group = /** @type {HTMLSelectElement} */ (byId('group'));
    this.group.onchange = () => store.set({ group: this.group.value, zoom: [] });
    byId('unzoom').onclick = () => store.set({ zoom: [] });
    byId('previous-match').onclick = () => goToMatch(-1);
    byId('next-match').onclick = () => goToMatch(1);
    byId('search').addEventListener('keydown', (event) => event.key === 'Enter' && goToMatch(event.shiftKey ? -1 : 1));
  }

  /** @param {boolean} hasBaseline @param {boolean} isZoomed @param {[string, string][]} legend */
  draw(hasBaseline, isZoomed, legend) {
    const { state } = this.store;
    this.markMode(state.flame);
    this.group.value = state.group;
    byId('unzoom').hidden = !isZoomed;
    setText('flame-hint', (byId('flame-hint').title = hintFor(state, hasBaseline)));
    setLegend('flame-legend', state.flame === 'baseline' && !hasBaseline ? [] : legend);
  }

  /** @param {{length: number, index: number, share: number} | null} found Null without a search. The index is -1 before the first step. */
  drawMatches(found) {
    byId('matches').hidden = !found;
    if (!found) return;
    const { length, index, share } = found;
    const number = index < 0 ? counted(length, 'match', 'matches') : `${count(index + 1)} of ${count(length)}`;
    setText('match-count', length ? `${number}, ${percent(share)} in all` : 'No match');
    byId('previous-match').hidden = byId('next-match').hidden = !length;
  }
}
