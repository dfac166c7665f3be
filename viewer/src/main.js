// Starts the page, and redraws it at most once a frame.

import { load } from './data.js';
import { Details } from './details.js';
import { addDividers } from './dividers.js';
import { addCopying, addTipHiding, byId } from './dom.js';
import { Findings } from './findings.js';
import { HeatMap } from './timeline/heat.js';
import { addKeys } from './keys.js';
import { Notice } from './notice.js';
import { addRestartedRows } from './timeline/rows.js';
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
    this.findings = new Findings(store);
    this.notice = new Notice(store);
    addCopying('copy', 'command');
    byId('help-button').onclick = () => /** @type {HTMLDialogElement} */ (byId('help')).showModal();
    addKeys(store);
    addTipHiding();
    addEventListener('resize', () => this.drawSoon());
    addDividers(() => this.drawSoon());
    addTheme(() => this.drawSoon());
    // No frame comes before the paper.
    addEventListener('beforeprint', () => this.draw());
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
    this.findings.draw();
    this.notice.draw(selection);
    // The table comes last: measuring a canvas after it would lay it out twice.
    this.timeline.draw([theme, byId('timeline').clientWidth, devicePixelRatio].join());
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
  addRestartedRows(recording);
  new Page(recording).draw();
}).catch(showFailure);
