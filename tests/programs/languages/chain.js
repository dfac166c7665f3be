"use strict";

/** @returns {number} */
function inner() {
  let total = 0;
  for (let i = 0; i < 1e6; i++) total = (total + (i ^ total)) | 0;
  return total;
}

/** @param {number} milliseconds */
function middle(milliseconds) {
  const start = process.cpuUsage();
  while (process.cpuUsage(start).user < milliseconds * 1000) inner();
}

/** @param {number} milliseconds */
function outer(milliseconds) {
  middle(milliseconds);
}

outer(Number(process.argv[2]));
require("fs").readFileSync(0);
