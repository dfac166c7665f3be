-- What takes more time in an image's new release than in its old one, on a CPU or waiting.
-- Figures are milliseconds for each second that one container was recorded, so it does not matter
-- how many containers ran a release, or for how long.
WITH sums AS (
    SELECT recorder, instance, image, pod, container, 'cpu' AS kind,
           coalesce(own_function, '(unknown)') AS function,
           sum(CAST(weight AS DOUBLE)) / 1e9 AS seconds, sum(power(weight / 1e9, 2)) AS squares,
           0e0 AS counted, min(unix_time) AS first_seen, max(unix_time) AS last_seen
    FROM cpu
    WHERE unit = 'nanoseconds'
    GROUP BY 1, 2, 3, 4, 5, 7
    UNION ALL
    -- Queueing for a CPU is the host's doing, and a timer that keeps recurring is a chore's.
    SELECT recorder, instance, image, pod, container, 'wait', coalesce(own_function, '(unknown)'),
           sum(CAST(weight AS DOUBLE)) / 1e9, sum(power(weight / 1e9, 2)), 0e0, NULL, NULL
    FROM wait
    WHERE NOT idle AND state <> 'runnable'
      AND NOT (usual AND coalesce(target_kind, '') IN ('timer', 'poll'))
    GROUP BY 1, 2, 3, 4, 5, 7
    UNION ALL
    SELECT recorder, instance, image, pod, container, 'cpu', NULL,
           0e0, 0e0, (max(value) - min(value)) / 1e9, min(unix_time), max(unix_time)
    FROM counter
    WHERE name = 'cpu.usage_ns'
    GROUP BY 1, 2, 3, 4, 5
),
-- Each container's functions, and its row '(all)'. In Kubernetes a name tells an image's roles apart.
functions AS (
    SELECT recorder, instance, image, CASE WHEN pod IS NOT NULL THEN container END AS container,
           kind, CASE WHEN is_total THEN '(all)' ELSE function END AS function, is_total,
           sum(seconds) AS seconds, sum(squares) AS squares, sum(counted) AS counted,
           min(first_seen) AS first_seen, max(last_seen) AS last_seen
    FROM sums CROSS JOIN choice CROSS JOIN (VALUES (false), (true)) AS copies (is_total)
    WHERE CASE WHEN is_total THEN kind = 'cpu' ELSE function IS NOT NULL END
      AND image NOT LIKE 'sha256:%'
      AND (wanted = '' OR position('/' || wanted || ':' IN '/' || replace(image, '@', ':') || ':') > 0)
    GROUP BY 1, 2, 3, 4, 5, 6, 7
),
losses AS (
    SELECT recorder, max(seconds) AS lost_seconds
    FROM (SELECT recorder, sum(weight / 1e9) AS seconds
          FROM gap
          WHERE lost IN ('cpu', 'wait') AND reason <> 'rate limit'
          GROUP BY recorder, instance, cpu, lost) AS each_loss
    GROUP BY recorder
),
-- A container was recorded for that part of its life in which samples account for the CPU time
-- that the kernel counted. So neither gaps nor the time between snapshots dilute a figure.
timed AS (
    SELECT functions.*,
           coalesce(least(coalesce(lost_seconds, 0) / nullif(last_seen - first_seen, 0), 1), 0) AS lossy,
           max(CASE WHEN is_total THEN (last_seen - first_seen) *
                   CASE WHEN counted > greatest(seconds, 1) THEN seconds / counted ELSE 1 END END)
               OVER (PARTITION BY functions.recorder, instance, image, container) AS recorded
    FROM functions LEFT JOIN losses ON losses.recorder = functions.recorder
),
by_release AS (
    SELECT regexp_replace(image, '(:[^:/@]*)?(@.*)?$', '') AS repository, image, container,
           kind, function, is_total, sum(seconds) AS seconds, sum(squares) AS squares,
           sum(seconds * seconds) AS xx, sum(seconds * recorded) AS xt,
           count(*) FILTER (WHERE is_total) AS containers,
           sum(recorded) FILTER (WHERE is_total) AS t,
           sum(recorded * recorded) FILTER (WHERE is_total) AS tt,
           sum(recorded * lossy) FILTER (WHERE is_total) AS lossy,
           min(floor(first_seen / 60)) AS first_minute, max(floor(last_seen / 60)) AS last_minute
    FROM timed
    WHERE recorded > 0
    GROUP BY 1, 2, 3, 4, 5, 6
),
-- The variance is that among containers, so one odd host does not count against its release.
-- It is at least that of sampling.
rates AS (
    SELECT repository, image, container, kind, function, is_total,
           seconds / max(t) OVER release AS rate,
           greatest(squares, xx - 2 * xt * seconds / max(t) OVER release
                                + max(tt) OVER release * power(seconds / max(t) OVER release, 2))
               / power(max(t) OVER release, 2) AS variance,
           max(containers) OVER release AS containers,
           max(lossy / t) OVER release AS lossy,
           min(first_minute) OVER release AS first_minute,
           max(last_minute) OVER release AS last_minute
    FROM by_release
    WINDOW release AS (PARTITION BY image, container)
),
aged AS (
    SELECT rates.*, wanted, old_release, new_release,
           dense_rank() OVER (PARTITION BY repository, container
                              ORDER BY first_minute DESC, last_minute DESC,
                                       length(image) DESC, image DESC) AS age,
           old_release <> '' AND (':' || image LIKE '%:' || old_release
                                  OR image LIKE '%/' || old_release) AS is_named_old,
           new_release <> '' AND (':' || image LIKE '%:' || new_release
                                  OR image LIKE '%/' || new_release) AS is_named_new
    FROM rates CROSS JOIN choice
),
with_new AS (
    SELECT *, min(CASE WHEN is_named_new OR (new_release = '' AND NOT is_named_old) THEN age END)
                  OVER (PARTITION BY repository, container) AS new_age
    FROM aged
),
with_old AS (
    SELECT *, min(CASE WHEN is_named_old OR (old_release = '' AND age > new_age) THEN age END)
                  OVER (PARTITION BY repository, container) AS old_age
    FROM with_new
),
paired AS (
    SELECT repository, container, kind, function, is_total, wanted,
           max(image) FILTER (WHERE age = old_age) AS old_image,
           max(image) FILTER (WHERE age = new_age) AS new_image,
           coalesce(max(rate) FILTER (WHERE age = old_age), 0) AS old_rate,
           coalesce(max(rate) FILTER (WHERE age = new_age), 0) AS new_rate,
           coalesce(max(variance) FILTER (WHERE age = old_age), 0) AS old_variance,
           coalesce(max(variance) FILTER (WHERE age = new_age), 0) AS new_variance,
           min(containers) FILTER (WHERE age IN (old_age, new_age)) AS containers,
           max(lossy) FILTER (WHERE age IN (old_age, new_age)) AS lossy
    FROM with_old
    GROUP BY 1, 2, 3, 4, 5, 6
),
compared AS (
    SELECT container, repository, kind, function, is_total, wanted,
           old_rate, new_rate, old_variance, new_variance,
           max(old_image) OVER pair AS old_image, max(new_image) OVER pair AS new_image,
           min(containers) OVER pair AS containers, max(lossy) OVER pair AS lossy,
           4 + 8e0 / min(containers) OVER pair AS errors,
           max(CASE WHEN is_total THEN old_rate END) OVER pair AS old_cpu,
           max(CASE WHEN is_total THEN new_rate END) OVER pair AS new_cpu
    FROM paired
    WINDOW pair AS (PARTITION BY repository, container)
),
-- How the rest of the CPU time changed stands in for the load.
loaded AS (
    SELECT *, coalesce(CASE WHEN kind = 'wait' THEN new_cpu / nullif(old_cpu, 0)
                            ELSE (new_cpu - new_rate) / nullif(round(old_cpu - old_rate, 6), 0) END,
                       1) AS rest
    FROM compared
),
tested AS (
    SELECT *,
           new_rate - old_rate > greatest(0.2 * old_rate, 0.01 * old_cpu,
                                          errors * sqrt(old_variance + new_variance)) AS rose,
           old_rate - new_rate > greatest(0.2 * new_rate,
                                          errors * sqrt(old_variance + new_variance)) AS fell,
           new_rate - rest * old_rate > greatest(
               0.2 * rest * old_rate, 0.01 * rest * old_cpu,
               errors * sqrt(rest * rest * old_variance + new_variance)) AS outgrew_rest
    FROM loaded
),
judged AS (
    SELECT *,
           CASE WHEN old_image IS NULL OR new_image IS NULL THEN 'no two such releases'
                WHEN containers < 3 THEN 'unsure: under 3 containers'
                WHEN is_total AND rose THEN 'more CPU'
                WHEN is_total AND fell THEN 'less CPU'
                WHEN is_total THEN 'no clear change'
                WHEN kind = 'wait' AND lossy > 0.1 THEN 'unsure: gaps'
                WHEN rose AND outgrew_rest THEN 'slower'
                WHEN rose THEN 'rose with the rest'
                ELSE 'larger share' END AS verdict,
           row_number() OVER (PARTITION BY repository, container
                              ORDER BY is_total DESC, rose AND outgrew_rest DESC,
                                       new_rate - old_rate DESC, kind, function) AS place
    FROM tested
    WHERE CASE WHEN old_image IS NULL OR new_image IS NULL THEN is_total AND wanted <> ''
               ELSE is_total OR rose OR outgrew_rest END
)
SELECT old_image, new_image, container, kind, function,
       round(1000 * old_rate, 1) AS old_ms, round(1000 * new_rate, 1) AS new_ms, verdict
FROM (SELECT *, max(verdict = 'slower') OVER (PARTITION BY repository, container) AS is_worse
      FROM judged) AS answers
WHERE place <= 11
ORDER BY is_worse DESC, repository, container NULLS LAST, place;

-- What the answer above lacks.
SELECT reason AS not_recorded, coalesce(lost, 'all') AS stream, count(DISTINCT host) AS hosts,
       round(sum(CAST(weight AS DOUBLE)) / 1e9, 1) AS seconds, sum(count) AS events
FROM gap
WHERE lost IS NULL OR lost IN ('cpu', 'wait', 'counter')
GROUP BY 1, 2
ORDER BY seconds DESC, 1, 2;
