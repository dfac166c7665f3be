// One stack as a list, innermost first, with each frame's file and line where those are known.

import { NODE } from '../data.js';
import { make } from '../dom.js';
import { counted } from '../format.js';

/** @import { Recording } from '../data.js' */

/** Of a library's path, only the end is shown. @param {Recording} recording @param {number} node */
function frameItem({ table: { nodes, places }, texts }, node) {
  const { binary, file, line } = places.at;
  const place = nodes.at.place[node];
  const where = file[place] ? texts[file[place]] + (line[place] ? `:${line[place]}` : '') : texts[binary[place]];
  const isOwn = nodes.at.kind[node] !== NODE.system && nodes.at.kind[node] !== NODE.kernel;
  const shown = isOwn ? where : where.replace(/^.+(?=(\/[^/]*){2}$)/s, '…');
  return make('li', { className: isOwn ? '' : 'faint' }, make('span', {}, texts[nodes.at.text[node]]), ' ', make('small', { title: where }, shown));
}

/** The kernel's part is folded, since it is much the same in every wait. @param {Recording} recording @param {number} innermost A node. */
export function stackList(recording, innermost) {
  const { parent, kind } = recording.table.nodes.at;
  const frames = [];
  for (let node = innermost; node && kind[node] !== NODE.container; node = parent[node]) frames.push(node);
  const inKernel = frames.splice(0, Math.max(frames.findIndex((node) => kind[node] !== NODE.kernel), 0));
  /** @param {number[]} nodes */
  const list = (nodes) => make('ol', {}, ...nodes.map((node) => frameItem(recording, node)));
  return make('div', { className: 'stack' },
    ...inKernel.length ? [make('details', {}, make('summary', {}, `${counted(inKernel.length, 'frame')} in the kernel`), list(inKernel))] : [],
    list(frames));
}
