// The shop's search. /fault/NAME/MILLISECONDS has it do something unusual.
const { execFileSync } = require("node:child_process");
const { pbkdf2Sync } = require("node:crypto");
const http = require("node:http");
const express = require("express");

const agent = new http.Agent({ keepAlive: true });
const titles = Array.from({ length: 2000 }, (_, number) => `book ${number * 7919}`);
const feed = JSON.stringify(titles.map((title) => ({ title, tags: title.split("") })));
/** @type {Buffer[]} */
const remembered = [];
let leaks = false;

/** @returns {Promise<string>} */
function askStock() {
  return new Promise((resolve, reject) => {
    http
      .get(`http://${process.env.STOCK}/stock`, { agent }, (reply) => {
        reply.resume().on("end", () => resolve(String(reply.statusCode)));
      })
      .on("error", reject);
  });
}

/** @param {string} word */
function rank(word) {
  return titles.filter((title) => title.includes(word)).sort();
}

function rememberQuery() {
  remembered.push(Buffer.alloc(2_000_000, 1));
}

/** @param {number} end */
function hashPassword(end) {
  while (Date.now() < end) pbkdf2Sync("word", "salt", 50000, 32, "sha256");
}

/** @param {number} end */
function parseFeed(end) {
  while (Date.now() < end) JSON.parse(feed);
}

/** @param {number} end */
function convertImage(end) {
  execFileSync("sleep", [String((end - Date.now()) / 1000)]);
}

/** @type {Record<string, (end: number) => void>} */
const faults = { hash: hashPassword, feed: parseFeed, convert: convertImage, leak: () => (leaks = true) };

express()
  .get("/search", async (_, reply) => {
    if (leaks) rememberQuery();
    reply.json({ found: rank(String(Date.now() % 100)).slice(0, 20), stock: await askStock() });
  })
  .get("/fault/:name/:milliseconds", (request, reply) => {
    faults[request.params.name](Date.now() + Number(request.params.milliseconds));
    reply.end();
  })
  .listen(80);
