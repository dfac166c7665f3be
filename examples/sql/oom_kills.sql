-- Every OOM kill, the latest first, and what held the most memory in its container at the time.
-- The victim need not be the holder, and the limit that was hit need not be the container's.
WITH reports AS (
    SELECT *, lag(time) OVER (PARTITION BY recorder, instance, pid ORDER BY time) AS earlier
    FROM event
    WHERE name = 'oom'
),
-- The kernel can report a victim again while it dies.
victims AS (
    SELECT time, host, recorder, instance, image, container, owner, cgroup, pid, process
    FROM reports
    WHERE earlier IS NULL OR earlier < time - INTERVAL '5' SECOND
),
readings AS (
    SELECT time, host, recorder, instance, image, container, cgroup,
           value - lag(value) OVER series AS rise, lag(time) OVER series AS earlier
    FROM counter
    WHERE name = 'memory.oom_kills'
    WINDOW series AS (PARTITION BY recorder, instance, cgroup ORDER BY time)
),
kills AS (
    SELECT time, host, recorder, instance, image, container, cgroup, pid,
           coalesce(process, '(unknown)') AS victim, time AS held_at
    FROM victims
    UNION ALL
    -- A kill that has no event, as in a gap, still shows in its cgroup's counter.
    SELECT r.time, r.host, r.recorder, r.instance, r.image, r.container, r.cgroup, NULL,
           '(' || CAST(r.rise - count(v.time) AS VARCHAR(20)) || ' counted)',
           CASE WHEN r.earlier >= r.time - INTERVAL '5' SECOND THEN r.earlier END
    FROM readings AS r
    LEFT JOIN victims AS v ON v.recorder = r.recorder
        AND v.time BETWEEN r.earlier - INTERVAL '2' SECOND AND r.time + INTERVAL '2' SECOND
        AND (r.container IS NULL OR r.instance = v.instance OR r.container = v.owner)
    WHERE r.rise > 0
    GROUP BY 1, 2, 3, 4, 5, 6, 7, r.rise, r.earlier
    HAVING r.rise > count(v.time)
),
-- All that is known of the kill's host from the minutes before. Censuses come every 30 s at least.
facts AS (
    SELECT k.*, f.what, f.amount, f.process AS holder, f.function,
           coalesce(f.container, f.process || ' (host)') AS place, f.time AS known_at,
           coalesce(f.instance = k.instance, f.container IS NULL AND k.container IS NULL
                                             AND f.cgroup = k.cgroup) AS is_inside,
           max(f.time) OVER (PARTITION BY k.recorder, k.time, k.pid, k.cgroup, f.what, f.pid,
                                          CASE WHEN f.what = 'limit' THEN f.instance END) AS latest,
           max(CASE WHEN f.what = 'death' THEN f.time END)
               OVER (PARTITION BY k.recorder, k.time, k.pid, k.cgroup, f.pid) AS died_at
    -- Joining by the minute too keeps a crash loop from pairing each kill with all of the day.
    FROM kills AS k CROSS JOIN (VALUES (0), (1), (2)) AS back (minutes)
    LEFT JOIN (SELECT 'census' AS what, recorder, time, instance, container, cgroup, pid, process,
                      coalesce(own_function, '(unknown)') AS function, weight AS amount
               FROM memory
               UNION ALL
               SELECT 'limit', recorder, time, instance, container, cgroup, NULL, NULL, NULL, value
               FROM counter
               WHERE name = 'memory.limit'
               UNION ALL
               -- A victim's census outlives it by a minute.
               SELECT 'death', recorder, time, instance, container, cgroup, pid, process, NULL, NULL
               FROM victims) AS f
        ON f.recorder = k.recorder
        AND date_trunc('minute', f.time) = date_trunc('minute', k.held_at - minutes * INTERVAL '1' MINUTE)
        AND f.time BETWEEN k.held_at - INTERVAL '2' MINUTE AND k.held_at
),
held AS (
    SELECT time, host, recorder, image, container, cgroup, pid, victim,
           what, is_inside, place, holder, function,
           sum(CASE WHEN what = 'census' AND known_at <= died_at
                         AND died_at < time - INTERVAL '1' SECOND
                    THEN NULL ELSE nullif(amount, 0) END) / 1048576e0 AS mib
    FROM facts
    WHERE known_at = latest OR what IS NULL
    GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13
),
sized AS (
    SELECT *, what = 'census' AND is_inside AND mib IS NOT NULL AS is_holder,
           sum(CASE WHEN what = 'census' THEN mib END)
               OVER (PARTITION BY recorder, time, pid, cgroup, place) AS place_mib
    FROM held
),
ranked AS (
    SELECT *,
           row_number() OVER (PARTITION BY recorder, time, pid, cgroup, is_holder
                              ORDER BY mib DESC NULLS LAST, holder, function) AS by_function,
           rank() OVER (PARTITION BY recorder, time, pid, cgroup
                        ORDER BY place_mib DESC NULLS LAST) AS by_place
    FROM sized
)
SELECT date_trunc('second', time) AS killed_at, host, coalesce(container, cgroup) AS container,
       victim, pid,
       round(max(mib) FILTER (WHERE what = 'limit' AND is_inside)) AS limit_mib,
       round(sum(mib) FILTER (WHERE is_holder)) AS held_mib,
       max(holder) FILTER (WHERE is_holder AND by_function = 1) AS holder,
       max(function) FILTER (WHERE is_holder AND by_function = 1) AS function,
       round(max(mib) FILTER (WHERE is_holder)) AS its_mib,
       min(place) FILTER (WHERE by_place = 1 AND place_mib > 0) AS largest_on_host
FROM ranked CROSS JOIN choice
WHERE wanted = '' OR position('/' || wanted || ':' IN
                              '/' || replace(coalesce(image, container, '(host)'), '@', ':') || ':') > 0
GROUP BY time, host, recorder, ranked.container, cgroup, victim, pid
ORDER BY time DESC, host, pid NULLS LAST, cgroup;

-- What the answer above lacks.
SELECT reason AS not_recorded, coalesce(lost, 'all') AS stream, count(DISTINCT host) AS hosts,
       round(sum(CAST(weight AS DOUBLE)) / 1e9, 1) AS seconds, sum(count) AS events
FROM gap
WHERE lost IS NULL OR lost IN ('event', 'memory', 'counter')
GROUP BY 1, 2
ORDER BY seconds DESC, 1, 2;
