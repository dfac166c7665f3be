// How rows are chosen, by mouse, finger or key, while their text can still be selected and copied.

import { all } from '../dom.js';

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

/** The rest of a double click would land on whatever has taken the row's place. */
function ignoreRepeats() {
  /** @param {MouseEvent} event */
  function ignore(event) {
    if (event.detail > 1) event.stopPropagation();
    else removeEventListener('click', ignore, true);
  }
  addEventListener('click', ignore, true);
}

/** @param {HTMLElement} row @param {() => void} choose */
export function addChoosing(row, choose) {
  let isMouse = false;
  row.tabIndex = -1;
  row.onfocus = () => makeStop(row);
  row.onpointerdown = ({ pointerType }) => { isMouse = pointerType === 'mouse'; };
  row.onclick = () => {
    const selection = getSelection();
    if (selection && !selection.isCollapsed && selection.containsNode(row, true)) return;
    if (isMouse) ignoreRepeats();
    choose();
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
