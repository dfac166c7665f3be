// How rows are chosen, by mouse, finger or key, while their text can still be selected and copied.

import { all } from '../dom.js';

/** A second click within this many milliseconds selects a word. */
const DOUBLE_CLICK = 300;

/** A table is one stop for Tab, and the arrows move in it. @param {HTMLElement} row */
export function makeStop(row) {
  for (const other of all(row.parentElement ?? row, 'tr[tabindex="0"]')) other.tabIndex = -1;
  row.tabIndex = 0;
}

/** @param {HTMLElement} row @param {string} key */
function rowAfter(row, key) {
  return {
    ArrowDown: row.nextElementSibling ?? row,
    ArrowUp: row.previousElementSibling ?? row,
    Home: row.parentElement?.firstElementChild,
    End: row.parentElement?.lastElementChild,
  }[key];
}

/** @param {HTMLElement} row @param {() => void} choose */
export function addChoosing(row, choose) {
  let timer = 0;
  let isMouse = false;
  const act = () => {
    const selection = getSelection();
    row.ariaBusy = null;
    if (row.isConnected && (!selection || selection.isCollapsed || !selection.containsNode(row, true))) choose();
  };
  row.tabIndex = -1;
  row.onfocus = () => makeStop(row);
  row.onpointerdown = ({ pointerType }) => {
    clearTimeout(timer);
    row.ariaBusy = null;
    isMouse = pointerType === 'mouse';
  };
  row.onclick = ({ target, detail }) => {
    if (detail > 1 && isMouse) return;
    if (!isMouse || !(/** @type {Element} */ (target)).closest('span, small')) return act();
    row.ariaBusy = 'true';
    timer = window.setTimeout(act, DOUBLE_CLICK);
  };
  row.onkeydown = (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.shiftKey) return;
    const next = rowAfter(row, event.key);
    if (next instanceof HTMLElement) next.focus();
    else if (event.key === 'Enter' || event.key === ' ') choose();
    else return;
    event.preventDefault();
  };
}
