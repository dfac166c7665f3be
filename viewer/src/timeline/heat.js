// The heat map. Each column is a round length of time, mostly a second, that runs from top to bottom.
// Whatever happens at the same point of each makes a level stripe, and any other rhythm a slanted one.

import { Bins, reachOf, spreader } from './bins.js';
import { period, timeOfDay } from '../clock.js';
import { lengthOf } from '../data.js';
import { addTip, byId, colour, make, setText, surfaceOf } from '../dom.js';
import { count, duration, SECOND, size } from '../format.js';
import { addDragging } from './gestures.js';
import { stepAt, summedIn } from '../resolution.js';
import { forEachEvent } from '../selection.js';
import { STREAMS } from '../streams.js';

/** @import { Range, Recording } from '../data.js' */
/** @import { Selection } from '../selection.js' */
/** @import { Store } from '../state.js' */

const ROWS = 20;
/** The lengths of a column, each with the most columns that it is used for. Programs' timers favour the second. */
const SPANS = [[1e5, 80], [1e6, 80], [1e7, 80], [1e8, 50], [SECOND, 400], [10 * SECOND, 80], [60 * SECOND, 80],
  [600 * SECOND, 80], [3600 * SECOND, 400], [86400 * SECOND, Infinity]];

/**
 * The words for a cell's amount. Levels have no heat, so their tabs get the CPU's.
 * @type {Record<string, (amount: number, cell: number, recording: Recording) => string>}
 */
const FIGURES = {
  cpu: (amount, cell, { frequency }) => (frequency ? `${(amount / cell).toFixed(2)} CPUs busy` : `${count(amount)} samples`),
  wait: (amount) => `${duration(amount)} of waiting`,
  mark: (amount) => `${duration(amount)} in spans`,
  fault: (amount) => `About ${count(amount)} page faults`,
  event: (amount) => `About ${count(amount)} events`,
  disk: (amount) => `${size(amount)} read and written`,
  network: (amount) => `About ${count(amount)} errors`,
  process: (amount) => `${count(amount)} execs and exits`,
};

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
    this.stream = 'cpu';
    this.span = SECOND;
    this.bins = new Bins(store.view, ROWS);
    this.cells = make('canvas', {});
    addDragging(store, this.canvas, (x, y) => this.cellAt(x, y));
    addTip(this.canvas, (x, y) => this.describe(this.cellAt(x / this.canvas.clientWidth, y / this.canvas.clientHeight)));
  }

  /** @param {number} x @param {number} y */
  cellAt(x, y) {
    const { store: { view }, bins, span } = this;
    const column = Math.floor((view.since + Math.min(x, 0.9999) * lengthOf(view) - bins.since) / span);
    const since = bins.since + column * span + Math.min(Math.floor(y * ROWS), ROWS - 1) * bins.step;
    return { since, until: since + bins.step };
  }

  /** @param {Range} cell */
  describe(cell) {
    const { store: { recording }, stream } = this;
    const { range, table } = recording;
    const middle = (cell.since + cell.until) / 2;
    const amount = this.bins.at(middle);
    const { time, duration: lasted, lost } = table.gap.at;
    const isLost = time.some((since, i) => since < cell.until && since + lasted[i] > cell.since && (!lost[i] || recording.texts[lost[i]] === stream));
    const isMissing = (stream === 'cpu' && !table.cpu.length) || recording.absent[stream]
      || cell.until <= range.since || cell.since >= range.until || (isLost && !amount);
    const step = stepAt(recording, middle);
    return [period(recording, cell), isMissing ? 'Not recorded' : FIGURES[stream](amount, lengthOf(cell), recording),
      ...isLost && !isMissing ? ['Some of it was not recorded'] : [],
      ...step && lengthOf(step) > lengthOf(cell) ? [`Its share of a sum over ${duration(lengthOf(step))}`] : []];
  }

  /** @param {Selection} selection */
  measure(selection) {
    const { recording, view } = this.store;
    const [span] = SPANS.find(([length, most]) => lengthOf(view) <= length * most) ?? SPANS[0];
    const since = view.since - (timeOfDay(recording, view.since) % span);
    const columns = Math.ceil((view.until - since) / span);
    const range = { since, until: since + columns * span };
    const [bins, spread] = [new Bins(range, columns * ROWS), spreader(recording, this.stream)];
    forEachEvent({ ...selection, table: recording.table[this.stream], range: reachOf(recording, range) }, (i) => spread(bins, i));
    Object.assign(this, { span, bins, cells: shade(bins) });
  }

  paint() {
    const { pen, width, height } = surfaceOf(this.canvas);
    const { store: { view, state: { time } }, span, bins: { since: start } } = this;
    const scale = width / lengthOf(view);
    const seam = Number(span * scale > 8);
    /** @param {number} column */
    const edge = (column) => Math.round((start + column * span - view.since) * scale);
    const columns = this.cells.width;
    pen.imageSmoothingEnabled = false;
    pen.drawImage(this.cells, edge(0), 0, edge(columns) - edge(0), height);
    pen.globalCompositeOperation = 'source-in';
    pen.fillStyle = colour(STREAMS[this.stream].colour);
    pen.fillRect(0, 0, width, height);
    pen.globalCompositeOperation = 'source-over';
    for (let column = 1; seam && column < columns; column++) pen.clearRect(edge(column) - 1, 0, 1, height);
    if (!time || time.until <= start || time.since >= start + columns * span) return;
    pen.strokeStyle = colour('accent');
    const ends = [Math.max(time.since - start, 0), Math.min(time.until - start, columns * span) - 1];
    const [first, last] = ends.map((end) => Math.floor(end / span));
    const [top, bottom] = ends.map((end) => ((end % span) / span) * (height - 1) + 0.5);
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
    const { recording, view } = this.store;
    const key = [selection.key, view.since, view.until].join();
    this.stream = selection.stream in FIGURES ? selection.stream : 'cpu';
    if (key !== this.key) this.measure(selection);
    this.key = key;
    const isFlat = summedIn(recording, view).length && recording.resolution.step >= this.span;
    setText('heat-title', `${STREAMS[this.stream].label} heat map`);
    setText('heat-hint', `A column is ${duration(this.span)}.\n${isFlat ? 'Sums show no rhythm.' : 'Stripes show a rhythm.'}`);
    this.paint();
  }
}
