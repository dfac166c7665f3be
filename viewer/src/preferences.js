// What the reader likes, whatever the recording: the theme and the panes' sizes. Back leaves it alone.

/** Serves where the browser keeps nothing for a file. @type {Map<string, string>} */
const unsaved = new Map();

/** @param {string} name */
export function preference(name) {
  try {
    return unsaved.get(name) ?? localStorage.getItem(`lookback.${name}`) ?? '';
  } catch {
    return '';
  }
}

/** @param {string} name @param {string} value Empty for the default. */
export function prefer(name, value) {
  unsaved.set(name, value);
  try {
    localStorage.setItem(`lookback.${name}`, value);
  } catch {
    // It then lasts as long as the page.
  }
}
