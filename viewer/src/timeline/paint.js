// The shapes that lanes are drawn with.

import { colour } from '../dom.js';

/** @import { Range } from '../data.js' */
/** @import { Surface } from '../dom.js' */
/** @import { State } from '../state.js' */
/** @typedef {{lines: string[], shows?: Partial<State>}} Spot What is at a place in a lane, and what a click there shows. */
/** @typedef {(time: number, y: number) => Spot} Probe */
/** @typedef {(surface: Surface, view: Range) => Probe} Painter */

/** A probe's `y` for the keyboard, which asks for all that is drawn at a time. */
export const ANY_HEIGHT = -1;

/** Two pixels to a bin. @param {{width: number}} surface */
export function binCount({ width }) {
  return Math.max(Math.floor(width / 2), 1);
}

/**
 * Bars from `floor`, which reach `roof` at the value `full`.
 * @param {Surface} surface @param {ArrayLike<number>} values @param {number} full
 * @param {number} roof @param {number} floor @param {string} fill
 */
export function paintArea({ pen, width }, values, full, roof, floor, fill) {
  const step = width / values.length;
  pen.beginPath();
  pen.moveTo(0, floor);
  let level = floor;
  for (let bin = 0; bin < values.length; bin++) {
    // In quarters of a pixel, so that a steady load is one edge.
    const y = floor - (values[bin] && Math.max(Math.round((4 * values[bin] * (floor - roof)) / full) / 4, 1));
    if (y === level) continue;
    pen.lineTo(bin * step, level);
    pen.lineTo(bin * step, (level = y));
  }
  pen.lineTo(width, level);
  pen.lineTo(width, floor);
  pen.fillStyle = fill;
  pen.fill();
}

/**
 * A thin band.
 * @param {Surface} surface @param {Float64Array} strengths From 0 to 1. @param {number} y @param {number} height @param {string} hue
 */
export function paintStrip({ pen, width }, strengths, y, height, hue) {
  const step = width / strengths.length;
  pen.fillStyle = colour(hue);
  const shades = strengths.map((strength) => (strength > 0 ? Math.round(3 + 22 * Math.min(strength, 1)) / 25 : 0));
  for (let first = 0, end = 0; first < shades.length; first = end) {
    while (shades[end] === shades[first]) end++;
    if (!shades[first]) continue;
    pen.globalAlpha = shades[first];
    pen.fillRect(Math.round(first * step), y, Math.round(end * step) - Math.round(first * step), height);
  }
  pen.globalAlpha = 1;
}

/** @param {Surface} surface @param {Float64Array} values @param {number} strength Hatched where they have this value, from 0 to 100. */
export function paintHatching({ pen, width, height }, values, strength) {
  if (!values.includes(strength)) return;
  const step = width / values.length;
  pen.save();
  pen.beginPath();
  values.forEach((value, bin) => value === strength && pen.rect(bin * step, 0, step, height));
  pen.clip();
  pen.beginPath();
  for (let x = -height; x < width; x += 6) {
    pen.moveTo(x, height);
    pen.lineTo(x + height, 0);
  }
  pen.strokeStyle = colour('gap', strength);
  pen.stroke();
  pen.restore();
}

/** What the lane's full height stands for. @param {Surface} surface @param {string} text */
export function paintScale({ pen }, text) {
  pen.font = pen.font.replace('12px', '10px');
  pen.fillStyle = colour('card');
  pen.globalAlpha = 0.8;
  pen.fillRect(0, 4, pen.measureText(text).width + 6, 12);
  pen.globalAlpha = 1;
  pen.fillStyle = colour('quiet');
  pen.fillText(text, 3, 10.5);
}
