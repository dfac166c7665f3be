// The flame graph: drawing it, and moving about in it.

import { fromCallers, fromLeaves, layOut } from './branches.js';
import { NODE } from '../data.js';
import { addChoices, addTip, byId, colour, setLegend, setText, surfaceOf } from '../dom.js';
import { count, counted, duration, percent } from '../format.js';
import { changeInWords } from './significance.js';
import { STREAMS } from '../streams.js';

/** @import { Box } from './branches.js' */
/** @import { Comparison } from './significance.js' */
/** @import { Store } from '../state.js' */

const ROW = 21;
const MAX_ROWS = 150;

/** @param {CanvasRenderingContext2D} pen @param {string} text @param {number} room */
function shorten(pen, text, room) {
  const width = pen.measureText(text).width;
  if (width <= room) return text;
  const kept = Math.floor((text.length * room) / width) - 2;
  return kept > 1 ? `${text.slice(0, kept)}…` : '';
}

/** Most boxes are slivers, and round corners cost far more to draw. @param {CanvasRenderingContext2D} pen @param {number} x @param {number} y @param {number} width */
function fillBox(pen, x, y, width) {
  if (width < 12) return pen.fillRect(x, y, width, ROW - 1);
  pen.beginPath();
  pen.roundRect(x, y, width, ROW - 1, 3);
  pen.fill();
}

/** @param {Box | null} box @returns {string[]} */
function pathTo(box) {
  return box ? [...pathTo(box.above), box.name] : [];
}

export class Flame {
  /** @param {Store} store */
  constructor(store) {
    this.store = store;
    this.canvas = byId('flame');
    /** @type {Box[]} */
    this.boxes = [];
    this.zoomDepth = 0;
    /** @type {Comparison | null} */
    this.comparison = null;
    /** @type {Box | undefined} Where the keyboard is. */
    this.cursor = undefined;
    this.revealed = '';
    this.markMode = addChoices('modes',
      [['normal', 'Flame graph'], ['inverted', 'Inverted'], ['baseline', 'Against the baseline']],
      (flame) => store.set({ flame, zoom: [] }));
    addTip(this.canvas, (x, y) => this.describe(this.boxAt(x, y)));
    this.canvas.onclick = (event) => this.zoomTo(this.boxAt(event.offsetX, event.offsetY));
    this.canvas.onkeydown = (event) => this.press(event);
    this.canvas.onfocus = this.canvas.onblur = () => this.paint();
    byId('unzoom').onclick = () => store.set({ zoom: [] });
  }

  /** @param {number} x @param {number} y */
  boxAt(x, y) {
    const depth = Math.floor(y / ROW);
    return this.boxes.find((box) => box.depth === depth && x >= box.x && x < box.x + box.width);
  }

  /** Choosing the zoomed box again goes one step back. @param {Box | undefined} box */
  zoomTo(box) {
    if (box) this.store.set({ zoom: pathTo(box.depth + 1 === this.zoomDepth ? box.above : box) });
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const from = this.cursor;
    if (!from || event.altKey || !/^(Arrow|Enter)/.test(event.key)) return;
    event.preventDefault();
    event.stopPropagation();
    if (event.key === 'Enter') return this.zoomTo(from);
    const row = this.boxes.filter((box) => box.depth === from.depth);
    this.cursor = {
      ArrowUp: from.above,
      ArrowDown: this.boxes.find((box) => box.above === from),
      ArrowLeft: row[row.indexOf(from) - 1],
      ArrowRight: row[row.indexOf(from) + 1],
    }[event.key] ?? from;
    setText('spoken', this.describe(this.cursor).join('. '));
    this.reveal(this.cursor);
    this.paint();
  }

  /** @param {Box} box */
  changeOf({ branch }) {
    const isComparable = this.store.state.flame !== 'inverted';
    return this.comparison && isComparable ? this.comparison.change('nodes', branch.node) : 1;
  }

  /** @param {Box | undefined} box */
  describe(box) {
    if (!box || !this.comparison) return [];
    const { recording: { table, texts }, state } = this.store;
    const { node, weight, events } = box.branch;
    const amount = {
      wait: `${duration(weight)} in ${counted(events, 'wait')}`,
      fault: `about ${count(weight)} faults`,
    }[state.stream] ?? counted(events, 'sample');
    const binary = texts[table.functions.at.binary[table.nodes.at.text[node]]];
    const place = table.nodes.at.kind[node] === NODE.container ? 'A container' : binary && `In ${binary}`;
    const words = changeInWords(this.changeOf(box));
    return [
      box.name,
      `${percent(weight / this.comparison.now.nodes.total.weight[0])} of the selection: ${amount}`,
      words && `Against the rest of the recording: ${words}`,
      place,
    ].filter(Boolean);
  }

  /** The colours of a box and of its name. @param {Box} box @param {string} search */
  coloursOf(box, search) {
    const { recording, state } = this.store;
    const kind = recording.table.nodes.at.kind[box.branch.node];
    const hue = STREAMS[state.stream].colour;
    if (search) {
      return box.name.toLowerCase().includes(search)
        ? [colour('mark', 60), colour('text')] : [colour('kernel', 60), colour('quiet')];
    }
    if (kind === NODE.container) return [colour('container'), '#fff'];
    if (state.flame === 'baseline') {
      const factor = this.changeOf(box);
      const strength = Math.abs(Math.log2(factor)) > 2 ? 58 : 30;
      const fill = factor === 1 ? colour('kernel') : colour(factor > 1 ? 'runnable' : 'cpu', strength);
      return [fill, colour('text')];
    }
    if (kind === NODE.kernel) return [colour('kernel'), colour('text')];
    return [colour(hue, kind === NODE.system ? 20 : 48), colour('text')];
  }

  paint() {
    const { pen } = surfaceOf(this.canvas);
    const { state } = this.store;
    const search = state.search.toLowerCase();
    const cursor = this.canvas.matches(':focus-visible') ? this.cursor : undefined;
    pen.lineWidth = 2;
    for (const box of this.boxes) {
      const [fill, ink] = this.coloursOf(box, search);
      const [y, width] = [box.depth * ROW, Math.max(box.width - 1, 0.75)];
      pen.globalAlpha = box.depth + 1 < this.zoomDepth ? 0.55 : 1;
      pen.fillStyle = fill;
      fillBox(pen, box.x, y, width);
      if (box === cursor || box.name === state.function) {
        pen.strokeStyle = colour(box === cursor ? 'accent' : 'text');
        pen.beginPath();
        pen.roundRect(box.x + 1, y + 1, Math.max(width - 2, 0), ROW - 3, 2);
        pen.stroke();
      }
      pen.fillStyle = ink;
      if (width > 28) pen.fillText(shorten(pen, box.name, width - 10), box.x + 6, y + ROW / 2);
    }
  }

  /** @param {Box} box */
  reveal(box) {
    const scroller = byId('flame-scroller');
    const lowest = (box.depth + 4) * ROW - scroller.clientHeight;
    scroller.scrollTop = Math.min(Math.max(scroller.scrollTop, lowest), box.depth * ROW);
  }

  /** @param {Comparison} comparison */
  explain({ hasBaseline }) {
    const { flame, stream } = this.store.state;
    const { cost, colour: hue } = STREAMS[stream];
    const baseline = hasBaseline
      ? 'The chosen time against the rest of the recording, second for second.'
      : 'Drag over the timeline to compare that time with the rest.';
    setText('flame-hint', {
      normal: `Each box is a function, under its caller. Wider is ${cost}. Click to zoom.`,
      inverted: `Each box is a function, above its callers. Wider is ${cost}.`,
    }[flame] ?? baseline);
    setLegend('flame-legend', flame === 'baseline'
      ? [[colour('runnable', 58), 'more'], [colour('kernel'), 'no clear change'], [colour('cpu', 58), 'less']]
      : [[colour(hue, 48), 'application'], [colour(hue, 20), 'system library'], [colour('kernel'), 'kernel']]);
  }

  /** @param {Comparison} comparison */
  draw(comparison) {
    const { recording, state } = this.store;
    const root = (state.flame === 'inverted' ? fromLeaves : fromCallers)(recording, comparison.now.nodes);
    const path = pathTo(this.cursor ?? null);
    this.comparison = comparison;
    Object.assign(this, layOut(recording, root, state.zoom, this.canvas.clientWidth, MAX_ROWS));
    this.cursor = this.boxes.find((box) => box.depth + 1 === path.length && box.name === path.at(-1))
      ?? this.boxes[0];
    const rows = this.boxes.reduce((most, box) => Math.max(most, box.depth + 1), 1);
    this.canvas.style.height = `${rows * ROW}px`;
    byId('unzoom').hidden = !this.zoomDepth;
    this.markMode(state.flame);
    this.explain(comparison);
    this.paint();

    const pointedOut = this.boxes.find((box) => box.name === state.function);
    const subject = [state.function, state.stream, state.flame].join();
    if (pointedOut && subject !== this.revealed) this.reveal(pointedOut);
    this.revealed = subject;
  }
}
