// express_shop.js serve|load SOCKET: an Express application with some middleware, and its clients.
"use strict";
const crypto = require("crypto");
const http = require("http");
const [role, socketPath] = process.argv.slice(2);
const CLIENTS = 8;

/** @typedef {{name: string, price: number}} Item */

/** @type {(item: Item) => string} */
function renderItem(item) {
  return `<li>${item.name.replace(/[<>&]/g, "_")}: ${item.price.toFixed(2)}</li>`;
}

/** @type {(items: Item[]) => number} */
function total(items) {
  return items.reduce((sum, item) => sum + item.price, 0);
}

/** @type {(items: Item[]) => Item[]} */
function sortItems(items) {
  return [...items].sort((a, b) => a.price - b.price);
}

function serve() {
  const express = require("express");
  const api = express.Router();

  api.use(function authenticate(request, response, next) {
    response.locals.user = crypto.createHash("sha256").update(request.get("cookie")).digest("hex");
    next();
  });
  api.post("/basket/:id", function basket(request, response) {
    const items = sortItems(request.body);
    response.json({ id: request.params.id, total: total(items), html: items.map(renderItem).join("") });
  });
  express().use(express.json()).use("/api", api).listen(socketPath);
  process.on("SIGTERM", () => process.exit()); // so that --cpu-prof writes its file
}

function load() {
  const agent = new http.Agent({ keepAlive: true });
  const headers = { "content-type": "application/json", cookie: "user=1" };
  const body = JSON.stringify(Array.from({ length: 100 }, (_, i) => ({ name: `item <${i}>`, price: (i * 37) % 101 })));
  const ask = () =>
    http.request({ socketPath, agent, headers, method: "POST", path: "/api/basket/7" }, (response) => {
      if (response.statusCode !== 200) process.exit(1);
      response.resume().on("end", ask);
    }).end(body);

  for (let i = 0; i < CLIENTS; i++) ask();
}

({ serve, load })[role]();
