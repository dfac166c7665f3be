// A level's course, small enough for a table's cell.

const WIDTH = 64;
const HEIGHT = 16;

/** @param {string} tag @param {Record<string, string | number>} attributes */
function shape(tag, attributes) {
  const element = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  return element;
}

/** From zero, so that a small change looks small. @param {number[][]} readings Times and values, in order. */
export function sparkline(readings) {
  const start = readings[0][0];
  const length = readings[readings.length - 1][0] - start || 1;
  const peak = readings.reduce((most, [, value]) => Math.max(most, value), 1);
  const points = new Set(readings.map(([time, value]) => (
    `${Math.round((WIDTH * (time - start)) / length)},${Math.round(2 * HEIGHT * (1 - value / peak)) / 2}`)));
  const svg = shape('svg', { width: WIDTH, height: HEIGHT, 'aria-hidden': 'true' });
  svg.append(shape('polygon', { points: `0,${HEIGHT} ${[...points].join(' ')} ${WIDTH},${HEIGHT}` }));
  return svg;
}
