// What a box's colour says: whose code it is, or how it differs from the baseline.

import { NODE, once } from '../data.js';
import { colour } from '../dom.js';
import { changeOf } from './figures.js';
import { STREAMS } from '../streams.js';

/** @import { Comparison } from './compare.js' */
/** @import { Recording } from '../data.js' */
/** @import { Box } from './layout.js' */
/** @import { State } from '../state.js' */
/** @import { Tree } from './tree.js' */
/**
 * @typedef {object} Look
 * @property {string} meaning Its entry in the legend, if any.
 * @property {string} fill
 * @property {string} [ink]
 * @property {string} [edge]
 * @property {string} [swatch] For the legend, where that is not just its fill.
 */

/** By the recording's word for each, which is also its colour's in graph.css. @type {Record<string, string | undefined>} */
const LANGUAGES = { python: 'Python', java: 'Java', javascript: 'JavaScript', ruby: 'Ruby', php: 'PHP', perl: 'Perl' };
const [OWN, LIBRARY] = [56, 24];
const LEGEND = [...Object.values(LANGUAGES), 'native', 'application', 'system library', 'kernel', 'more', 'no clear change', 'less', 'gone', 'start not known'];

/** @param {Recording} recording @param {Tree} tree @param {number} node */
export function languageOf({ texts, table: { nodes, places } }, { source }, node) {
  const language = texts[places.at.language[nodes.at.place[source[node]]]];
  return LANGUAGES[language] ? language : '';
}

const hasRuntimesIn = once((/** @type {Recording} */ { table: { nodes, places } }) => (
  once((/** @type {Tree} */ tree) => tree.source.some((node) => places.at.language[nodes.at.place[node]]))));

/** @param {string} edge */
function hollow(edge) {
  return `linear-gradient(${colour('card')} 0 0) center / 7px 7px no-repeat, ${edge}`;
}

/** @param {number} factor @returns {Look} */
function lookOfChange(factor) {
  if (factor === 1) return { meaning: 'no clear change', fill: colour('kernel') };
  if (!factor) {
    const edge = colour('cpu');
    return { meaning: 'gone', fill: colour('cpu', 6), edge, swatch: hollow(edge) };
  }
  const hue = factor > 1 ? 'runnable' : 'cpu';
  return { meaning: factor > 1 ? 'more' : 'less', fill: colour(hue, Math.abs(Math.log2(factor)) > 2 ? 58 : 30), swatch: colour(hue, 58) };
}

/** @param {string} meaning @param {string} hue @param {boolean} isOwn @returns {Look} */
function inTwoTones(meaning, hue, isOwn) {
  const [own, library] = [colour(hue, OWN), colour(hue, LIBRARY)];
  return { meaning, fill: isOwn ? own : library, swatch: `linear-gradient(135deg, ${own} 60%, ${library} 60%)` };
}

/** Gives each box its look, which is worked out once for all that are alike. @param {Recording} recording @param {State} state @param {Comparison} comparison */
export function palette(recording, state, comparison) {
  const { tree } = comparison;
  const { kind } = recording.table.nodes.at;
  const hue = STREAMS[state.stream].colour;
  const hasRuntimes = hasRuntimesIn(recording)(tree);
  /** @type {Record<string, Look>} */
  const known = {};
  /** @param {number} whose @param {string} language @returns {Look} */
  function lookOfCode(whose, language) {
    const isOwn = whose === NODE.application;
    if (whose === NODE.kernel) return { meaning: 'kernel', fill: colour('kernel') };
    // Beside runtimes, native code gives up the stream's colour, which could be taken for a language's.
    if (hasRuntimes) return inTwoTones(LANGUAGES[language] ?? 'native', language || 'native', isOwn);
    return { meaning: isOwn ? 'application' : 'system library', fill: colour(hue, isOwn ? OWN : LIBRARY) };
  }
  /** @param {Box} box @returns {Look} */
  return (box) => {
    if (!box.branch) return (known.bundle ??= { meaning: '', fill: colour('gap', 8), ink: colour('quiet'), edge: colour('gap', 60) });
    const { node } = box.branch;
    if (!tree.parent[node] && box.extent.weight) return (known.group ??= { meaning: '', fill: colour('container'), ink: '#fff' });
    if (state.flame === 'baseline' && comparison.hasBaseline && !comparison.isKnown('nodes', node)) {
      return (known.unknown ??= { meaning: 'start not known', fill: colour('card'), edge: colour('gap'), swatch: hollow(colour('gap')) });
    }
    if (state.flame === 'baseline') return lookOfChange(changeOf(state, comparison, box));
    const [whose, language] = [kind[tree.source[node]], languageOf(recording, tree, node)];
    return (known[whose + language] ??= lookOfCode(whose, language));
  };
}

/** Only what the graph has. @param {Box[][]} rows @param {(box: Box) => Look} lookOf @returns {[string, string][]} */
export function legendOf(rows, lookOf) {
  /** @type {Map<string | undefined, Look>} */
  const seen = new Map();
  for (const row of rows) {
    for (const look of row.map(lookOf)) seen.set(look.meaning, look);
  }
  return LEGEND.flatMap((meaning) => seen.get(meaning) ?? []).map(({ swatch, fill, meaning }) => [swatch ?? fill, meaning]);
}
