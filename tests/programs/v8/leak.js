// Leaks 100 MiB in buffers, prints how much, and waits for the end of its input.
const kept = [];

function remember() {
  kept.push(Buffer.alloc(64 * 1024, 1));
}

function leak() {
  for (let i = 0; i < 100; i++) remember();
  if (kept.length < 1600) setTimeout(leak, 20);
  else console.log(`remember ${kept.length * 64 * 1024}\nready`);
}

leak();
process.stdin.resume();
