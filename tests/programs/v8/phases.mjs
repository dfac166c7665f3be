// phases.mjs PHASE...: an ES module that does one thing after another, each in its own function.
import { readSync } from "node:fs";

const MILLISECONDS = 150;
// (func (export "spin") (param i32) (loop (br_if 0 (local.tee 0 (i32.sub (local.get 0) (i32.const 1))))))
const WASM = "0061736d0100000001050160017f0003020100070801047370696e00000a10010e000340200041016b22000d000b0b";

/** @param {() => unknown} work */
function repeat(work) {
  for (const end = process.cpuUsage().user + MILLISECONDS * 1000; process.cpuUsage().user < end; ) work();
}

const phases = {
  collect() {
    let kept = [];
    repeat(function allocate() {
      kept = kept.length > 1e5 ? [] : kept;
      for (let i = 0; i < 1e4; i++) kept.push({ i });
    });
  },
  match() {
    repeat(function backtrack() {
      return /^(secret|s|e|c|r|t)*$/.test("secret".repeat(14) + "!");
    });
  },
  assemble() {
    const { spin } = new WebAssembly.Instance(new WebAssembly.Module(Buffer.from(WASM, "hex"))).exports;
    repeat(function callWasm() {
      return spin(1e6) ?? 0;
    });
  },
  touch() {
    const pages = Buffer.allocUnsafeSlow(64 << 20);
    for (let i = 0; i < pages.length; i += 4096) pages[i] = 1;
  },
  nap() {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, MILLISECONDS);
  },
  listen() {
    console.log("listening");
    readSync(0, Buffer.alloc(1));
  },
  crash() {
    process.abort();
  },
};

function runPhases() {
  for (const name of process.argv.slice(2)) phases[name]();
}

runPhases();
