// The table of functions, for the streams that are summed by their stacks.

import { count, counted, duration, percent, SECOND } from '../format.js';
import { recordedLength } from '../selection.js';
import { changeInWords } from '../graph/significance.js';

/** @import { Recording } from '../data.js' */
/** @import { Comparison } from '../graph/significance.js' */
/** @import { Column, Sheet } from './sheets.js' */
/** @import { State } from '../state.js' */

/** @param {Recording} recording @param {State} state @param {number} events @param {number} weight */
function profileSummary(recording, state, events, weight) {
  const samples = counted(events, 'sample');
  if (!events) return 'No samples here.';
  if (state.stream === 'fault') return `About ${count(weight)} page faults, from ${samples}.`;
  const length = recordedLength(recording, state.stream, state.time ?? recording.range);
  if (state.stream !== 'cpu' || !recording.frequency || length <= 0) return `${samples}.`;
  const time = recording.rateVaries ? weight : (events * SECOND) / recording.frequency;
  const caution = events < 20 ? ' That is too few to trust the shares.' : '';
  return `About ${duration(time)} of CPU time, or ${(time / length).toFixed(2)} CPUs kept busy, `
    + `from ${samples}.${caution}`;
}

/** @param {Recording} recording @param {State} state @param {Comparison} comparison @returns {Sheet} */
export function functionSheet(recording, state, comparison) {
  const { now, hasBaseline } = comparison;
  const { texts, table } = recording;
  const { self, total } = now.functions;
  const all = now.nodes.total.weight[0];
  const rows = [];
  for (let text = 0; text < texts.length; text++) if (total.events[text]) rows.push(text);
  /** @param {number} weight */
  const share = (weight) => percent(weight / all);
  /** @type {Column[]} */
  const columns = [
    { key: 'self', title: 'Itself', help: "The share in the function's own code", value: (row) => self.weight[row], show: share },
    { key: 'total', title: 'With calls', help: 'Its own share, and that of all it called', value: (row) => total.weight[row], show: share },
    { key: 'samples', title: 'Samples', help: 'In its own code', value: (row) => self.events[row], show: count },
  ];
  if (hasBaseline) {
    columns.push({
      key: 'change',
      title: 'Change',
      help: 'With its calls, against the rest of the recording. Blank where chance could explain it.',
      value: (row) => comparison.change('functions', row),
      show: changeInWords,
      style: (factor) => (factor > 1 ? 'more' : 'less'),
    });
  }
  return {
    summary: profileSummary(recording, state, now.nodes.total.events[0], all),
    title: 'Function',
    rows,
    name: (row) => texts[row],
    aside: (row) => texts[table.functions.at.binary[row]],
    columns,
  };
}
