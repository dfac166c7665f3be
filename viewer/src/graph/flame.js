// The flame graph: what is in sight, and moving about in it by mouse, finger and keys.

import { fromCallers, fromLeaves } from './branches.js';
import { languageOf, legendOf, palette } from './colours.js';
import { sizesWithLosses } from './compare.js';
import { Controls } from './controls.js';
import { once } from '../data.js';
import { addTip, byId, hideTip, setText, showTip } from '../dom.js';
import { figuresOf } from './figures.js';
import { boxOn, layOut, NARROWEST_NAMED, pathTo } from './layout.js';
import { Matches } from './matches.js';
import { paint, ROW } from './paint.js';
import { wordsOf } from '../search.js';
import { placeInWords } from './tree.js';

/** @import { Branch } from './branches.js' */
/** @import { Comparison } from './compare.js' */
/** @import { Box, Layout } from './layout.js' */
/** @import { Scene } from './paint.js' */
/** @import { Sheet } from '../table/sheets.js' */
/** @import { Store } from '../state.js' */

/** Rows are laid out this far beyond those that are wanted. */
const ROWS_AHEAD = 150;
/** The rows that are kept in sight below a box that is shown. */
const ROWS_BELOW = 3;

export class Flame {
  /** @param {Store} store */
  constructor(store) {
    this.store = store;
    this.canvas = byId('flame');
    this.scroller = byId('flame-scroller');
    // A key may come before the drawing that the last one asked for.
    this.controls = new Controls(store, (step) => requestAnimationFrame(() => this.goToMatch(step)));
    /** @type {Layout} */
    this.layout = { rows: [], zoomDepth: 0, isCut: false };
    /** @type {{comparison: Comparison, root: Branch, scene: Scene, matches: Matches | null} | null} */
    this.shown = null;
    /** @type {(box: Box) => string[]} */
    this.describe = () => [];
    /** @type {string[]} The path to where the keyboard is. */
    this.cursor = [];
    this.isCursorWanted = false;
    this.matchIndex = -1;
    /** @type {Record<string, string>} What was last drawn, in several respects. */
    this.drawn = {};
    this.listen();
  }

  listen() {
    const { canvas, scroller } = this;
    let [isTouch, tapped] = [false, ''];
    canvas.onpointerdown = (event) => { isTouch = event.pointerType === 'touch'; };
    addTip(canvas, (x, y) => {
      const box = this.boxAt(x, y);
      return box ? [...this.describe(box), ...isTouch ? ['Tap again to zoom'] : []] : [];
    });
    canvas.addEventListener('pointermove', (event) => { isTouch = event.pointerType === 'touch'; }, true);
    canvas.onclick = (event) => {
      const box = this.boxAt(event.offsetX, event.offsetY);
      const path = pathTo(box ?? null).join('\n');
      // A finger cannot hover, so its first tap only gives the figures.
      const zooms = !isTouch || path === tapped;
      tapped = zooms ? '' : path;
      if (box && zooms) this.zoomTo(box);
    };
    canvas.onkeydown = (event) => this.press(event);
    canvas.onfocus = canvas.onblur = () => this.paint();
    scroller.onscroll = () => {
      const isNearEnd = scroller.scrollTop + 2 * scroller.clientHeight > this.layout.rows.length * ROW;
      if (this.layout.isCut && isNearEnd) this.layOut();
      this.paint();
    };
  }

  /** @param {number} x @param {number} y */
  boxAt(x, y) {
    return this.layout.rows[Math.floor((y + this.scroller.scrollTop) / ROW)]?.find((box) => x >= box.x && x < box.x + box.width);
  }

  get cursorBox() {
    return boxOn(this.layout, this.cursor) ?? this.layout.rows[0]?.[0] ?? null;
  }

  /** Choosing the zoomed box again goes one step back. @param {Box} box */
  zoomTo(box) {
    hideTip();
    this.cursor = pathTo(box);
    this.store.set({ zoom: box.depth + 1 === this.layout.zoomDepth ? pathTo(box.above) : this.cursor });
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const from = this.cursorBox;
    const { search, zoom } = this.store.state;
    if (!from || event.altKey || event.ctrlKey || event.metaKey || !/^(Arrow|Enter|Escape)/.test(event.key)) return;
    // With nothing more to drop in the graph, Esc leaves it, and is the page's.
    if (event.key === 'Escape' && !search && !zoom.length) return this.canvas.blur();
    event.preventDefault();
    if (event.key === 'Enter') return this.zoomTo(from);
    if (event.key === 'Escape') {
      this.isCursorWanted = true;
      return this.store.set(search ? { search: '' } : { zoom: [] });
    }
    const { rows } = this.layout;
    const row = rows[from.depth];
    this.cursor = pathTo({
      ArrowUp: from.above,
      ArrowDown: rows[from.depth + 1]?.find((box) => box.above === from),
      ArrowLeft: row[row.indexOf(from) - 1],
      ArrowRight: row[row.indexOf(from) + 1],
    }[event.key] ?? from);
    this.showCursor();
    this.paint();
  }

  /** @param {number} step */
  goToMatch(step) {
    if (!this.shown?.matches?.nodes.length || !this.canvas.checkVisibility()) return;
    const { matches, root } = this.shown;
    const { length } = matches.nodes;
    this.matchIndex = (Math.max(this.matchIndex, step > 0 ? -1 : 0) + step + length) % length;
    this.cursor = matches.pathTo(this.matchIndex);
    this.isCursorWanted = true;
    this.canvas.focus({ preventScroll: true });
    this.store.set({ zoom: matches.zoomFor(root, this.cursor) });
  }

  /** @param {Box} box */
  reveal(box) {
    const { scroller } = this;
    const lowest = (box.depth + 1 + ROWS_BELOW) * ROW - scroller.clientHeight;
    scroller.scrollTop = Math.min(Math.max(scroller.scrollTop, lowest), Math.max(box.depth - 1, 0) * ROW);
  }

  showCursor() {
    const box = this.cursorBox;
    if (!box) return;
    this.reveal(box);
    this.canvas.scrollIntoView({ block: 'nearest' });
    setText('spoken', this.describe(box).join('. '));
    showTip(this.canvas, box.x + Math.min(box.width / 2, 120), box.depth * ROW - this.scroller.scrollTop + 8, this.describe(box));
  }

  paint() {
    const hasCursor = this.canvas.matches(':focus-visible') || this.matchIndex >= 0;
    if (this.shown) paint(this.canvas, this.layout, this.scroller.scrollTop, this.shown.scene, hasCursor ? this.cursorBox : null);
  }

  layOut() {
    if (!this.shown) return;
    const { canvas, scroller, shown: { comparison, root } } = this;
    const { zoom } = this.store.state;
    const wanted = Math.max(zoom.length, this.cursor.length, (scroller.scrollTop + scroller.clientHeight) / ROW);
    this.layout = layOut(comparison.tree, root, zoom, canvas.clientWidth, wanted + ROWS_AHEAD);
    const height = Math.max(this.layout.rows.length, 1) * ROW;
    byId('flame-rows').style.height = `${height}px`;
    canvas.style.height = `${Math.min(height, scroller.clientHeight)}px`;
  }

  /** Whether something differs from when this was last asked. @param {string} respect @param {unknown[]} values */
  isNew(respect, ...values) {
    const before = this.drawn[respect];
    return before !== (this.drawn[respect] = JSON.stringify(values));
  }

  /** Keeps the reader's place where the graph still has something there. @param {boolean} isAnother */
  scroll(isAnother) {
    const { layout: { rows, zoomDepth }, scroller, store: { state } } = this;
    const [hasMoved, isZoomNew] = [this.isNew('time', state.time, state.usual), this.isNew('zoom', state.zoom)];
    if (hasMoved || isZoomNew) {
      const named = rows.findLastIndex((row) => row.some(({ width }) => width >= NARROWEST_NAMED));
      scroller.scrollTop = Math.min(scroller.scrollTop, (named + 1 + ROWS_BELOW) * ROW - scroller.clientHeight);
    }
    if ((isZoomNew || isAnother) && zoomDepth) this.reveal(rows[zoomDepth - 1][0]);
    if (this.isNew('function', state.function) || isAnother) {
      const [widest] = rows.flat().filter(({ name }) => name === state.function).sort((a, b) => b.width - a.width);
      if (widest) this.reveal(widest);
    }
    if (this.isCursorWanted) this.showCursor();
    this.isCursorWanted = false;
  }

  /** @param {Comparison} comparison @param {Sheet} sheet */
  draw(comparison, sheet) {
    const { recording, state } = this.store;
    const { tree, now, hasBaseline } = comparison;
    const isInverted = state.flame === 'inverted';
    const sizes = state.flame === 'baseline' && hasBaseline ? sizesWithLosses(comparison) : now.nodes.total.weight;
    const matches = wordsOf(state.search).length ? new Matches(comparison, sheet, state.search, sizes, isInverted) : null;
    /** @type {Scene} */
    const scene = {
      lookOf: palette(recording, state, comparison),
      asideOf: ({ branch }) => (branch && languageOf(recording, tree, branch.node)
        ? placeInWords(tree, isInverted ? 'functions' : 'nodes', isInverted ? tree.text[branch.node] : branch.node) : ''),
      isFunction: ({ branch }) => Boolean(branch && tree.parent[branch.node]),
      isMatch: matches && (({ branch }) => Boolean(branch && matches.isMatch[tree.text[branch.node]])),
      pointedOut: state.function,
    };
    this.shown = { comparison, scene, matches, root: isInverted ? fromLeaves(tree, now.nodes) : fromCallers(tree, now.nodes, sizes) };
    this.describe = once((/** @type {Box} */ box) => figuresOf(recording, state, comparison, box));

    const isAnother = this.isNew('graph', state.stream, state.container, state.tid, state.flame, state.group);
    if (isAnother) [this.cursor, this.scroller.scrollTop] = [state.zoom, 0];
    if (this.isNew('search', state.search, state.time, state.usual) || isAnother) this.matchIndex = -1;
    this.controls.drawMatches(matches && {
      length: matches.nodes.length, index: this.matchIndex, share: matches.weight / (now.nodes.total.weight[0] || 1) });
    this.layOut();
    this.controls.draw(hasBaseline, this.layout.zoomDepth > 0, legendOf(this.layout.rows, scene.lookOf));
    this.scroll(isAnother);
    this.paint();
  }
}
