// Light or dark: as a link says, else as the reader last chose, else as the system is.

import { byId, forgetColours } from './dom.js';
import { prefer, preference } from './preferences.js';

const THEMES = ['light', 'dark'];

/** @param {() => void} changed */
export function addTheme(changed) {
  const system = matchMedia('(prefers-color-scheme: dark)');
  const linked = () => new URLSearchParams(location.hash.slice(1)).get('theme');
  let chosen = linked() ?? preference('theme');
  let isPrinting = false;
  const current = () => (THEMES.includes(chosen) ? chosen : THEMES[Number(system.matches)]);
  function apply() {
    document.documentElement.dataset.theme = isPrinting ? 'light' : current();
    byId('theme').textContent = current() === 'dark' ? 'Light theme' : 'Dark theme';
    forgetColours();
    changed();
  }
  byId('theme').onclick = () => {
    chosen = current() === 'dark' ? 'light' : 'dark';
    prefer('theme', chosen);
    apply();
  };
  system.addEventListener('change', apply);
  for (const type of ['beforeprint', 'afterprint']) {
    addEventListener(type, () => {
      isPrinting = type === 'beforeprint';
      apply();
    });
  }
  apply();
}
