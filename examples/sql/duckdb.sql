-- Defines the tables for DuckDB. The environment makes the choices, and each may be left out:
--
--   TABLES=tables IMAGE=checkout OLD=2.4 NEW=2.5 SINCE=2026-03-13 UNTIL=2026-03-14 \
--       duckdb -f duckdb.sql -f slower_in_release.sql
.bail on
.maxrows 100000
.maxwidth 1000
SET TimeZone = 'UTC';

CREATE TEMPORARY MACRO chosen(name, otherwise) AS coalesce(nullif(trim(getenv(name)), ''), otherwise);
-- A cast would drop a time of day in silence.
CREATE TEMPORARY MACRO chosen_day(name, otherwise) AS coalesce(
    try_strptime(chosen(name, otherwise), '%Y-%m-%d')::DATE,
    error(name || ' must be a day in UTC, such as 2026-03-14'));
SET VARIABLE tables = rtrim(chosen('TABLES', 'tables'), '/');
SET VARIABLE first_day = chosen_day('SINCE', '1970-01-01');
SET VARIABLE last_day = chosen_day('UNTIL', '9999-12-31');

CREATE TEMPORARY VIEW choice AS
SELECT replace(chosen('IMAGE', ''), '@', ':') AS wanted,
       chosen('OLD', '') AS old_release, chosen('NEW', '') AS new_release;

CREATE TEMPORARY MACRO rows_of(name) AS TABLE
SELECT *, epoch_us(time) / 1e6 AS unix_time
FROM read_parquet(getvariable('tables') || '/' || name || '/*/*.parquet',
                  hive_partitioning = true, hive_types = {'date': DATE})
WHERE date BETWEEN getvariable('first_day') AND getvariable('last_day');

CREATE TEMPORARY VIEW cpu AS FROM rows_of('cpu');
CREATE TEMPORARY VIEW wait AS FROM rows_of('wait');
CREATE TEMPORARY VIEW fault AS FROM rows_of('fault');
CREATE TEMPORARY VIEW mark AS FROM rows_of('mark');
CREATE TEMPORARY VIEW counter AS FROM rows_of('counter');
CREATE TEMPORARY VIEW event AS FROM rows_of('event');
CREATE TEMPORARY VIEW gap AS FROM rows_of('gap');
CREATE TEMPORARY VIEW region AS FROM rows_of('region');
CREATE TEMPORARY VIEW process AS FROM rows_of('process');
CREATE TEMPORARY VIEW lifecycle AS FROM rows_of('lifecycle');
CREATE TEMPORARY VIEW memory AS FROM rows_of('memory');
CREATE TEMPORARY VIEW disk AS FROM rows_of('disk');
CREATE TEMPORARY VIEW network AS FROM rows_of('network');
CREATE TEMPORARY VIEW findings AS FROM rows_of('findings');

-- An empty answer reads as good news, so a choice that fits nothing is refused.
SET VARIABLE checked = (
    SELECT error(CASE wanted WHEN '' THEN 'the tables have nothing of those days'
                 ELSE 'the tables have no image ' || wanted || ' in those days' END)
    FROM choice
    WHERE (FROM (SELECT image, container FROM counter UNION ALL SELECT image, container FROM cpu
                 UNION ALL SELECT image, container FROM event)
           SELECT true
           WHERE chosen('IMAGE', '') = ''
              OR contains('/' || replace(coalesce(image, container, '(host)'), '@', ':') || ':',
                          '/' || replace(chosen('IMAGE', ''), '@', ':') || ':')
           LIMIT 1) IS NULL);
