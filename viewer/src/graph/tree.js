// The call tree that one stream's graph is drawn from: the page's nodes (src/output/html/nodes.c),
// put under their container, process or binary. Calls of one name from one caller are one node here,
// as they are in a report, so the names that lead to a node tell it from every other.
//
// A node comes after its parent, and lies as deep as the page's nodes that it was made from.

import { NODE, once } from '../data.js';

/** @import { Recording, Table } from '../data.js' */
/** @typedef {{binary: Int32Array, line: Int32Array}} Places Each is 0 where the calls differ in it. */
/**
 * @typedef {object} Tree
 * @property {number} length
 * @property {string[]} names The recording's texts, and then the groups' names.
 * @property {Map<number, string>} notes What each group is, by its text.
 * @property {Int32Array} stack Each event's node.
 * @property {Int32Array} parent 0 for a group.
 * @property {Int32Array} text
 * @property {Int32Array} source One of the page's nodes that it was made from.
 * @property {Int32Array} firstChild
 * @property {Int32Array} nextSibling
 * @property {Uint8Array} outermost Whether it is its function's outermost call.
 * @property {{nodes: Places, functions: Places}} places
 */

/**
 * For each of the page's nodes, the innermost of a kind on its stack, or 0. Native code does not count under a runtime's frame of that kind.
 * @param {Recording} recording @param {number} wanted
 */
function innermost({ table: { nodes, places: { at: { language } } } }, wanted) {
  const { parent, kind, place } = nodes.at;
  const found = new Int32Array(nodes.length);
  for (let node = 1; node < nodes.length; node++) {
    const outer = found[parent[node]];
    found[node] = kind[node] === wanted && (language[place[node]] || !language[place[outer]]) ? node : outer;
  }
  return found;
}

/** @typedef {{keyOf: (event: number) => number, describe: (key: number) => [string, string]}} Grouper A key has a name and a note. */

/** @type {Record<string, (recording: Recording, table: Table) => Grouper>} */
const GROUPERS = {
  container(recording, { at: { stack } }) {
    const top = innermost(recording, NODE.container);
    const { text } = recording.table.nodes.at;
    return { keyOf: (i) => text[top[stack[i]]], describe: (key) => [recording.texts[key], 'A container'] };
  },
  process({ table, threads, texts, rows }, { at: { task } }) {
    const { pid, process } = table.threads.at;
    /** @type {Map<number, number>} A process goes by its main thread, which has its latest name. */
    const namer = new Map();
    threads.forEach(({ tid }, thread) => {
      if (!namer.has(pid[thread]) || tid === pid[thread]) namer.set(pid[thread], thread);
    });
    const keys = Int32Array.from(pid, (id) => namer.get(id) ?? 0);
    return {
      keyOf: (i) => keys[task[i]],
      describe: (key) => (pid[key]
        ? [`${texts[process[key]] || 'process'} ${pid[key]}`, `A process${rows[threads[key].row] ? ` in ${rows[threads[key].row].name}` : ''}`]
        : ['(no process)', '']),
    };
  },
  binary(recording, table) {
    const { nodes, places, cpu, event } = recording.table;
    const { stack } = table.at;
    // Nearly every wait ends in the kernel, and nearly every first touch in the C library.
    const own = table === cpu || table === event ? null : innermost(recording, NODE.application);
    return {
      keyOf: (i) => places.at.binary[nodes.at.place[own?.[stack[i]] || stack[i]]],
      describe: (key) => [recording.texts[key] || '(unknown)',
        own ? "The binary of the application's innermost frame" : 'The binary that was running'],
    };
  },
};

export const GROUPS = Object.keys(GROUPERS);

const COLUMNS = /** @type {const} */ (['parent', 'text', 'source', 'binary', 'line']);

/**
 * Nodes as they are added, with a hash table of its own: a Map takes ten times as long over a million.
 * That has only the latest group's nodes, so it stays small enough for the processor's cache.
 */
class Builder {
  /** @param {number} room Pages that are never written cost nothing, so it can be generous. */
  constructor(room) {
    this.length = 1;
    this.group = 1;
    this.parent = new Int32Array(room);
    this.text = new Int32Array(room);
    this.source = new Int32Array(room);
    this.binary = new Int32Array(room);
    this.line = new Int32Array(room);
    this.slots = new Int32Array(1024);
  }

  /** A slot with an earlier group's node is free. @param {number} parent @param {number} text */
  slotOf(parent, text) {
    const { slots, group } = this;
    const hash = Math.imul(Math.imul(parent, 0x9e3779b1) ^ text, 0x85ebca6b);
    let slot = hash >>> (Math.clz32(slots.length) + 1);
    for (let node; (node = slots[slot]) >= group && (this.parent[node] !== parent || this.text[node] !== text);) {
      slot = (slot + 1) & (slots.length - 1);
    }
    return slot;
  }

  /** @param {number} text */
  addGroup(text) {
    this.group = this.length;
    return this.add(0, text, 0, 0, 0);
  }

  /** @param {number} parent @param {number} text @param {number} source @param {number} binary @param {number} line */
  add(parent, text, source, binary, line) {
    const slot = this.slotOf(parent, text);
    const known = this.slots[slot];
    if (known >= this.group) {
      narrow(this, known, binary, line);
      return known;
    }
    if (this.length === this.parent.length) this.widen();
    const node = (this.slots[slot] = this.length++);
    this.parent[node] = parent;
    this.text[node] = text;
    this.source[node] = source;
    this.binary[node] = binary;
    this.line[node] = line;
    if (2 * (node - this.group) > this.slots.length) this.rehash();
    return node;
  }

  widen() {
    for (const name of COLUMNS) {
      const wider = new Int32Array(2 * this.length);
      wider.set(this[name]);
      this[name] = wider;
    }
  }

  rehash() {
    this.slots = new Int32Array(4 * this.slots.length);
    for (let node = this.group; node < this.length; node++) this.slots[this.slotOf(this.parent[node], this.text[node])] = node;
  }

  finish() {
    for (const name of COLUMNS) this[name] = this[name].subarray(0, this.length);
    return this;
  }
}

/** Keeps what one more call has in common with a row's others. @param {Places} places @param {number} row @param {number} binary @param {number} line */
function narrow(places, row, binary, line) {
  if (places.binary[row] !== binary) places.binary[row] = places.line[row] = 0;
  if (places.line[row] !== line) places.line[row] = 0;
}

/** @param {Int32Array} parent @param {Int32Array} text @param {number} textCount */
function shapeOf(parent, text, textCount) {
  const [firstChild, nextSibling] = [new Int32Array(parent.length), new Int32Array(parent.length)];
  for (let node = parent.length - 1; node > 0; node--) {
    nextSibling[node] = firstChild[parent[node]];
    firstChild[parent[node]] = node;
  }
  const outermost = new Uint8Array(parent.length);
  const calls = new Int32Array(textCount);
  for (let node = firstChild[0]; node;) {
    outermost[node] = Number(calls[text[node]]++ === 0 && parent[node] > 0);
    let next = firstChild[node];
    for (; !next && node; node = parent[node]) {
      calls[text[node]]--;
      next = nextSibling[node];
    }
    node = next;
  }
  return { firstChild, nextSibling, outermost };
}

/** @param {Builder} built @param {number} textCount @returns {Tree['places']} */
function placesOf({ text, binary, line }, textCount) {
  const functions = { binary: new Int32Array(textCount), line: new Int32Array(textCount) };
  for (let node = 1; node < text.length; node++) {
    functions.binary[text[node]] = binary[node];
    functions.line[text[node]] = line[node];
  }
  for (let node = 1; node < text.length; node++) narrow(functions, text[node], binary[node], line[node]);
  return { nodes: { binary, line }, functions };
}

/** @param {Recording} recording @param {Table} table @param {Grouper} grouper @returns {Tree} */
function build(recording, table, { keyOf, describe }) {
  const { nodes, places } = recording.table;
  const { parent: caller, text: name, place } = nodes.at;
  const { binary, line } = places.at;
  // One group's events at a time, so that each of the page's nodes need remember only one node of the tree.
  const [last, earlier] = [new Int32Array(Math.max(recording.texts.length, recording.threads.length)), new Int32Array(table.length)];
  for (let i = 0; i < table.length; i++) {
    const key = keyOf(i);
    earlier[i] = last[key];
    last[key] = i + 1;
  }

  const [built, names, notes] = [new Builder(2 * nodes.length + 1), [...recording.texts], new Map()];
  const [made, stack, unseen] = [new Int32Array(nodes.length), new Int32Array(table.length), /** @type {number[]} */ ([])];
  last.forEach((latest, key) => {
    if (!latest) return;
    const [label, note] = describe(key);
    notes.set(names.length, note);
    const group = built.addGroup(names.push(label) - 1);
    for (let i = latest - 1; i >= 0; i = earlier[i] - 1) {
      let from = table.at.stack[i];
      for (; made[from] < group && caller[from]; from = caller[from]) unseen.push(from);
      let node = Math.max(made[from], group);
      while ((from = unseen.pop() ?? 0)) node = made[from] = built.add(node, name[from], from, binary[place[from]], line[place[from]]);
      stack[i] = node;
    }
  });
  const { parent, text, source } = built.finish();
  return {
    length: parent.length, names, notes, stack, parent, text, source,
    ...shapeOf(parent, text, names.length), places: placesOf(built, names.length),
  };
}

/** @type {(table: Table) => Record<string, Tree | undefined>} */
const treesOf = once(() => ({}));

/** @param {Recording} recording @param {Table} table @param {string} group One of GROUPS. */
export function treeOf(recording, table, group) {
  return (treesOf(table)[group] ??= build(recording, table, GROUPERS[group](recording, table)));
}

/** "app.py:12" or "libc.so.6": as much as all of a row's calls have in common. @param {Tree} tree @param {keyof Tree['places']} kind @param {number} row */
export function placeInWords({ names, places }, kind, row) {
  const { binary, line } = places[kind];
  return names[binary[row]] + (line[row] ? `:${line[row]}` : '');
}
