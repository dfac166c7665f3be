// reuse.js COUNT MILLISECONDS: makes functions, runs each for a while and drops it, so that the
// next ones take its place. Prints each one's name and when it ran, on the monotonic clock.
const [count, milliseconds] = process.argv.slice(2).map(Number);

for (let number = 0; number < count; number++) {
  const name = `made${number}`;
  const made = new Function(`return function ${name}(rounds) {
    let sum = ${number};
    for (let i = 0; i < rounds; i++) sum = (sum * 31 + i) | 0;
    return sum;
  }`)();
  const since = process.hrtime.bigint();

  for (const end = Date.now() + milliseconds; Date.now() < end; ) made(20000);
  console.log(`${name} ${since} ${process.hrtime.bigint()}`);
  globalThis.gc();
}
