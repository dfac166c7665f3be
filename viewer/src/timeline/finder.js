// The corner above the rows' names: how many containers there are, and among many a field that finds one.

import { neededDate } from '../clock.js';
import { HOST } from '../data.js';
import { byId, setText } from '../dom.js';
import { counted } from '../format.js';
import { matcher } from '../search.js';

/** @import { Group } from './group.js' */
/** @import { Store } from '../state.js' */

/** So many can be told at a glance. */
const FEW_ROWS = 8;

export class Finder {
  /** @param {Store} store @param {Group[]} groups */
  constructor(store, groups) {
    this.store = store;
    this.groups = groups;
    this.field = /** @type {HTMLInputElement} */ (byId('find-row'));
    const containers = groups.filter(({ name }) => name !== HOST).length;
    this.count = containers ? counted(containers, 'container') : '';
    this.field.hidden = groups.length <= FEW_ROWS;
    this.field.placeholder = `Find in ${this.count}`;
    this.field.oninput = () => store.set({ rows: this.field.value });
    this.field.onkeydown = (event) => this.press(event);
  }

  /** Enter chooses the row of that very name, or else the first that is left. @param {KeyboardEvent} event */
  press(event) {
    if (event.key !== 'Enter' && event.key !== 'Escape') return;
    const text = this.field.value.trim();
    const matches = matcher(text);
    const found = this.groups.find(({ name }) => name === text) ?? this.groups.find(({ name }) => matches(name));
    if (event.key === 'Escape') this.store.set({ rows: '' });
    else if (text && found) this.store.choose(found.name);
    event.preventDefault();
    this.field.blur();
  }

  /** The axis has a date only at midnight, so a record of several days says here which this is. */
  draw() {
    const { recording, state, view } = this.store;
    const matches = matcher(this.field.hidden ? '' : state.rows);
    for (const { name, element } of this.groups) element.hidden = !matches(name);
    if (this.field.value !== state.rows) this.field.value = state.rows;
    setText('row-count', [neededDate(recording, view.since), this.field.hidden && this.count].filter(Boolean).join('\n'));
    byId('no-row').hidden = this.groups.some(({ element }) => !element.hidden);
    setText('no-row', `No container’s name has “${state.rows.trim()}”.`);
  }
}
