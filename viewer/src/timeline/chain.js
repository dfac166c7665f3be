// A finding's chain: its rows at the top, from the one that suffered to the cause, with arrows between.

import { partOf } from './axis.js';
import { byId } from '../dom.js';

/** @import { Group } from './group.js' */
/** @import { Store } from '../state.js' */

export class Chain {
  /** @param {Store} store @param {Group[]} groups In their own order. */
  constructor(store, groups) {
    this.store = store;
    this.groups = groups;
    this.index = -1;
  }

  /** @param {number} row */
  groupOf(row) {
    return this.groups.find(({ plan }) => plan.members.includes(row));
  }

  /** A link that has no row on this page gets no arrow, so that none skips over it. */
  arrange() {
    const finding = this.store.recording.findings[this.index];
    const rows = finding?.chain.length ? finding.chain : [finding?.row ?? -1];
    const links = rows.map((row) => this.groupOf(row)).filter((group, i, all) => !group || all.lastIndexOf(group) === i);
    for (const { element, part } of this.groups) {
      element.classList.remove('linked', 'leads');
      part.textContent = '';
    }
    links.forEach((group, i) => {
      if (!group || links.length < 2) return;
      const next = links[i + 1];
      group.element.classList.add('linked', ...next ? ['leads'] : []);
      group.part.textContent = i === links.length - 1 ? 'the cause' : `held up by ${next?.name ?? 'another'}`;
    });
    const first = links.filter((group) => group !== undefined);
    byId('lanes').replaceChildren(...[...new Set([...first, ...this.groups])].map(({ element }) => element), byId('overlay'));
    byId('scroller').scrollTop = 0;
  }

  /** The rows stay when the reader goes on from a finding, or they would jump under the pointer. */
  draw() {
    const { state, view, recording: { findings } } = this.store;
    const index = state.finding ? Number(state.finding) - 1 : Math.max(this.index, 0);
    const isNew = index !== this.index;
    this.index = index;
    if (isNew) this.arrange();
    const range = findings[index]?.range;
    const [from, to] = range ? [range.since, range.until].map((time) => Math.min(Math.max(partOf(view, time), 0), 1)) : [0, 0];
    byId('lanes').style.setProperty('--chain', String((from + to) / 2));
    byId('lanes').classList.toggle('chain-in-view', from < to);
  }
}
