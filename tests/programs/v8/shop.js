// shop.js MILLISECONDS [worker]: a steady program. Each of its functions has one caller, and all
// that a function does is on one line. A fresh closure and fresh garbage are part of each round.
"use strict";
const { Worker, isMainThread } = require("worker_threads");

function hash(value, rounds) {
  for (let i = 0; i < rounds; i++) value = (value * 31 + i) | 0; return value;
}

function größe(value) {
  return Reflect.apply(hash, null, [value, 150]) + JSON.stringify([value]).length;
}

const prices = {};
prices.lookUp = function (value) {
  return größe(value) & 0xff;
};

class Cart {
  constructor(size) {
    this.items = new Array(size).fill(7);
  }

  total(discount) {
    let sum = 0; this.items.forEach(function addItem(item) {
      sum += prices.lookUp(item + discount);
    }); return sum;
  }
}

function tax(value) {
  for (let i = 0; i < 4000; i++) value = (value * 17 + i) | 0; return value;
}

function checkout(round) {
  return tax(new Cart(20).total(round));
}

const spent = () => process.cpuUsage().user / 1000;
function serve(milliseconds) {
  for (const end = spent() + milliseconds; spent() < end; ) for (let i = 0; i < 20; i++) checkout(i);
}

if (process.argv[3] === "worker" && isMainThread) new Worker(__filename, { argv: [process.argv[2]] });
else Promise.resolve(Number(process.argv[2])).then(serve); // with none of Node's functions beneath
