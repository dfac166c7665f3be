-- Who waited for whom, with the most unusual waiting first. Idle threads are left out.
WITH parts AS (
    SELECT host, recorder, tid, began, time, weight, count, usual, idle,
           ongoing OR continued AS is_split,
           coalesce(image, container, '(host)') AS image,
           coalesce(container, process || ' (host)', '(host)') AS waiter,
           -- A thread can lose its CPU anywhere.
           CASE WHEN state = 'runnable' THEN '(any)'
                ELSE coalesce(own_function, '(unknown)') END AS function,
           CASE WHEN state = 'runnable' THEN 'a CPU'
                WHEN state = 'io' THEN 'disk'
                ELSE coalesce(target_kind, 'unknown') END AS waited_on,
           CASE WHEN cause = 'quota' THEN '(its CPU quota)'
                WHEN holder.pid IS NOT NULL
                    THEN coalesce(holder.container, holder.process || ' (host)', '(host)')
                WHEN peer <> 'outside' THEN peer
                -- Whoever delivers a disk's or another machine's answer is not its cause.
                WHEN state = 'io' THEN coalesce(target, '(unknown)')
                WHEN connection = 'opened' AND peer IS NULL AND other.container IS NULL
                    THEN coalesce(target, '(unknown)')
                WHEN cause = 'task'
                    THEN coalesce(other.container, other.process || ' (host)', '(host)')
                WHEN cause = 'outside' OR peer = 'outside' THEN '(not recorded)'
                WHEN ongoing THEN '(still waiting)'
                ELSE '(unknown)' END AS waited_for,
           CASE WHEN state = 'sleeping' AND (holder.pid IS NULL OR holder.tid = other.tid)
                     AND (peer = other.container OR peer IS NULL AND
                          (other.container IS NOT NULL OR coalesce(connection, '') <> 'opened'))
                THEN coalesce(other.own_function, '') ELSE '' END AS woken_from
    FROM wait
),
waits AS (
    SELECT host, image, waiter, weight, count, function, waited_on, waited_for, woken_from, usual, idle
    FROM parts
    WHERE NOT is_split
    UNION ALL
    -- A wait has a row in each file that it reaches into, and only the last knows how it ended.
    SELECT host, image, waiter, sum(weight), sum(count), max_by(function, time),
           max_by(waited_on, time), max_by(waited_for, time), max_by(woken_from, time),
           max_by(usual, time), max_by(idle, time)
    FROM parts
    WHERE is_split
    GROUP BY host, image, waiter, recorder, tid, began
),
by_host AS (
    SELECT waiter, function, waited_on, waited_for, woken_from, host,
           sum(CASE WHEN usual THEN 0e0 ELSE weight END) AS unusual,
           sum(CAST(weight AS DOUBLE)) AS total, sum(count) AS waits
    FROM waits CROSS JOIN choice
    WHERE NOT idle AND NOT (usual AND waited_on IN ('timer', 'poll'))
      AND (wanted = '' OR position('/' || wanted || ':' IN '/' || replace(image, '@', ':') || ':') > 0)
    GROUP BY 1, 2, 3, 4, 5, 6
),
ranked AS (
    SELECT *, row_number() OVER (PARTITION BY waiter, function, waited_on, waited_for, woken_from
                                 ORDER BY unusual DESC, total DESC, host) AS place
    FROM by_host
)
SELECT waiter, function, waited_on, waited_for, nullif(woken_from, '') AS woken_from,
       round(sum(unusual) / 1e9, 2) AS unusual_seconds, round(sum(total) / 1e9, 2) AS seconds,
       sum(waits) AS waits, count(*) AS hosts, max(host) FILTER (WHERE place = 1) AS worst_host
FROM ranked
GROUP BY 1, 2, 3, 4, 5
ORDER BY unusual_seconds DESC, seconds DESC, 1, 2, 3, 4, 5 NULLS LAST
LIMIT 20;

-- What the answer above lacks.
SELECT reason AS not_recorded, coalesce(lost, 'all') AS stream, count(DISTINCT host) AS hosts,
       round(sum(CAST(weight AS DOUBLE)) / 1e9, 1) AS seconds, sum(count) AS events
FROM gap
WHERE lost IS NULL OR lost IN ('wait')
GROUP BY 1, 2
ORDER BY seconds DESC, 1, 2;
