// Paints the rows of a flame graph that are in sight. The canvas stays put while its pane scrolls, as
// one of a thousand rows would be more than a browser allows.

import { colour, surfaceOf } from '../dom.js';
import { labelOf } from './figures.js';
import { NARROWEST_NAMED } from './layout.js';

/** @import { Look } from './colours.js' */
/** @import { Box, Layout } from './layout.js' */
/**
 * @typedef {object} Scene
 * @property {(box: Box) => Look} lookOf
 * @property {(box: Box) => string} asideOf What follows its name where there is room.
 * @property {(box: Box) => boolean} isFunction
 * @property {((box: Box) => boolean) | null} isMatch None without a search.
 * @property {string} pointedOut A function's name.
 */

export const ROW = 21;

/** All but the last two parts of a Java, C++, Rust, Go or PHP name, or the binary of an unnamed frame. */
const QUALIFIER = /^(?:[\w$-]+(?:\.|::|\/|\\))+(?=[A-Za-z_$][\w$]*(?:\.|::)[^\d])|^.*(?=\+0x)/;

/** Neighbours share the start of their names, so that goes first. @param {CanvasRenderingContext2D} pen @param {string} name @param {number} room @param {boolean} isFunction */
function shorten(pen, name, room, isFunction) {
  if (pen.measureText(name).width <= room) return name;
  const text = isFunction ? name.replace(QUALIFIER, '') : name;
  const width = pen.measureText(text).width;
  if (width <= room) return text;
  const kept = Math.floor((text.length * room) / width) - 2;
  // Containers and processes often differ only in a number at the end.
  const end = isFunction ? 0 : Math.ceil(kept / 2);
  return kept > 1 ? `${text.slice(0, kept - end)}…${text.slice(text.length - end)}` : '';
}

/** Most boxes are slivers, and round corners cost far more to draw. @param {CanvasRenderingContext2D} pen @param {number} x @param {number} y @param {number} width */
function fillBox(pen, x, y, width) {
  if (width < 12) return pen.fillRect(x, y, width, ROW - 1);
  pen.beginPath();
  pen.roundRect(x, y, width, ROW - 1, 3);
  pen.fill();
}

/** @param {CanvasRenderingContext2D} pen @param {number} x @param {number} y @param {number} width @param {string} style @param {number} thickness */
function outline(pen, x, y, width, style, thickness) {
  pen.strokeStyle = style;
  pen.lineWidth = thickness;
  pen.beginPath();
  pen.roundRect(x + thickness / 2, y + thickness / 2, Math.max(width - thickness, 0), ROW - 1 - thickness, 2);
  pen.stroke();
}

/** @param {CanvasRenderingContext2D} pen @param {Box} box @param {number} y @param {string} aside @param {boolean} isFunction */
function write(pen, box, y, aside, isFunction) {
  const [label, room] = [labelOf(box), box.width - 11];
  pen.fillText(shorten(pen, label, room, isFunction), box.x + 6, y + ROW / 2);
  if (!aside) return;
  const taken = pen.measureText(label).width + 8;
  pen.globalAlpha *= 0.7;
  if (taken + pen.measureText(aside).width <= room) pen.fillText(aside, box.x + 6 + taken, y + ROW / 2);
}

/** @param {HTMLElement} canvas @param {Layout} layout @param {number} scrolled @param {Scene} scene @param {Box | null} cursor */
export function paint(canvas, { rows, zoomDepth }, scrolled, { lookOf, asideOf, isFunction, isMatch, pointedOut }, cursor) {
  const { pen, height } = surfaceOf(canvas);
  const [text, found] = [colour('text'), { meaning: '', fill: colour('mark', 60) }];
  for (const box of rows.slice(Math.floor(scrolled / ROW), Math.ceil((scrolled + height) / ROW)).flat()) {
    const isFound = isMatch?.(box);
    const { fill, ink = text, edge } = /** @type {Look} */ (isFound ? found : lookOf(box));
    const [y, width] = [box.depth * ROW - scrolled, Math.max(box.width - 1, 0.75)];
    const isFaint = isMatch ? !isFound : box.depth + 1 < zoomDepth;
    pen.globalAlpha = isFaint ? 0.5 : 1;
    pen.fillStyle = edge && width < 4 ? edge : fill;
    fillBox(pen, box.x, y, width);
    if (edge && width >= 4) outline(pen, box.x, y, width, edge, 1);
    pen.globalAlpha = 1;
    if (box === cursor || box.name === pointedOut) outline(pen, box.x, y, width, box === cursor ? colour('accent') : text, 2);
    pen.globalAlpha = isFaint ? 0.7 : 1;
    pen.fillStyle = ink;
    if (box.width >= NARROWEST_NAMED) write(pen, box, y, asideOf(box), isFunction(box));
  }
}
