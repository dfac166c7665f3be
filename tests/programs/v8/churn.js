// churn.js CPU_MILLISECONDS ROUNDS [COLLECT]: makes scripts of one shape, each with functions, a class
// and closures, runs each for ROUNDS and drops it. With --expose-gc, it collects all garbage after
// every COLLECT scripts. At the end it prints when each one began, on the monotonic clock.
"use strict";
const vm = require("vm");
const [milliseconds, rounds, collect] = process.argv.slice(2).map(Number);

/** @param {string} n */
function make(n) {
  return vm.runInThisContext(`(function () {
    function inner${n}(value) { for (let i = 0; i < 20; i++) value = (value * 31 + i) | 0; return value; }
    class Made${n} { method${n}(callback, value) { return callback(value); } }
    const object = new Made${n}();
    return function outer${n}(value) { return object.method${n}(function closure${n}(more) { return inner${n}(value + more); }, value); };
  })()`, { filename: `made${n}.js` });
}

/** @param {(value: number) => number} made */
function drive(made) {
  for (let round = 0; round < rounds; round++) made(round);
}

const began = [];
while (process.cpuUsage().user < milliseconds * 1000) {
  began.push(Number(process.hrtime.bigint()));
  drive(make(String(began.length - 1).padStart(7, "0")));
  if (began.length % collect === 0) globalThis.gc();
}
console.log(began.join("\n"));
