// Writes incidents.html, once for all the parts that use it.

import { compose, shell } from './fixture.js';

compose('view_incidents');
shell('lookback view incidents.lbk');

/** @type {Record<string, any>[]} */
export const FINDINGS = JSON.parse(shell('lookback explain incidents.lbk --format json')).findings;
