-- Defines the tables for Trino's Hive connector, once. The catalog hive needs these properties:
--
--   hive.timestamp-precision=MICROSECONDS
--   hive.parquet.time-zone=UTC
--
--   sed 's|BUCKET/PREFIX|incidents/prod|' trino_tables.sql | trino
--
-- A table has no rows until Trino is told of its days. trino.sql does that for those that it uses:
--
--   CALL hive.system.sync_partition_metadata('lookback', 'disk', 'FULL')
CREATE SCHEMA IF NOT EXISTS hive.lookback;

CREATE TABLE IF NOT EXISTS hive.lookback.counter (
    host VARCHAR, recorder VARCHAR, stream VARCHAR, time TIMESTAMP(6), pid BIGINT, tid BIGINT,
    comm VARCHAR, process VARCHAR, container VARCHAR, instance BIGINT, container_id VARCHAR,
    runtime VARCHAR, image VARCHAR, pod VARCHAR, pod_namespace VARCHAR, owner VARCHAR, cid BIGINT,
    cgroup VARCHAR, source VARCHAR, device VARCHAR, port BIGINT, name VARCHAR, value BIGINT,
    unit VARCHAR, is_level BOOLEAN, date DATE
) WITH (format = 'PARQUET', partitioned_by = ARRAY['date'],
        external_location = 's3://BUCKET/PREFIX/counter');

CREATE TABLE IF NOT EXISTS hive.lookback.cpu (
    host VARCHAR, recorder VARCHAR, stream VARCHAR, time TIMESTAMP(6), pid BIGINT, tid BIGINT,
    comm VARCHAR, process VARCHAR, container VARCHAR, instance BIGINT, container_id VARCHAR,
    runtime VARCHAR, image VARCHAR, pod VARCHAR, pod_namespace VARCHAR, owner VARCHAR, cid BIGINT,
    cgroup VARCHAR, cpu BIGINT, weight BIGINT, stack ARRAY(VARCHAR), stack_end VARCHAR,
    activity VARCHAR, own_function VARCHAR, function VARCHAR, binary_path VARCHAR, unit VARCHAR,
    date DATE
) WITH (format = 'PARQUET', partitioned_by = ARRAY['date'],
        external_location = 's3://BUCKET/PREFIX/cpu');

CREATE TABLE IF NOT EXISTS hive.lookback.disk (
    host VARCHAR, recorder VARCHAR, stream VARCHAR, time TIMESTAMP(6), pid BIGINT, tid BIGINT,
    comm VARCHAR, process VARCHAR, container VARCHAR, instance BIGINT, container_id VARCHAR,
    runtime VARCHAR, image VARCHAR, pod VARCHAR, pod_namespace VARCHAR, owner VARCHAR, cid BIGINT,
    cgroup VARCHAR, weight BIGINT, device VARCHAR, direction VARCHAR, operations BIGINT,
    latency BIGINT, longest BIGINT, date DATE
) WITH (format = 'PARQUET', partitioned_by = ARRAY['date'],
        external_location = 's3://BUCKET/PREFIX/disk');

CREATE TABLE IF NOT EXISTS hive.lookback.event (
    host VARCHAR, recorder VARCHAR, stream VARCHAR, time TIMESTAMP(6), pid BIGINT, tid BIGINT,
    comm VARCHAR, process VARCHAR, container VARCHAR, instance BIGINT, container_id VARCHAR,
    runtime VARCHAR, image VARCHAR, pod VARCHAR, pod_namespace VARCHAR, owner VARCHAR, cid BIGINT,
    cgroup VARCHAR, cpu BIGINT, weight BIGINT, stack ARRAY(VARCHAR), stack_end VARCHAR,
    activity VARCHAR, name VARCHAR, value BIGINT, address VARCHAR, page_size BIGINT,
    code_page_size BIGINT, mapping VARCHAR, own_function VARCHAR, function VARCHAR,
    binary_path VARCHAR, date DATE
) WITH (format = 'PARQUET', partitioned_by = ARRAY['date'],
        external_location = 's3://BUCKET/PREFIX/event');

CREATE TABLE IF NOT EXISTS hive.lookback.fault (
    host VARCHAR, recorder VARCHAR, stream VARCHAR, time TIMESTAMP(6), pid BIGINT, tid BIGINT,
    comm VARCHAR, process VARCHAR, container VARCHAR, instance BIGINT, container_id VARCHAR,
    runtime VARCHAR, image VARCHAR, pod VARCHAR, pod_namespace VARCHAR, owner VARCHAR, cid BIGINT,
    cgroup VARCHAR, cpu BIGINT, weight BIGINT, stack ARRAY(VARCHAR), stack_end VARCHAR,
    activity VARCHAR, name VARCHAR, address VARCHAR, page_size BIGINT, code_page_size BIGINT,
    mapping VARCHAR, own_function VARCHAR, function VARCHAR, binary_path VARCHAR, date DATE
) WITH (format = 'PARQUET', partitioned_by = ARRAY['date'],
        external_location = 's3://BUCKET/PREFIX/fault');

CREATE TABLE IF NOT EXISTS hive.lookback.findings (
    host VARCHAR, recorder VARCHAR, time TIMESTAMP(6), duration BIGINT, rank BIGINT, kind VARCHAR,
    container VARCHAR, instance BIGINT, image VARCHAR, pod VARCHAR, pod_namespace VARCHAR,
    function VARCHAR, chain ARRAY(VARCHAR), summary VARCHAR, detail VARCHAR, command VARCHAR,
    date DATE
) WITH (format = 'PARQUET', partitioned_by = ARRAY['date'],
        external_location = 's3://BUCKET/PREFIX/findings');

CREATE TABLE IF NOT EXISTS hive.lookback.gap (
    host VARCHAR, recorder VARCHAR, stream VARCHAR, time TIMESTAMP(6), duration BIGINT,
    lost VARCHAR, reason VARCHAR, count BIGINT, cpu BIGINT, pid BIGINT, tid BIGINT, comm VARCHAR,
    process VARCHAR, container VARCHAR, instance BIGINT, container_id VARCHAR, runtime VARCHAR,
    image VARCHAR, pod VARCHAR, pod_namespace VARCHAR, owner VARCHAR, cid BIGINT, cgroup VARCHAR,
    weight BIGINT, began TIMESTAMP(6), continued BOOLEAN, date DATE
) WITH (format = 'PARQUET', partitioned_by = ARRAY['date'],
        external_location = 's3://BUCKET/PREFIX/gap');

CREATE TABLE IF NOT EXISTS hive.lookback.lifecycle (
    host VARCHAR, recorder VARCHAR, stream VARCHAR, time TIMESTAMP(6), pid BIGINT, tid BIGINT,
    comm VARCHAR, process VARCHAR, container VARCHAR, instance BIGINT, container_id VARCHAR,
    runtime VARCHAR, image VARCHAR, pod VARCHAR, pod_namespace VARCHAR, owner VARCHAR, cid BIGINT,
    cgroup VARCHAR, kind VARCHAR, duration BIGINT, other ROW(pid BIGINT, tid BIGINT, comm VARCHAR,
    process VARCHAR, container VARCHAR, instance BIGINT, container_id VARCHAR, runtime VARCHAR,
    image VARCHAR, pod VARCHAR, pod_namespace VARCHAR, owner VARCHAR, cid BIGINT, cgroup VARCHAR),
    date DATE
) WITH (format = 'PARQUET', partitioned_by = ARRAY['date'],
        external_location = 's3://BUCKET/PREFIX/lifecycle');

CREATE TABLE IF NOT EXISTS hive.lookback.mark (
    host VARCHAR, recorder VARCHAR, stream VARCHAR, time TIMESTAMP(6), pid BIGINT, tid BIGINT,
    comm VARCHAR, process VARCHAR, container VARCHAR, instance BIGINT, container_id VARCHAR,
    runtime VARCHAR, image VARCHAR, pod VARCHAR, pod_namespace VARCHAR, owner VARCHAR, cid BIGINT,
    cgroup VARCHAR, cpu BIGINT, kind VARCHAR, name VARCHAR, value BIGINT, duration BIGINT,
    ongoing BOOLEAN, trace_id VARCHAR, span_id VARCHAR, weight BIGINT, began TIMESTAMP(6),
    continued BOOLEAN, date DATE
) WITH (format = 'PARQUET', partitioned_by = ARRAY['date'],
        external_location = 's3://BUCKET/PREFIX/mark');

CREATE TABLE IF NOT EXISTS hive.lookback.memory (
    host VARCHAR, recorder VARCHAR, stream VARCHAR, time TIMESTAMP(6), pid BIGINT, tid BIGINT,
    comm VARCHAR, process VARCHAR, container VARCHAR, instance BIGINT, container_id VARCHAR,
    runtime VARCHAR, image VARCHAR, pod VARCHAR, pod_namespace VARCHAR, owner VARCHAR, cid BIGINT,
    cgroup VARCHAR, weight BIGINT, stack ARRAY(VARCHAR), stack_end VARCHAR, backing VARCHAR,
    own_function VARCHAR, function VARCHAR, binary_path VARCHAR, date DATE
) WITH (format = 'PARQUET', partitioned_by = ARRAY['date'],
        external_location = 's3://BUCKET/PREFIX/memory');

CREATE TABLE IF NOT EXISTS hive.lookback.network (
    host VARCHAR, recorder VARCHAR, stream VARCHAR, time TIMESTAMP(6), pid BIGINT, tid BIGINT,
    comm VARCHAR, process VARCHAR, container VARCHAR, instance BIGINT, container_id VARCHAR,
    runtime VARCHAR, image VARCHAR, pod VARCHAR, pod_namespace VARCHAR, owner VARCHAR, cid BIGINT,
    cgroup VARCHAR, weight BIGINT, kind VARCHAR, reason VARCHAR, target VARCHAR, peer VARCHAR,
    connection VARCHAR, date DATE
) WITH (format = 'PARQUET', partitioned_by = ARRAY['date'],
        external_location = 's3://BUCKET/PREFIX/network');

CREATE TABLE IF NOT EXISTS hive.lookback.process (
    host VARCHAR, recorder VARCHAR, stream VARCHAR, time TIMESTAMP(6), pid BIGINT, tid BIGINT,
    comm VARCHAR, process VARCHAR, container VARCHAR, instance BIGINT, container_id VARCHAR,
    runtime VARCHAR, image VARCHAR, pod VARCHAR, pod_namespace VARCHAR, owner VARCHAR, cid BIGINT,
    cgroup VARCHAR, weight BIGINT, kind VARCHAR, name VARCHAR, parent BIGINT, status BIGINT,
    signal BIGINT, duration BIGINT, arguments VARCHAR, other ROW(pid BIGINT, tid BIGINT,
    comm VARCHAR, process VARCHAR, container VARCHAR, instance BIGINT, container_id VARCHAR,
    runtime VARCHAR, image VARCHAR, pod VARCHAR, pod_namespace VARCHAR, owner VARCHAR, cid BIGINT,
    cgroup VARCHAR), date DATE
) WITH (format = 'PARQUET', partitioned_by = ARRAY['date'],
        external_location = 's3://BUCKET/PREFIX/process');

CREATE TABLE IF NOT EXISTS hive.lookback.region (
    host VARCHAR, recorder VARCHAR, stream VARCHAR, time TIMESTAMP(6), pid BIGINT, tid BIGINT,
    comm VARCHAR, process VARCHAR, container VARCHAR, instance BIGINT, container_id VARCHAR,
    runtime VARCHAR, image VARCHAR, pod VARCHAR, pod_namespace VARCHAR, owner VARCHAR, cid BIGINT,
    cgroup VARCHAR, address VARCHAR, size BIGINT, mapping VARCHAR, backing VARCHAR, basis VARCHAR,
    thp VARCHAR, small_bytes BIGINT, huge_bytes BIGINT, huge_page_size BIGINT, date DATE
) WITH (format = 'PARQUET', partitioned_by = ARRAY['date'],
        external_location = 's3://BUCKET/PREFIX/region');

CREATE TABLE IF NOT EXISTS hive.lookback.wait (
    host VARCHAR, recorder VARCHAR, stream VARCHAR, time TIMESTAMP(6), pid BIGINT, tid BIGINT,
    comm VARCHAR, process VARCHAR, container VARCHAR, instance BIGINT, container_id VARCHAR,
    runtime VARCHAR, image VARCHAR, pod VARCHAR, pod_namespace VARCHAR, owner VARCHAR, cid BIGINT,
    cgroup VARCHAR, cpu BIGINT, weight BIGINT, stack ARRAY(VARCHAR), stack_end VARCHAR,
    activity VARCHAR, duration BIGINT, state VARCHAR, ongoing BOOLEAN, cause VARCHAR,
    other ROW(pid BIGINT, tid BIGINT, comm VARCHAR, process VARCHAR, container VARCHAR,
    instance BIGINT, container_id VARCHAR, runtime VARCHAR, image VARCHAR, pod VARCHAR,
    pod_namespace VARCHAR, owner VARCHAR, cid BIGINT, cgroup VARCHAR, stack ARRAY(VARCHAR),
    own_function VARCHAR), target_kind VARCHAR, target VARCHAR, holder ROW(pid BIGINT, tid BIGINT,
    comm VARCHAR, process VARCHAR, container VARCHAR, instance BIGINT, container_id VARCHAR,
    runtime VARCHAR, image VARCHAR, pod VARCHAR, pod_namespace VARCHAR, owner VARCHAR, cid BIGINT,
    cgroup VARCHAR), peer VARCHAR, count BIGINT, connection VARCHAR, since_request BIGINT,
    own_function VARCHAR, called VARCHAR, usual BOOLEAN, idle BOOLEAN, began TIMESTAMP(6),
    continued BOOLEAN, date DATE
) WITH (format = 'PARQUET', partitioned_by = ARRAY['date'],
        external_location = 's3://BUCKET/PREFIX/wait');
