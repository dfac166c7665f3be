// Names that lose their middle when they are cut, so that those which begin alike can be told apart.
//
// A name is two inline boxes, each with a limit that leaves the other room. Flex items would need no
// measuring, but a copy of them has a line break between the two.

import { make } from './dom.js';

const SHORT = 16;
const LAST_WORD = /(?<=[\s./:_<(-])[^\s./:_<(-]{0,11}$|.{0,4}$/su;
const LAST_PART = /(?<=[./:])[^./:(]{3,}(\(.*)?$/su;

/** @type {CanvasRenderingContext2D | undefined} */
let ruler;

/** @param {string} text */
function widthOf(text) {
  if (!ruler) {
    const { fontSize, fontFamily } = getComputedStyle(document.body);
    ruler = /** @type {CanvasRenderingContext2D} */ (make('canvas', {}).getContext('2d'));
    ruler.font = `${fontSize} ${fontFamily}`;
  }
  return `${Math.floor(ruler.measureText(text).width)}px`;
}

/** @param {string} a @param {string} b */
function commonLength(a, b = '') {
  let length = 0;
  while (length < a.length && a[length] === b[length]) length++;
  return length;
}

/**
 * Where the end that is kept begins: at the word in which a name first differs from its nearest, or else at the
 * last part of a qualified name or a path. -1 for neither.
 * @param {string} name @param {number} common
 */
function splitOf(name, common) {
  const isAlike = common >= SHORT / 2 && common < name.length;
  return isAlike ? name.slice(0, common).search(LAST_WORD) : name.search(LAST_PART);
}

/** Gives a function that makes an element for any of them. @param {string[]} names */
export function namesAmong(names) {
  const sorted = [...new Set(names)].sort();
  const common = new Map(sorted.map((name, i) => [name, Math.max(commonLength(name, sorted[i - 1]), commonLength(name, sorted[i + 1]))]));
  return (/** @type {string} */ name) => {
    const split = name.length > SHORT ? splitOf(name, common.get(name) ?? 0) : 0;
    if (split <= 0) return make('span', {}, name);
    const [start, end] = [name.slice(0, split), name.slice(split)];
    const element = make('span', { className: 'cut' }, make('bdi', {}, start), make('bdi', {}, end));
    element.style.setProperty('--start', widthOf(start));
    element.style.setProperty('--end', widthOf(end));
    return element;
  };
}
