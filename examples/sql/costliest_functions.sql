-- The 20 functions that cost the most CPU time, in the chosen image or in all.
-- A function's time includes the libraries and the kernel that it calls.
WITH functions AS (
    SELECT coalesce(image, container, '(host)') AS image,
           coalesce(own_function, '(unknown)') AS function,
           -- A large fleet's nanoseconds do not fit an integer.
           sum(CAST(weight AS DOUBLE)) / 1e9 AS seconds,
           count(DISTINCT coalesce(host, '')) AS hosts
    FROM cpu
    WHERE unit = 'nanoseconds'
    GROUP BY 1, 2
)
SELECT image, function, round(seconds, 2) AS cpu_seconds,
       round(100 * seconds / sum(seconds) OVER (PARTITION BY image), 1) AS percent_of_image, hosts
FROM functions CROSS JOIN choice
WHERE wanted = '' OR position('/' || wanted || ':' IN '/' || replace(image, '@', ':') || ':') > 0
ORDER BY seconds DESC, image, function
LIMIT 20;

-- What the answer above lacks.
SELECT reason AS not_recorded, coalesce(lost, 'all') AS stream, count(DISTINCT host) AS hosts,
       round(sum(CAST(weight AS DOUBLE)) / 1e9, 1) AS seconds, sum(count) AS events
FROM gap
WHERE lost IS NULL OR lost IN ('cpu')
GROUP BY 1, 2
ORDER BY seconds DESC, 1, 2;
