// The table of functions, for the streams that are summed by their stacks.

import { heldByTheDead, momentFor, uncountedAt } from '../censuses.js';
import { datedMoment } from '../clock.js';
import { count, counted, duration, percent, SECOND, size } from '../format.js';
import { eventsByName } from './events.js';
import { recordedLength } from '../selection.js';
import { changeInWords } from '../graph/significance.js';
import { placeInWords } from '../graph/tree.js';

/** @import { Recording } from '../data.js' */
/** @import { Comparison } from '../graph/compare.js' */
/** @import { Column, Sheet } from './sheets.js' */
/** @import { State } from '../state.js' */

/** @param {Recording} recording @param {Comparison} comparison */
function memorySummary(recording, { selection, now }) {
  const [bytes] = now.nodes.total.weight;
  const time = momentFor(recording, selection.range.until);
  const when = datedMoment(recording, time, 1);
  const [later, dead] = [uncountedAt(recording, selection, time), heldByTheDead(recording, selection, time)];
  return (bytes ? `${size(bytes)} held at ${when}, by first touch.` : `No memory is known to be held at ${when}.`)
    + (dead.bytes ? ` That includes ${size(dead.bytes)} of ${counted(dead.processes, 'process', 'processes')} that had ended by then.` : '')
    + (later.size ? ` ${counted(later.size, 'process was', 'processes were')} first counted later.` : '');
}

/** @param {Recording} recording @param {State} state @param {Comparison} comparison */
function profileSummary(recording, state, { now }) {
  const { weight: [weight], events: [events], count: [number] } = now.nodes.total;
  const samples = counted(number, 'sample');
  if (!events) return 'No samples here.';
  if (state.stream === 'fault') return `About ${count(weight)} page faults, from ${samples}.`;
  const length = recordedLength(recording, state.stream, state.time ?? recording.range);
  if (state.stream !== 'cpu' || !recording.frequency || length <= 0) return `${samples}.`;
  const time = recording.rateVaries ? weight : (number * SECOND) / recording.frequency;
  const caution = events < 20 ? ' That is too few to trust the shares.' : '';
  const cpus = time / length < 0.01 ? 'under 0.01' : (time / length).toFixed(2);
  return `About ${duration(time)} of CPU time, or ${cpus} CPUs kept busy, from ${samples}.${caution}`;
}

/** @param {Comparison} comparison @param {boolean} isMemory @returns {Column[]} */
function amountColumns({ now }, isMemory) {
  const { self, total } = now.functions;
  /** @param {number} weight */
  const share = (weight) => percent(weight / now.nodes.total.weight[0]);
  const [show, what] = isMemory ? [size, 'memory'] : [share, 'share'];
  return [
    { key: 'self', title: 'Itself', help: `The ${what} of the function's own code`, value: (row) => self.weight[row], show },
    { key: 'total', title: 'With calls', help: `Its own ${what}, and that of all it called`, value: (row) => total.weight[row], show },
    isMemory
      ? { key: 'share', title: 'Share', help: 'With its calls', value: (row) => total.weight[row], show: share, isMinor: true }
      : { key: 'samples', title: 'Samples', help: 'In its own code', value: (row) => self.count[row], show: count, isMinor: true },
  ];
}

/** It sorts by how much changed, since the greatest factors are those of the rarest functions. @param {Comparison} comparison @param {string} baseline @returns {Column} */
function changeColumn({ now, usual, change }, baseline) {
  /** @param {number} row @param {'self' | 'total'} sum */
  const difference = (row, sum) => Math.abs(now.functions[sum].weight[row] - usual('functions', row, sum));
  return {
    key: 'change',
    title: 'Change',
    help: `With its calls, against ${baseline}. Blank where chance could explain it.`,
    // A function's own change counts for more, or the many callers of one would hide every other.
    value: (row) => (change('functions', row) === 1 ? 0 : difference(row, 'self') + difference(row, 'total') / 100),
    show: (_, row) => changeInWords(change('functions', row)),
    style: (_, row) => (change('functions', row) > 1 ? 'more' : 'less'),
  };
}

/** @param {Comparison} comparison @param {boolean} isMemory @returns {Column[]} */
function baselineColumns({ now, usual, isKnown }, isMemory) {
  const [unit, show] = isMemory ? [/** @type {const} */ ('weight'), size] : [/** @type {const} */ ('count'), count];
  return [
    { key: 'total', title: isMemory ? 'At the end' : 'Samples', help: 'With its calls', value: (row) => now.functions.total[unit][row], show },
    {
      key: 'usual',
      title: isMemory ? 'At the start' : 'Usually',
      help: isMemory ? 'With its calls' : 'What the rest of the recording has in as long a time',
      value: (row) => usual('functions', row, 'total', unit),
      show: (amount, row) => (isKnown('functions', row) ? show(amount) : 'not known'),
      isMinor: true,
    },
  ];
}

/** Against the baseline it has what changed first, and also what stopped. @param {Recording} recording @param {State} state @param {Comparison} comparison @returns {Sheet} */
export function functionSheet(recording, state, comparison) {
  const { tree, now, hasBaseline, usual } = comparison;
  const [isMemory, compares] = [state.stream === 'memory', hasBaseline && state.flame === 'baseline'];
  const { events } = now.functions.total;
  const rows = [];
  for (let text = 0; text < events.length; text++) {
    if (events[text] || (compares && usual('functions', text) && !comparison.change('functions', text))) rows.push(text);
  }
  const change = hasBaseline ? [changeColumn(comparison, isMemory ? 'the start of the chosen time' : 'the rest of the recording')] : [];
  return {
    summary: isMemory ? memorySummary(recording, comparison) : profileSummary(recording, state, comparison),
    title: 'Function',
    rows,
    name: (row) => tree.names[row],
    aside: (row) => placeInWords(tree, 'functions', row),
    columns: compares ? [...change, ...baselineColumns(comparison, isMemory)] : [...amountColumns(comparison, isMemory), ...change],
    ...state.stream === 'event' && eventsByName(recording, comparison.selection),
  };
}
