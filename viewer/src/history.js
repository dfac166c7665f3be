// The browser's history, with one entry for each step that the reader takes.
//
// A step is all that follows from one press: a click, a drag, a pinch, a key however long it is held,
// a word typed into a field, or a turn of the wheel. It is told from the input itself, so no control
// has to know. Browsers refuse more than 100 or 200 changes of the address in ten seconds, silently or
// by throwing. So a step that goes on for long is written less often, and what is refused waits.

const WHEEL_PAUSE = 500;
const BURST = { writes: 40, within: 10_000 };
const SLOW_PACE = 250;

/** @param {'pushState' | 'replaceState'} method @param {string} address @returns {boolean} Whether it was taken. */
function write(method, address) {
  try {
    history[method](null, '', `#${address}`);
  } catch (error) {
    if (!(error instanceof DOMException)) throw error;
  }
  return location.hash.slice(1) === address;
}

/** @param {EventTarget | null} target */
export function takesText(target) {
  return target instanceof HTMLInputElement && ['search', 'text'].includes(target.type);
}

export class History {
  /** @param {() => void} moved Called after Back, Forward, or a link to this page. */
  constructor(moved) {
    /** @type {{address: string, isNew: boolean}[]} */
    this.waiting = [];
    /** @type {number[]} */
    this.writeTimes = [];
    this.timer = 0;
    this.isNewStep = true;
    /** @type {Event | undefined} */
    this.lastInput = undefined;
    for (const type of ['pointerdown', 'keydown', 'wheel', 'click']) {
      addEventListener(type, (event) => this.notice(event), { capture: true, passive: true });
    }
    addEventListener('popstate', () => {
      this.waiting = [];
      this.isNewStep = true;
      moved();
    });
  }

  /** Whether an input belongs to the step of the one before. @param {Event} event */
  continues(event) {
    const last = this.lastInput;
    if (event instanceof WheelEvent) return last instanceof WheelEvent && event.timeStamp - last.timeStamp < WHEEL_PAUSE;
    if (event instanceof KeyboardEvent) {
      const isTyping = takesText(event.target) && !['Enter', 'Escape'].includes(event.key);
      return event.repeat || (isTyping && last instanceof KeyboardEvent && last.key !== 'Enter' && last.target === event.target);
    }
    // A screen reader clicks without a press.
    return event.type === 'click' ? last?.type === 'pointerdown' : !(/** @type {PointerEvent} */ (event).isPrimary);
  }

  /** @param {Event} event */
  notice(event) {
    this.isNewStep ||= !this.continues(event);
    this.lastInput = event;
  }

  /** Makes this the address of the present step. @param {string} address */
  record(address) {
    const last = this.waiting.at(-1);
    if (last && !this.isNewStep) last.address = address;
    else this.waiting.push({ address, isNew: this.isNewStep });
    this.isNewStep = false;
    this.flush();
  }

  flush() {
    const now = performance.now();
    this.writeTimes = this.writeTimes.filter((time) => now - time < BURST.within);
    const isHasty = this.writeTimes.length >= BURST.writes && now - (this.writeTimes.at(-1) ?? 0) < SLOW_PACE;
    while (this.waiting.length) {
      const [{ address, isNew }, next] = this.waiting;
      if ((isHasty && !isNew && !next) || !write(isNew ? 'pushState' : 'replaceState', address)) break;
      this.writeTimes.push(now);
      this.waiting.shift();
    }
    clearTimeout(this.timer);
    if (this.waiting.length) this.timer = window.setTimeout(() => this.flush(), SLOW_PACE);
  }
}
