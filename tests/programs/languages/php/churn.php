<?php
// One request. It makes functions and a class whose names and lines hold its number, at
// the addresses that the last request's had, and logs when it began.
$round = (int)$_SERVER['ROUND'];
file_put_contents($_SERVER['LOG'], hrtime(true) . "\n", FILE_APPEND);
$source = <<<'SOURCE'
function leaf_N($n) { for ($i = $s = 0; $i < $n; $i++) $s += $i; return $s; }
function yields_N() { for ($i = 0; $i < 100; $i++) yield leaf_N(20); }
class Box_N { static function method_N() { foreach (yields_N() as $_); } }
function mapped_N() { Box_N::method_N(); }
function outer_N() { array_map('mapped_N', range(1, 100)); }
outer_N();
SOURCE;
eval(str_repeat("\n", $round % 7) . str_replace('_N', sprintf('_%06d', $round), $source));
