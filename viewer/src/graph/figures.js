// What is said about a box.

import { count, counted, duration, percent, size } from '../format.js';
import { changeInWords } from './significance.js';
import { placeInWords } from './tree.js';

/** @import { Branch } from './branches.js' */
/** @import { Comparison } from './compare.js' */
/** @import { Recording } from '../data.js' */
/** @import { Box } from './layout.js' */
/** @import { State } from '../state.js' */

const MOST_PLACES = 4;

/** @param {string} stream @param {number} weight @param {number} events */
function amountInWords(stream, weight, events) {
  if (stream === 'memory') return size(weight);
  if (stream === 'wait') return `${duration(weight)} in ${counted(Math.round(events), 'wait')}`;
  return stream === 'fault' ? `about ${count(weight)} faults` : counted(Math.round(events), 'sample');
}

/** @param {Box} box */
export function labelOf({ branch, name, members }) {
  return branch ? name : `${count(members)} small`;
}

/** As Comparison's change(), for a box. @param {State} state @param {Comparison} comparison @param {Box} box */
export function changeOf({ flame }, { change, hasBaseline }, { branch, extent }) {
  if (!hasBaseline || flame === 'inverted') return 1;
  return extent.weight ? (branch ? change('nodes', branch.node) : 1) : 0;
}

/**
 * The weight of each place in the code that a branch stands for, the greatest first.
 * @param {Recording} recording @param {Comparison} comparison @param {Branch} branch
 */
function weighPlaces({ table: { nodes } }, { tree, selection, each }, branch) {
  const [steps, { stack }] = [branch.steps(), selection.table.at];
  const [weights, heights] = [new Float64Array(nodes.length), new Int32Array(nodes.length)];
  each((i, weight) => {
    if (!steps[tree.stack[i]]) return;
    weights[stack[i]] += weight;
    heights[stack[i]] = steps[tree.stack[i]];
  });
  /** @type {Map<number, number>} */
  const places = new Map();
  heights.forEach((height, leaf) => {
    let node = leaf;
    for (let step = 1; step < height; step++) node = nodes.at.parent[node];
    if (height) places.set(nodes.at.place[node], (places.get(nodes.at.place[node]) ?? 0) + weights[leaf]);
  });
  return [...places].sort((a, b) => b[1] - a[1]);
}

/** Its binary, or its file and line. Where it has several, each has its share. @param {Recording} recording @param {Comparison} comparison @param {Branch} branch */
function placesInWords(recording, comparison, branch) {
  const { texts, table: { nodes, places } } = recording;
  const { binary, file, line, language } = places.at;
  const { tree } = comparison;
  const common = placeInWords(tree, 'functions', tree.text[branch.node]);
  if (common && !language[nodes.at.place[tree.source[branch.node]]]) return [`In ${common}`];
  const weighed = weighPlaces(recording, comparison, branch).filter(([place]) => binary[place]);
  const lines = weighed.slice(0, MOST_PLACES).map(([place, weight]) => (
    `In ${texts[file[place] || binary[place]]}${line[place] ? `:${line[place]}` : ''}`
    + (weighed.length > 1 && weight ? ` (${percent(weight / branch.weight)})` : '')));
  if (weighed.length > MOST_PLACES) lines.push(`and ${counted(weighed.length - MOST_PLACES, 'other place')}`);
  return lines.length || !common ? lines : [`In ${common}`];
}

/** @param {Recording} recording @param {State} state @param {Comparison} comparison @param {Box} box @returns {string[]} */
export function figuresOf(recording, state, comparison, box) {
  const { tree, now, usual } = comparison;
  const { branch, extent } = box;
  const amount = extent.weight
    ? `${percent(extent.weight / now.nodes.total.weight[0])} of the selection: ${amountInWords(state.stream, extent.weight, extent.count)}`
    : `Nothing ${state.stream === 'memory' ? 'at the end of' : 'in'} the chosen time`;
  if (!branch) return [`${count(box.members)} boxes that are too narrow to draw`, amount, 'Zoom in to see them'];
  const change = changeInWords(changeOf(state, comparison, box));
  const before = change && change !== 'new'
    ? `, from ${amountInWords(state.stream, usual('nodes', branch.node), usual('nodes', branch.node, 'total', 'count'))}` : '';
  return [
    box.name,
    amount,
    change && `Against ${state.stream === 'memory' ? 'the start of the chosen time' : 'the rest of the recording'}: ${change}${before}`,
    ...tree.parent[branch.node] ? placesInWords(recording, comparison, branch) : [tree.notes.get(tree.text[branch.node]) ?? ''],
  ].filter(Boolean);
}
