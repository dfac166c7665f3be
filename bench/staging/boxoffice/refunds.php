<?php
// Asks the bank for the money while its transaction holds every show's row: refunds.php MS
function refundShows(int $ms): void
{
    $db = new mysqli(getenv('LEDGER'), 'root', '', 'office');
    $db->begin_transaction();
    $db->query('update shows set sold = 0');
    file_get_contents('http://' . getenv('PARTNER') . "/$ms");
    $db->commit();
}

refundShows($argv[1]);
