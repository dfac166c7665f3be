<?php
// Plays the scenes that are named as arguments. A comment in brackets marks a line for the tests.
namespace Shop;

function spin(int $turns): int
{
    for ($i = $sum = 0; $i < $turns; $i++) $sum ^= $i * 3; return $sum; // [spin]
}

class Cart
{
    public function total(int $turns): int
    {
        return spin($turns); // [total]
    }
}

function cpu_time(): float
{
    $used = getrusage();
    return $used['ru_utime.tv_sec'] + $used['ru_utime.tv_usec'] / 1e6;
}

function repeat(float $seconds): \Generator
{
    for ($end = cpu_time() + $seconds; cpu_time() < $end;) yield 300000;
}

function steady(float $seconds = 0.3): void
{
    foreach (repeat($seconds) as $turns)
        \array_map([new Cart(), 'total'], [$turns]); // [steady]
}

function produce(): \Generator
{
    foreach (repeat(0.05) as $turns)
        yield (fn() => spin($turns))(); // [produce]
}

function consume(): void
{
    foreach (produce() as $_); // [consume]
}

function in_fiber(): void
{
    if (class_exists('Fiber')) (new \Fiber(fn() => steady(0.05)))->start();
}

function nap(): void
{
    \time_nanosleep(0, 60000000); // [nap]
}

function touch(): void
{
    \str_repeat('x', time() > 0 ? 30 << 20 : 0); // [touch]
}

function collect(): void
{
    for ($all = []; count($all) < 50000; $all[] = $each->self = $each) $each = new \stdClass();
    foreach (repeat(0.05) as $_) {
        $copy = $all;
        unset($copy);
        gc_collect_cycles();
    }
}

function descend(int $depth = 1000): void
{
    $depth ? descend($depth - 1) : steady(0.05);
}

function crash(): void
{
    \exec('kill -SEGV ' . getmypid() . '; sleep 0.1'); // [crash]
}

function linger(): void
{
    echo "ready\n";
    \stream_get_line(STDIN, 80); // [linger]
}

foreach (array_slice($argv, 1) as $scene)
    ("Shop\\$scene")(); // [main]
