// Starts the page, and redraws it at most once a frame.

import { load } from './data.js';
import { Details } from './details.js';
import { addTipHiding, all, byId } from './dom.js';
import { HeatMap } from './timeline/heat.js';
import { addKeys } from './keys.js';
import { select } from './selection.js';
import { Store } from './state.js';
import { addTheme } from './theme.js';
import { Timeline } from './timeline/timeline.js';

/** @import { Recording } from './data.js' */

class Page {
  /** @param {Recording} recording */
  constructor(recording) {
    const store = (this.store = new Store(recording, () => this.drawSoon()));
    this.isDue = false;
    this.timeline = new Timeline(store);
    this.heatMap = new HeatMap(store);
    this.details = new Details(store);
    this.findings = all(document, '.finding');
    this.findings.forEach((finding, index) => {
      // Dragging over its text to copy that ends in a click too.
      finding.onclick = ({ target }) => (
        (target instanceof HTMLButtonElement || getSelection()?.isCollapsed) && store.showFinding(index));
    });
    byId('help-button').onclick = () => /** @type {HTMLDialogElement} */ (byId('help')).showModal();
    addKeys(store);
    addTipHiding();
    addEventListener('resize', () => this.drawSoon());
    addTheme(() => this.drawSoon());
  }

  drawSoon() {
    if (!this.isDue) requestAnimationFrame(() => this.isDue && this.draw());
    this.isDue = true;
  }

  draw() {
    const { recording, state } = this.store;
    const selection = select(recording, state);
    const { theme } = document.documentElement.dataset;
    this.isDue = false;
    this.findings.forEach((finding, index) => {
      finding.ariaCurrent = String(state.finding === String(index + 1));
    });
    // The table comes last: measuring a canvas after it would lay it out twice.
    this.timeline.draw([theme, innerWidth, devicePixelRatio].join());
    this.heatMap.draw(selection);
    this.details.draw(selection);
  }
}

/** @param {unknown} error */
function showFailure(error) {
  document.body.classList.remove('live');
  byId('failure').hidden = false;
  byId('failure').textContent = `This page cannot be explored (${error}). Its text still holds.`;
}

load(byId('description').textContent ?? '', byId('columns').getAttribute('value') ?? '').then((recording) => {
  byId('columns').remove();
  document.body.classList.add('live');
  new Page(recording).draw();
}).catch(showFailure);
