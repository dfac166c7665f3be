// The guide's Node.js program: a second of comparing a query with a long text.
"use strict";

/** @type {(a: string, b: string) => number} */
function editDistance(a, b) {
  let row = new Int32Array(b.length + 1).map((_, j) => j);
  for (let i = 1; i <= a.length; i++) {
    const next = new Int32Array(row.length).fill(i);
    for (let j = 1; j <= b.length; j++) {
      const replace = row[j - 1] + Number(a[i - 1] !== b[j - 1]);
      next[j] = Math.min(replace, row[j] + 1, next[j - 1] + 1);
    }
    row = next;
  }
  return row[b.length];
}

while (process.cpuUsage().user < 1e6) editDistance("kitten".repeat(9), "sitting".repeat(500));
