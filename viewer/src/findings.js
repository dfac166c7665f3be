// The pane of findings, which src/output/html/findings.c wrote.

import { all, byId } from './dom.js';
import { streamsOf } from './streams.js';

/** @import { Store } from './state.js' */

/** Leads a link of a chain to its container at the finding's time: to its waits, unless it is to blame. @param {Store} store @param {HTMLElement} link @param {number} index */
function aim({ recording }, link, index) {
  const row = Number(link.getAttribute('href')?.replace('#row', ''));
  const address = new URLSearchParams({ finding: String(index + 1) });
  const { scope, row: culprit } = recording.findings[index];
  if (row !== scope) address.set('container', recording.rows[row].name);
  if (row !== scope && row !== culprit) {
    address.set('function', '');
    if (streamsOf(recording).includes('wait')) address.set('stream', 'wait');
  }
  link.setAttribute('href', `#${address}`);
  return { link, container: recording.rows[row].name };
}

/** Warnings fold to their count, rather than push a finding out of sight. */
function makeRoom() {
  const pane = byId('incidents');
  if (pane.scrollHeight > pane.clientHeight) document.getElementById('warnings')?.removeAttribute('open');
}

export class Findings {
  /** @param {Store} store */
  constructor(store) {
    this.store = store;
    this.shown = '';
    makeRoom();
    this.cards = all(byId('findings'), '.finding').map((card) => {
      const number = card.getAttribute('value') ?? '';
      const index = Number(number) - 1;
      card.onclick = ({ target }) => {
        // Dragging over its text to copy that ends in a click too.
        const isMeant = target instanceof HTMLButtonElement || getSelection()?.isCollapsed;
        const control = /** @type {Element} */ (target).closest('a, summary, button');
        if (isMeant && !control?.matches('a, summary')) store.showFinding(index);
        // In one column, what was asked for is out of sight.
        const isBelow = byId('timeline').offsetTop > byId('findings').offsetTop;
        if (isBelow && control?.matches('a, button')) byId('timeline').scrollIntoView();
      };
      return { card, number, links: all(card, '.chain a').map((link) => aim(store, link, index)) };
    });
  }

  draw() {
    const { finding, container } = this.store.state;
    for (const { card, number, links } of this.cards) {
      card.ariaCurrent = String(number === finding);
      for (const each of links) each.link.ariaCurrent = String(number === finding && each.container === container);
      if (number !== finding || number === this.shown) continue;
      card.querySelector('details')?.setAttribute('open', '');
      makeRoom();
      // Only the pane scrolls: on a phone the reader may be far below it.
      const pane = byId('incidents');
      const [inner, outer] = [card, pane].map((element) => element.getBoundingClientRect());
      pane.scrollTop += Math.min(Math.max(inner.bottom - outer.bottom, 0), inner.top - outer.top - 36);
    }
    this.shown = finding;
  }
}
