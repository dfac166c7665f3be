-- Defines what the queries read in Trino, over the tables of trino_tables.sql. Views are shared,
-- so make your choices in a copy, with a schema of your own. Run it again when a new day has begun.
--
--   trino -f trino.sql
--   trino --catalog hive --schema lookback_mine --timezone UTC -f slower_in_release.sql
CREATE SCHEMA IF NOT EXISTS hive.lookback_mine;
USE hive.lookback_mine;

-- An empty text chooses every image, or its last two releases.
CREATE OR REPLACE VIEW choice AS
SELECT replace('', '@', ':') AS wanted, VARCHAR '' AS old_release, VARCHAR '' AS new_release,
       DATE '1970-01-01' AS first_day, DATE '9999-12-31' AS last_day;

CALL hive.system.sync_partition_metadata('lookback', 'cpu', 'FULL');
CREATE OR REPLACE VIEW cpu AS SELECT t.*, to_unixtime(with_timezone(time, 'UTC')) AS unix_time
FROM hive.lookback.cpu AS t JOIN choice ON date BETWEEN first_day AND last_day;
CALL hive.system.sync_partition_metadata('lookback', 'wait', 'FULL');
CREATE OR REPLACE VIEW wait AS SELECT t.*, to_unixtime(with_timezone(time, 'UTC')) AS unix_time
FROM hive.lookback.wait AS t JOIN choice ON date BETWEEN first_day AND last_day;
CALL hive.system.sync_partition_metadata('lookback', 'counter', 'FULL');
CREATE OR REPLACE VIEW counter AS SELECT t.*, to_unixtime(with_timezone(time, 'UTC')) AS unix_time
FROM hive.lookback.counter AS t JOIN choice ON date BETWEEN first_day AND last_day;
CALL hive.system.sync_partition_metadata('lookback', 'event', 'FULL');
CREATE OR REPLACE VIEW event AS SELECT t.*, to_unixtime(with_timezone(time, 'UTC')) AS unix_time
FROM hive.lookback.event AS t JOIN choice ON date BETWEEN first_day AND last_day;
CALL hive.system.sync_partition_metadata('lookback', 'gap', 'FULL');
CREATE OR REPLACE VIEW gap AS SELECT t.*, to_unixtime(with_timezone(time, 'UTC')) AS unix_time
FROM hive.lookback.gap AS t JOIN choice ON date BETWEEN first_day AND last_day;
CALL hive.system.sync_partition_metadata('lookback', 'memory', 'FULL');
CREATE OR REPLACE VIEW memory AS SELECT t.*, to_unixtime(with_timezone(time, 'UTC')) AS unix_time
FROM hive.lookback.memory AS t JOIN choice ON date BETWEEN first_day AND last_day;
