<?php
// The public pages. A file in switches/ turns a fault on.
require 'Slim/autoload.php';
require 'Twig/autoload.php';

const PAGE = '<h1>{{ listing }}</h1>{% for seat in seats %}<p>{{ seat[0] }}: {{ seat[1] }}{% endfor %}';

function isOn(string $switch): bool
{
    return file_exists("switches/$switch");
}

function partnerUrl(int $ms): string
{
    return 'http://' . getenv('PARTNER') . "/$ms";
}

function readListing(): string
{
    $file = fopen('listing', 'c+');
    flock($file, LOCK_SH);
    return stream_get_contents($file);
}

function rebuildListing(int $ms): void
{
    $file = fopen('listing', 'c+');
    flock($file, LOCK_EX);
    fwrite($file, file_get_contents(partnerUrl($ms)));
}

function fetchReviews(int $ms): void
{
    file_get_contents(partnerUrl($ms));
}

function drawSeatMap(): string
{
    $distance = 0;
    for ($seat = 0; $seat < 3000000; $seat++) {
        $distance += sqrt($seat % 97);
    }
    return random_bytes(isOn('large-venue') ? 1200000 : 12000);
}

// The map of a large venue is more than memcached takes, so it is drawn every time.
function seatMap(): string
{
    $cache = new Memcache();
    $cache->pconnect(getenv('CACHE'), 11211, 5);
    $cache->setCompressThreshold(0);
    $key = isOn('large-venue') ? 'stadium' : 'theatre';
    $map = $cache->get($key);
    if (!$map) {
        $map = drawSeatMap();
        $cache->set($key, $map);
    }
    return $map;
}

function loadBlock(mysqli $db): array
{
    return $db->query('select id, price from seats where block = ' . rand(0, 7000))->fetch_all();
}

function loadEachSeat(mysqli $db): array
{
    $seats = [];
    for ($id = 0; $id < 500; $id++) {
        $seats[] = $db->query("select id, price from seats where id = $id")->fetch_row();
    }
    return array_slice($seats, 0, 20);
}

// A category that is its own parent overflows the C stack.
function expandCategory(int $category): array
{
    return array_map('expandCategory', [$category]);
}

function showPage(): string
{
    if (isOn('category-cycle') && rand(0, 3) == 0) {
        expandCategory(1);
    }
    seatMap();
    $db = new mysqli('p:localhost', 'root', '', 'office', 0, getenv('SITE') . '/data/ledger.sock');
    $seats = getenv('VERSION') == 2 ? loadEachSeat($db) : loadBlock($db);
    $twig = new Twig\Environment(new Twig\Loader\ArrayLoader(['page' => PAGE]), ['cache' => 'twig']);
    return $twig->render('page', ['listing' => readListing(), 'seats' => $seats]);
}

// The printer answers in a tube that is named in the job.
function awaitTicket(): string
{
    $queue = stream_socket_client('unix://queue.sock');
    $tube = uniqid('ticket');
    fwrite($queue, "watch $tube\r\nignore default\r\nput 0 0 5 " . strlen($tube)
        . "\r\n$tube\r\nreserve-with-timeout 1\r\n");
    for ($line = 0; $line < 4; $line++) {
        $reply = explode(' ', fgets($queue));
    }
    if ($reply[0] != 'RESERVED') {
        throw new RuntimeException('no ticket');
    }
    $ticket = fgets($queue);
    fwrite($queue, "delete $reply[1]\r\n");
    fgets($queue);
    return $ticket;
}

$app = new Slim\App();
$app->get('/show', fn ($request, $response) => $response->write(showPage()));
$app->get('/ticket', fn ($request, $response) => $response->write(awaitTicket()));
$app->get('/pages/listing/{ms}', fn ($request, $response, $path) => rebuildListing($path['ms']));
$app->get('/pages/reviews/{ms}', fn ($request, $response, $path) => fetchReviews($path['ms']));
$app->run();
