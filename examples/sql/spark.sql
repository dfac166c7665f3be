-- Defines the tables for Spark. Make your choices in a copy, and then:
--
--   spark-sql -i spark.sql -f slower_in_release.sql
SET tables = s3a://BUCKET/PREFIX;
SET first_day = 1970-01-01;
SET last_day = 9999-12-31;

-- An empty text chooses every image, or its last two releases.
CREATE TEMPORARY VIEW choice AS
SELECT replace('', '@', ':') AS wanted, '' AS old_release, '' AS new_release;

SET spark.sql.session.timeZone = UTC;

CREATE TEMPORARY VIEW cpu AS SELECT *, unix_micros(time) / 1e6 AS unix_time
FROM parquet.`${tables}/cpu` WHERE date BETWEEN DATE '${first_day}' AND DATE '${last_day}';
CREATE TEMPORARY VIEW wait AS SELECT *, unix_micros(time) / 1e6 AS unix_time
FROM parquet.`${tables}/wait` WHERE date BETWEEN DATE '${first_day}' AND DATE '${last_day}';
CREATE TEMPORARY VIEW fault AS SELECT *, unix_micros(time) / 1e6 AS unix_time
FROM parquet.`${tables}/fault` WHERE date BETWEEN DATE '${first_day}' AND DATE '${last_day}';
CREATE TEMPORARY VIEW mark AS SELECT *, unix_micros(time) / 1e6 AS unix_time
FROM parquet.`${tables}/mark` WHERE date BETWEEN DATE '${first_day}' AND DATE '${last_day}';
CREATE TEMPORARY VIEW counter AS SELECT *, unix_micros(time) / 1e6 AS unix_time
FROM parquet.`${tables}/counter` WHERE date BETWEEN DATE '${first_day}' AND DATE '${last_day}';
CREATE TEMPORARY VIEW event AS SELECT *, unix_micros(time) / 1e6 AS unix_time
FROM parquet.`${tables}/event` WHERE date BETWEEN DATE '${first_day}' AND DATE '${last_day}';
CREATE TEMPORARY VIEW gap AS SELECT *, unix_micros(time) / 1e6 AS unix_time
FROM parquet.`${tables}/gap` WHERE date BETWEEN DATE '${first_day}' AND DATE '${last_day}';
CREATE TEMPORARY VIEW region AS SELECT *, unix_micros(time) / 1e6 AS unix_time
FROM parquet.`${tables}/region` WHERE date BETWEEN DATE '${first_day}' AND DATE '${last_day}';
CREATE TEMPORARY VIEW process AS SELECT *, unix_micros(time) / 1e6 AS unix_time
FROM parquet.`${tables}/process` WHERE date BETWEEN DATE '${first_day}' AND DATE '${last_day}';
CREATE TEMPORARY VIEW lifecycle AS SELECT *, unix_micros(time) / 1e6 AS unix_time
FROM parquet.`${tables}/lifecycle` WHERE date BETWEEN DATE '${first_day}' AND DATE '${last_day}';
CREATE TEMPORARY VIEW memory AS SELECT *, unix_micros(time) / 1e6 AS unix_time
FROM parquet.`${tables}/memory` WHERE date BETWEEN DATE '${first_day}' AND DATE '${last_day}';
CREATE TEMPORARY VIEW disk AS SELECT *, unix_micros(time) / 1e6 AS unix_time
FROM parquet.`${tables}/disk` WHERE date BETWEEN DATE '${first_day}' AND DATE '${last_day}';
CREATE TEMPORARY VIEW network AS SELECT *, unix_micros(time) / 1e6 AS unix_time
FROM parquet.`${tables}/network` WHERE date BETWEEN DATE '${first_day}' AND DATE '${last_day}';
CREATE TEMPORARY VIEW findings AS SELECT *, unix_micros(time) / 1e6 AS unix_time
FROM parquet.`${tables}/findings` WHERE date BETWEEN DATE '${first_day}' AND DATE '${last_day}';
