// The lower half of the page: what lies in the chosen time.

import { WaitCard } from './table/card.js';
import { compare } from './graph/compare.js';
import { period } from './clock.js';
import { addChoices, byId, setCommand, setText } from './dom.js';
import { Flame } from './graph/flame.js';
import { counted } from './format.js';
import { commandFor, gapsIn, select } from './selection.js';
import { functionSheet } from './table/functions.js';
import { SHEETS } from './table/sheets.js';
import { absenceOf, STREAMS, streamsOf } from './streams.js';
import { TableView } from './table/table.js';

/** @import { Selection } from './selection.js' */
/** @import { Sheet } from './table/sheets.js' */
/** @import { Store } from './state.js' */

/** The page counts as left alone after so many milliseconds without a redraw. */
const PAUSE = 300;

export class Details {
  /** @param {Store} store */
  constructor(store) {
    this.store = store;
    this.flame = new Flame(store);
    this.table = new TableView(store);
    this.card = new WaitCard(store);
    this.unprepared = streamsOf(store.recording).filter((stream) => stream !== store.state.stream);
    this.timer = 0;
    this.search = /** @type {HTMLInputElement} */ (byId('search'));
    this.usual = /** @type {HTMLInputElement} */ (byId('usual'));
    this.markStream = addChoices('streams',
      streamsOf(store.recording).map((name) => [name, STREAMS[name].label]),
      (stream) => store.showStream(stream));
    this.search.oninput = () => store.set({ search: this.search.value, wait: '' });
    this.usual.onchange = () => store.set({ usual: this.usual.checked ? 'yes' : '' });
    byId('all-time').onclick = () => store.set({ time: null, finding: '' });
    byId('everyone').onclick = () => store.choose('');
  }

  drawControls() {
    const { recording, state } = this.store;
    const isAbsent = Boolean(absenceOf(recording, state.stream));
    this.markStream(state.stream);
    setText('when', state.time ? period(recording, state.time) : 'The whole recording');
    setText('who', state.container + (state.tid && `, thread ${state.tid}`));
    setCommand('command', commandFor(recording, state));
    if (this.search.value !== state.search) this.search.value = state.search;
    this.usual.checked = Boolean(state.usual);
    byId('all-time').hidden = !state.time;
    byId('who-chip').hidden = !state.container;
    byId('usual-switch').hidden = state.stream !== 'wait' || isAbsent;
    byId('flame-pane').hidden = !STREAMS[state.stream].cost || isAbsent;
    byId('table-pane').hidden = isAbsent;
    byId('mappings-pane').hidden = state.stream !== 'pages';
  }

  /** @param {Selection} selection */
  drawLoss(selection) {
    const { recording, state } = this.store;
    const gaps = gapsIn(recording, state, selection);
    const reasons = new Set(gaps.map((gap) => recording.texts[recording.table.gap.at.reason[gap]]));
    const total = gaps.reduce((sum, gap) => sum + (recording.table.gap.at.gaps?.[gap] ?? 1), 0);
    byId('loss').hidden = !gaps.length;
    setText('loss', `Some of this was not recorded: ${counted(total || gaps.length, 'gap')} (${[...reasons].join('; ')}).`);
  }

  /** An opened wait takes the table's place, and the focus with it. @param {Sheet} sheet @param {Selection} selection */
  drawTable(sheet, selection) {
    const { card, table } = this;
    const wait = card.find(selection);
    const swaps = card.element.hidden !== wait < 0;
    const takesFocus = swaps && byId('table-pane').contains(document.activeElement);
    card.element.hidden = wait < 0;
    table.scroller.hidden = wait >= 0;
    if (wait < 0) table.draw(sheet);
    else card.draw(selection, wait);
    if (takesFocus) (wait < 0 ? table : card).takeFocus();
  }

  /** A tab's first sums take several frames on a large page. So they are made ahead, one tab in each pause. */
  prepareSoon() {
    clearTimeout(this.timer);
    if (!this.unprepared.length) return;
    this.timer = window.setTimeout(() => {
      const { recording } = this.store;
      const state = { ...this.store.state, stream: this.unprepared.shift() ?? '' };
      const selection = select(recording, state);
      SHEETS[state.stream]?.(recording, selection);
      if (STREAMS[state.stream].cost) compare(recording, state, selection);
      this.prepareSoon();
    }, PAUSE);
  }

  /** @param {Selection} selection */
  draw(selection) {
    const { recording, state } = this.store;
    /** @type {ReturnType<typeof compare> | undefined} */
    let comparison;
    const compared = () => (comparison ??= compare(recording, state, selection));
    const sheet = SHEETS[state.stream]?.(recording, selection) ?? functionSheet(recording, state, compared());
    this.drawControls();
    this.drawLoss(selection);
    setText('summary', absenceOf(recording, state.stream) || sheet.summary);
    if (STREAMS[state.stream].cost) this.flame.draw(compared(), sheet);
    this.drawTable(sheet, selection);
    this.prepareSoon();
  }
}
