// The heat map. Each column is a second that runs from top to bottom, so whatever happens at the
// same point of every second makes a level stripe, and any other rhythm a slanted one.

import { Bins } from './bins.js';
import { lengthOf } from '../data.js';
import { addTip, byId, colour, make, setText, surfaceOf } from '../dom.js';
import { addDragging } from './drag.js';
import { period, SECOND } from '../format.js';
import { forEachEvent } from '../selection.js';
import { STREAMS } from '../streams.js';

/** @import { Selection } from '../selection.js' */
/** @import { Store } from '../state.js' */

const ROWS = 20;
const MAX_COLUMNS = 400;

/** A pixel for each cell. A steady load stays pale, so that what rises above it shows. @param {Bins} bins */
function shade({ peak, values }) {
  const floor = values.toSorted()[values.length >> 2];
  const spread = Math.max(peak - floor, peak / 4);
  const image = new ImageData(values.length / ROWS, ROWS);
  values.forEach((value, cell) => {
    const heat = value && 0.15 + (0.85 * Math.max(value - floor, 0)) / spread;
    const pixel = (cell % ROWS) * image.width + Math.floor(cell / ROWS);
    image.data[4 * pixel + 3] = 255 * (0.04 + 0.96 * heat ** 1.3);
  });
  const canvas = make('canvas', { width: image.width, height: ROWS });
  canvas.getContext('2d')?.putImageData(image, 0, 0);
  return canvas;
}

export class HeatMap {
  /** @param {Store} store */
  constructor(store) {
    this.store = store;
    this.canvas = byId('heat');
    this.key = '';
    this.secondsInColumn = 1;
    this.cells = make('canvas', {});
    addDragging(store, this.canvas, (x, y) => this.cellAt(x, y));
    addTip(this.canvas, (x, y) => [
      period(store.recording, this.cellAt(x / this.canvas.clientWidth, y / this.canvas.clientHeight))]);
  }

  get start() {
    return Math.floor(this.store.view.since / SECOND) * SECOND;
  }

  /** @param {number} x @param {number} y */
  cellAt(x, y) {
    const { view } = this.store;
    const second = Math.floor((view.since + Math.min(x, 0.9999) * lengthOf(view)) / SECOND);
    const since = second * SECOND + (Math.min(Math.floor(y * ROWS), ROWS - 1) * SECOND) / ROWS;
    return { since, until: since + SECOND / ROWS };
  }

  /** Where seconds are too many to draw, those that share a column are laid over each other. @param {Selection} selection */
  measure(selection) {
    const { recording, view, state } = this.store;
    const seconds = Math.ceil((view.until - this.start) / SECOND);
    const range = { since: this.start, until: this.start + seconds * SECOND };
    const { time, duration, weight } = selection.table.at;
    const fold = (this.secondsInColumn = Math.ceil(seconds / MAX_COLUMNS));
    const columns = Math.ceil(seconds / fold);
    const bins = new Bins({ since: 0, until: columns * SECOND }, columns * ROWS);
    forEachEvent({ ...selection, range }, (i, amount) => {
      const offset = Math.max(time[i] - range.since, 0);
      const at = Math.floor(offset / SECOND / fold) * SECOND + (offset % SECOND);
      if (state.stream === 'cpu') bins.addSample(recording, at, amount);
      else if (duration?.[i] && weight?.[i]) bins.addAt(at, amount / bins.step);
      else if (duration?.[i]) bins.cover(at, amount > SECOND ? amount / fold : amount);
      else bins.addAt(at, amount || 1);
    });
    this.cells = shade(bins);
  }

  paint() {
    const { pen, width, height } = surfaceOf(this.canvas);
    const { view, state: { time, stream } } = this.store;
    const span = this.secondsInColumn * SECOND;
    const scale = width / lengthOf(view);
    const seam = Number(span * scale > 8);
    /** @param {number} column */
    const edge = (column) => Math.round((this.start + column * span - view.since) * scale);
    const columns = this.cells.width;
    pen.imageSmoothingEnabled = false;
    pen.drawImage(this.cells, edge(0), 0, edge(columns) - edge(0), height);
    pen.globalCompositeOperation = 'source-in';
    pen.fillStyle = colour(STREAMS[stream].colour);
    pen.fillRect(0, 0, width, height);
    pen.globalCompositeOperation = 'source-over';
    for (let column = 1; seam && column < columns; column++) pen.clearRect(edge(column) - 1, 0, 1, height);
    if (!time) return;
    pen.strokeStyle = colour('accent');
    const [first, last] = [time.since, time.until - 1].map((end) => Math.floor((end - this.start) / span));
    const [top, bottom] = [time.since, time.until - 1].map((end) => ((end % SECOND) / SECOND) * (height - 1) + 0.5);
    const [left, right, floor] = [edge(first) + 0.5, edge(last + 1) - 0.5 - seam, height - 0.5];
    const corners = first === last ? [[left, top], [right, top], [right, bottom], [left, bottom]]
      : [[left, top], [edge(first + 1), top], [edge(first + 1), 0.5], [right, 0.5], [right, bottom],
        [edge(last), bottom], [edge(last), floor], [left, floor]];
    for (const [x, y] of corners) pen.lineTo(x, y);
    pen.closePath();
    pen.stroke();
  }

  /** @param {Selection} selection */
  draw(selection) {
    const { view, state } = this.store;
    const key = [selection.key, view.since, view.until].join();
    if (key !== this.key) this.measure(selection);
    this.key = key;
    setText('heat-title', `${STREAMS[STREAMS[state.stream].table].label} heat map`);
    const column = this.secondsInColumn > 1 ? `${this.secondsInColumn} seconds, overlaid` : 'one second';
    setText('heat-hint', `A column is ${column}. Stripes show a rhythm.`);
    this.paint();
  }
}
