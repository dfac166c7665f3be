// Sums the selected events in groups.

import { forEachEvent } from '../selection.js';

/** @import { Column } from './sheets.js' */
/** @import { Selection } from '../selection.js' */
/** @typedef {{events: number, total: number, longest: number, example: number}} Tally `example` is the longest event. */

/** @param {Selection} selection @param {(event: number) => string | number} keyOf */
export function tally(selection, keyOf) {
  const { duration: lasted } = selection.table.at;
  /** @type {Map<string | number, Tally>} */
  const groups = new Map();
  forEachEvent(selection, (event, amount) => {
    const key = keyOf(event);
    let group = groups.get(key);
    if (!group) groups.set(key, (group = { events: 0, total: 0, longest: 0, example: event }));
    group.events++;
    group.total += amount;
    if (lasted?.[event] >= group.longest) {
      group.longest = lasted[event];
      group.example = event;
    }
  });
  const list = [...groups.values()];
  /** @param {keyof Tally} field @param {string} title @param {Column['show']} show @returns {Column} */
  const column = (field, title, show) => ({ key: field, title, show, value: (row) => list[row][field] });
  /** @param {keyof Tally} field */
  const sum = (field) => list.reduce((so, group) => so + group[field], 0);
  return { list, rows: [...list.keys()], column, sum };
}
