-- Hosts on which an image spends its time otherwise than on the other hosts that run it.
-- A figure is a percentage of the image's CPU time on that host, but 'CPU use' is one of a CPU.
WITH sums AS (
    -- The innermost function, since what sets a host apart is often in its kernel.
    SELECT host, recorder, image, pod, container, 'cpu' AS kind,
           coalesce(function, '(unknown)') AS what,
           sum(CAST(weight AS DOUBLE)) / 1e9 AS seconds, sum(power(weight / 1e9, 2)) AS squares,
           max(unix_time) - min(unix_time) AS lifetime
    FROM cpu
    WHERE unit = 'nanoseconds'
    GROUP BY 1, 2, 3, 4, 5, 7
    UNION ALL
    SELECT host, recorder, image, pod, container, 'wait',
           CASE WHEN cause = 'quota' THEN 'CPU quota'
                WHEN state = 'runnable' THEN 'a CPU'
                WHEN state = 'io' THEN 'disk'
                ELSE coalesce(target_kind, 'unknown') END,
           sum(CAST(weight AS DOUBLE)) / 1e9, sum(power(weight / 1e9, 2)), NULL
    FROM wait
    WHERE NOT idle AND NOT (usual AND coalesce(target_kind, '') IN ('timer', 'poll'))
    GROUP BY 1, 2, 3, 4, 5, 7
    UNION ALL
    SELECT host, recorder, image, pod, container, 'load', 'CPU use',
           (max(value) - min(value)) / 1e9, 0e0, max(unix_time) - min(unix_time)
    FROM counter
    WHERE name = 'cpu.usage_ns'
    GROUP BY host, recorder, image, pod, container, instance
),
losses AS (
    SELECT host, max(seconds) AS lost_seconds
    FROM (SELECT host, sum(weight / 1e9) AS seconds
          FROM gap
          WHERE lost = 'cpu'
          GROUP BY host, instance, cpu) AS each_loss
    GROUP BY host
),
-- In Kubernetes a container's name tells an image's roles apart.
by_host AS (
    SELECT host, coalesce(image, container) AS image,
           CASE WHEN pod IS NOT NULL THEN container END AS container, kind, what,
           sum(seconds) AS seconds, sum(squares) AS squares,
           sum(lifetime) AS lifetimes, max(lifetime) AS longest
    FROM sums CROSS JOIN choice
    WHERE container IS NOT NULL
      AND (wanted = '' OR position('/' || wanted || ':' IN
                                   '/' || replace(coalesce(image, container), '@', ':') || ':') > 0)
    GROUP BY 1, 2, 3, 4, 5
),
totals AS (
    SELECT by_host.*, coalesce(lost_seconds, 0) AS lost_seconds,
           coalesce(sum(CASE WHEN kind = 'cpu' THEN seconds END) OVER here, 0) AS cpu_seconds,
           sum(CASE WHEN kind = 'cpu' THEN squares END) OVER here AS cpu_squares,
           max(longest) OVER here AS seen,
           row_number() OVER (PARTITION BY by_host.host, image, container
                              ORDER BY kind, what) AS row_of_host
    FROM by_host LEFT JOIN losses ON losses.host = by_host.host
    WINDOW here AS (PARTITION BY by_host.host, image, container)
),
-- A host takes part if it has the worth of 200 samples. Lost samples would make its waits look
-- longer, so those are scaled down by as much as can have been lost.
shares AS (
    SELECT *, coalesce(cpu_seconds * cpu_seconds >= 200 * cpu_squares, false) AS has_enough,
           CASE kind WHEN 'load' THEN 1 / nullif(lifetimes, 0)
                     WHEN 'cpu' THEN 1 / nullif(cpu_seconds, 0)
                     ELSE greatest(1 - lost_seconds / nullif(seen, 0), 0) / nullif(cpu_seconds, 0)
           END AS scale
    FROM totals
),
ranked AS (
    SELECT host, image, container, kind, what, has_enough,
           seconds * scale AS share, sqrt(squares) * scale AS error,
           sum(CASE WHEN has_enough AND row_of_host = 1 THEN 1 ELSE 0 END)
               OVER (PARTITION BY image, container) AS hosts,
           row_number() OVER (PARTITION BY image, container, kind, what, has_enough
                              ORDER BY seconds * scale DESC NULLS LAST, host) AS place,
           row_number() OVER (PARTITION BY image, container ORDER BY host, kind, what) AS row_of_image
    FROM shares
),
-- A host without a row has a share of 0. One without counters has an unknown load.
quartiles AS (
    SELECT *,
           coalesce(max(CASE WHEN place = floor(hosts * 0.25) + 1 THEN share END) OVER peers, 0) AS high,
           coalesce(max(CASE WHEN place = floor(hosts * 0.5) + 1 THEN share END) OVER peers, 0) AS typical,
           coalesce(max(CASE WHEN place = ceil(hosts * 0.75) THEN share END) OVER peers, 0) AS low
    FROM ranked
    WINDOW peers AS (PARTITION BY image, container, kind, what, has_enough)
),
answers AS (
    SELECT CASE WHEN hosts >= 5 THEN host END AS host, image, container,
           CASE WHEN hosts >= 5 THEN kind END AS kind,
           CASE WHEN hosts >= 5 THEN what ELSE '(too few hosts to compare)' END AS what,
           CASE WHEN hosts >= 5 THEN share END AS share,
           CASE WHEN hosts >= 5 THEN typical END AS typical, hosts
    FROM quartiles
    WHERE CASE WHEN hosts < 5 THEN row_of_image = 1
               ELSE has_enough AND (kind <> 'load' OR low > 0)
                    AND share - high > greatest(3 * (high - low), 0.05, 5 * error,
                                                CASE kind WHEN 'cpu' THEN 0.5 ELSE 1 END * high)
          END
)
SELECT host, image, container, kind, what, round(100 * share, 1) AS percent,
       round(100 * typical, 1) AS typical_percent, hosts
FROM answers
ORDER BY round(share - typical, 6) DESC NULLS LAST, image, container NULLS LAST, host, kind, what
LIMIT 50;

-- What the answer above lacks.
SELECT reason AS not_recorded, coalesce(lost, 'all') AS stream, count(DISTINCT host) AS hosts,
       round(sum(CAST(weight AS DOUBLE)) / 1e9, 1) AS seconds, sum(count) AS events
FROM gap
WHERE lost IS NULL OR lost IN ('cpu', 'wait', 'counter')
GROUP BY 1, 2
ORDER BY seconds DESC, 1, 2;
