// Where the boxes of a flame graph go. Neighbours that are too narrow to see share one box, a bundle,
// so that the graph is as full as it should be. An opened bundle is cut into several, so a few
// clicks reach any one of thousands.

/** @import { Branch, Extent } from './branches.js' */
/** @import { Tree } from './tree.js' */
/**
 * @typedef {object} Box
 * @property {string} name Its step in a path. A bundle's is a tab, which no name has, and the ranks of its members.
 * @property {Branch | null} branch None for a bundle.
 * @property {Extent} extent
 * @property {number} members How many boxes it stands for.
 * @property {number} x
 * @property {number} width
 * @property {number} depth
 * @property {Box | null} above
 * @property {Box | null} parent The same, except that it is never a bundle.
 */
/** @typedef {Pick<Box, 'name' | 'branch' | 'extent' | 'members'>} Content */
/** @typedef {{rows: Box[][], zoomDepth: number, isCut: boolean}} Layout Each row is in order from the left. */

const NARROWEST = 2;
export const NARROWEST_NAMED = 28;
/** Room for its label. */
const PART_OF_BUNDLE = 80;

/** @param {number} from @param {number} members @param {Extent} extent @returns {Content} */
function bundle(from, members, extent) {
  return { name: `\t${from}-${from + members}`, branch: null, extent, members };
}

/** @param {Branch[]} branches @returns {Extent} */
function extentOf(branches) {
  /** @param {keyof Extent} field */
  const sum = (field) => branches.reduce((so, branch) => so + branch[field], 0);
  return { size: sum('size'), weight: sum('weight'), count: sum('count') };
}

/** The names that lead to a box. @param {Box | null} box */
export function pathTo(box) {
  const path = [];
  for (; box; box = box.parent) path.push(box.name);
  return path.reverse();
}

/** The box at a path, or else the nearest that has it inside. @param {Layout} layout @param {string[]} path */
export function boxOn({ rows }, path) {
  /** @type {Box | null} */
  let found = null;
  for (const name of path) {
    /** @type {number} */
    const depth = found ? found.depth + 1 : 0;
    /** @type {Box[]} An opened bundle's members are a row further down. */
    const children = rows.slice(depth, depth + 2).flat().filter((box) => box.parent === found);
    const box = children.find((child) => child.name === name);
    if (!box) return children.find((child) => !child.branch) ?? found;
    found = box;
  }
  return found;
}

/**
 * Places the boxes, the widest first under each. Those that lead to `zoom` fill the width.
 * @param {Tree} tree @param {Branch} root @param {string[]} zoom
 * @param {number} width @param {number} maxDepth @returns {Layout}
 */
export function layOut({ names, text }, root, zoom, width, maxDepth) {
  /** @type {Layout} */
  const layout = { rows: [], zoomDepth: 0, isCut: false };
  /** @param {Branch} branch @returns {Content} */
  const single = (branch) => ({ name: names[text[branch.node]], branch, extent: branch, members: 1 });
  /** @param {Branch[]} branches */
  const ranked = (branches) => branches.sort((a, b) => b.size - a.size || text[a.node] - text[b.node]);

  /** @param {Content} content @param {Box | null} above @param {number} x @param {number} across */
  function add({ name, branch, extent, members }, above, x, across) {
    const [depth, parent] = above ? [above.depth + 1, above.branch ? above : above.parent] : [0, null];
    const box = { name, branch, extent, members, x, width: across, depth, above, parent };
    (layout.rows[depth] ??= []).push(box);
    return box;
  }

  /** @param {Branch} branch @param {number} scale @returns {Content[]} */
  function childrenOf(branch, scale) {
    const { wide, narrow } = branch.children(NARROWEST / scale);
    if (narrow.size * scale < 0.5) return ranked(wide).map(single);
    if (narrow.length === 1) return ranked(branch.children(narrow.size).wide).map(single);
    return [...ranked(wide).map(single), bundle(wide.length, narrow.length, narrow)];
  }

  /** @param {Branch[]} members @param {number} from The first one's rank. @param {number} scale */
  function membersOf(members, from, scale) {
    const contents = [];
    for (let first = 0, end = 1; first < members.length; first = end++) {
      let across = members[first].size * scale;
      const room = across < NARROWEST_NAMED ? Math.min(PART_OF_BUNDLE, width / 3) : 0;
      while (end < members.length && across < room) across += members[end++].size * scale;
      contents.push(end - first > 1 ? bundle(from + first, end - first, extentOf(members.slice(first, end))) : single(members[first]));
    }
    return contents;
  }

  /** @param {Content[]} contents @param {Box | null} above @param {number} scale */
  function place(contents, above, scale) {
    let x = above?.x ?? 0;
    for (const content of contents) {
      const box = add(content, above, x, content.extent.size * scale);
      x += box.width;
      if (box.depth + 1 >= maxDepth) layout.isCut = true;
      else if (box.branch) place(childrenOf(box.branch, scale), box, scale);
    }
  }

  /** @type {Box | null} */
  let zoomed = null;
  let top = root;
  for (const name of zoom) {
    const { wide } = top.children(0);
    const [, from, to] = name.match(/^\t(\d+)-(\d+)$/)?.map(Number) ?? [];
    const members = to ? ranked(wide).slice(from, to) : [];
    if (members.length) {
      const box = add(bundle(from, members.length, extentOf(members)), zoomed, 0, width);
      layout.zoomDepth++;
      place(membersOf(members, from, width / box.extent.size), box, width / box.extent.size);
      return layout;
    }
    const branch = wide.find((child) => names[text[child.node]] === name);
    if (!branch) break;
    zoomed = add(single(branch), zoomed, 0, width);
    layout.zoomDepth++;
    top = branch;
  }
  if (top.size) place(childrenOf(top, width / top.size), zoomed, width / top.size);
  return layout;
}
