// Runs tests/page/, or those of its files that PARTS names, in one browser: starting one takes seconds.

import { readdirSync } from 'node:fs';
import { after } from 'node:test';
import { finish } from './fixture.js';

const parts = process.env.PARTS?.split(' ').map((part) => `${part}.js`) ?? readdirSync(new URL('page', import.meta.url));
await Promise.all(parts.map((part) => import(`./page/${part}`)));
after(finish);
