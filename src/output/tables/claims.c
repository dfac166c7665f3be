#include "output/tables/claims.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/io/atomic_file.h"
#include "base/io/file.h"
#include "base/text.h"
#include "model/table_files.h"

#define LONGEST_HOST 48
#define PLAIN_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

/*
 * A recorder forgets its old readings of the clock, so a claim has its file's first and last. Files
 * that overlap share one of those.
 */
struct lb_stored_claim {
	uint32_t table, host, selection, tenant, ends_file;
	uint32_t readings[2];
	uint64_t between_readings;
	struct lb_range stretches;
	int64_t since, until; /* from the first reading */
	size_t earlier[2];    /* with that reading: an index, plus one */
};

const char *lb_table_name(unsigned table)
{
	return table == LB_FINDINGS_TABLE ? "findings" : lb_stream_schemas[table].name;
}

static uint32_t hash_host(const char *host)
{
	return host ? (uint32_t)lb_stable_hash(host, strlen(host)) ?: 1 : 0;
}

static uint32_t hash_reading(const struct lb_clock_point *point)
{
	return lb_stable_hash(&point->wall, sizeof(point->wall));
}

uint64_t lb_claimant_id(const struct lb_claimant *claimant)
{
	return (uint64_t)hash_host(claimant->host) << 32 |
	       hash_reading(claimant->meta->clock.items);
}

struct lb_claim_name lb_claim_name(const struct lb_claims *claims,
				   const struct lb_claimant *claimant, struct lb_range time)
{
	const struct lb_clock_point *first = claimant->meta->clock.items;
	const struct lb_clock_point *last = first + claimant->meta->clock.count - 1;
	char host[LONGEST_HOST + 1], date[20];
	struct lb_claim_name name;
	uint64_t wall = 0;
	struct tm utc;

	/* Engines skip a name that begins with a dot or an underscore. */
	lb_copy_text(host, sizeof(host), claimant->host ?: "unknown");
	for (char *letter = host; *letter; letter++)
		if (!strchr(letter == host ? PLAIN_LETTERS : PLAIN_LETTERS ".-", *letter))
			*letter = 'x';
	lb_meta_wall_time(claimant->meta, time.since, &wall);
	strftime(date, sizeof(date), "%Y%m%dT%H%M%SZ", gmtime_r(&(time_t){wall / LB_SECOND}, &utc));
	snprintf(name.text, sizeof(name.text),
		 "%s-%s_%x.%x.%x.%x.%x.%" PRIx64 LB_TABLE_STRETCHES "%" PRId64 ".%" PRId64
		 ".%d" LB_TABLE_SUFFIX,
		 host, date, hash_host(claimant->host), claims->selection, claimant->tenant,
		 hash_reading(first), hash_reading(last), last->time - first->time,
		 claimant->stretches.since, claimant->stretches.until, time.since - first->time,
		 time.until - first->time, time.until >= claimant->meta->covered.until);
	return name;
}

static bool parse_name(const char *name, struct lb_stored_claim *claim)
{
	int length = 0;

	sscanf(name,
	       "%*[^_]_%8x.%8x.%8x.%8x.%8x.%16" SCNx64 "_%20" SCNd64 ".%20" SCNd64 "_%20" SCNd64
	       ".%20" SCNd64 ".%1u%n",
	       &claim->host, &claim->selection, &claim->tenant, &claim->readings[0],
	       &claim->readings[1], &claim->between_readings, (int64_t *)&claim->stretches.since,
	       (int64_t *)&claim->stretches.until, &claim->since, &claim->until, &claim->ends_file,
	       &length);
	return length && (!name[length] || !strcmp(name + length, LB_TABLE_SUFFIX));
}

struct lb_error *lb_claims_expect(struct lb_claims *claims, const char *host)
{
	return lb_map_put(&claims->hosts, hash_host(host), true) ? NULL : lb_error_no_memory();
}

struct lb_error *lb_claims_add(struct lb_claims *claims, unsigned table, const char *name)
{
	struct lb_stored_claim claim = {table};

	if (!parse_name(name, &claim))
		return NULL;
	if (claim.selection != claims->selection)
		return lb_error_hint(
			lb_error_new("the tables in %s were written with other filters, so these "
				     "rows cannot join them",
				     claims->directory),
			"choose another directory; only --since, --until, --stream and --host may "
			"differ");
	if (claim.host && !lb_map_get(&claims->hosts, claim.host) && !lb_map_get(&claims->hosts, 0))
		return NULL;
	for (size_t i = 0; i < LB_COUNT(claim.readings); i++)
		claim.earlier[i] = lb_map_get(&claims->latest, claim.readings[i]);
	return lb_vector_push(&claims->all, claim) &&
			       lb_map_put(&claims->latest, claim.readings[0], claims->all.count) &&
			       lb_map_put(&claims->latest, claim.readings[1], claims->all.count)
		       ? NULL
		       : lb_error_no_memory();
}

static struct lb_error *make_directory(const char *path)
{
	if (mkdir(path, 0700) == 0)
		lb_sync_name(path);
	else if (errno != EEXIST)
		return lb_error_os(errno, "cannot make %s", path);
	return NULL;
}

/* Makes the two levels above `name`. */
static struct lb_error *prepare_path(const struct lb_claims *claims, const char *outer,
				     const char *inner, const char *name, char **result)
{
	LB_AUTOFREE char *path = lb_aprintf("%s/%s/%s/%s", claims->directory, outer, inner, name);

	if (!path)
		return lb_error_no_memory();
	for (char *end = path + strlen(claims->directory); (end = strchr(end + 1, '/'));
	     *end = '/') {
		*end = '\0';
		LB_TRY(make_directory(path));
	}
	*result = LB_STEAL(path);
	return NULL;
}

struct lb_error *lb_claims_path(struct lb_claims *claims, unsigned table, uint64_t wall,
				const char *name, char **path)
{
	char partition[24];
	struct tm utc;

	strftime(partition, sizeof(partition), "date=%Y-%m-%d",
		 gmtime_r(&(time_t){wall / LB_SECOND}, &utc));
	claims->has_files[table] = true;
	return prepare_path(claims, lb_table_name(table), partition, name, path);
}

struct lb_error *lb_claims_add_empty(struct lb_claims *claims, unsigned table, const char *name)
{
	LB_AUTOFREE char *path = NULL;

	LB_TRY(prepare_path(claims, LB_TABLE_CLAIMS, lb_table_name(table), name, &path));
	path[strlen(path) - strlen(LB_TABLE_SUFFIX)] = '\0';

	LB_AUTOCLOSE int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	return fd < 0 ? lb_error_os(errno, "cannot write %s", path)
		      : lb_claims_add(claims, table, name);
}

static struct lb_error *add_listed(void *claims, const struct lb_table_file *file)
{
	unsigned table = 0;

	while (table < LB_TABLES && strcmp(lb_table_name(table), file->table) != 0)
		table++;
	if (table == LB_TABLES)
		return NULL;
	((struct lb_claims *)claims)->has_files[table] |=
		!file->is_claim || !strcmp(file->name, LB_EMPTY_TABLE);
	return lb_claims_add(claims, table, file->name);
}

struct lb_error *lb_claims_open(struct lb_claims *claims)
{
	LB_TRY(make_directory(claims->directory));
	claims->lock_fd = lb_open(claims->directory, O_RDONLY | O_DIRECTORY);
	if (claims->lock_fd < 0)
		return lb_error_os(errno, "cannot write tables to %s", claims->directory);
	claims->is_locked = true;
	/* Some network file systems have no locks on directories. */
	TEMP_FAILURE_RETRY(flock(claims->lock_fd, LOCK_EX));
	return lb_list_table_files(claims->directory, add_listed, claims);
}

void lb_claims_release(struct lb_claims *claims)
{
	if (claims->is_locked)
		lb_close(&claims->lock_fd);
	lb_map_release(&claims->hosts);
	lb_map_release(&claims->latest);
	lb_vector_release(&claims->all);
}

static uint64_t time_after(uint64_t base, int64_t offset)
{
	return LB_MAX((int64_t)(base + offset), 0);
}

static int compare_claims(const void *left, const void *right)
{
	const struct lb_claim *a = left, *b = right;

	return LB_COMPARE(a->time.since, b->time.since);
}

struct lb_error *lb_claims_find(const struct lb_claims *claims, const struct lb_claimant *claimant,
				struct lb_range range, lb_claim_list *found)
{
	uint32_t host = hash_host(claimant->host);

	found->count = 0;
	lb_vector_for_each(point, &claimant->meta->clock) {
		uint32_t reading = hash_reading(point);

		for (size_t next = lb_map_get(&claims->latest, reading); next;) {
			const struct lb_stored_claim *stored = &claims->all.items[next - 1];
			bool is_last = stored->readings[0] != reading;
			uint64_t base = point->time - (is_last ? stored->between_readings : 0);
			struct lb_claim claim = {
				stored->table,
				{time_after(base, stored->since), time_after(base, stored->until)},
				stored->stretches.since && claimant->stretches.since &&
					!lb_ranges_overlap(stored->stretches, claimant->stretches),
				stored->tenant,
				stored->ends_file,
			};

			next = stored->earlier[is_last];
			if ((!host || !stored->host || host == stored->host) &&
			    lb_ranges_overlap(claim.time, range) && !lb_vector_push(found, claim))
				return lb_error_no_memory();
		}
	}
	lb_vector_sort(found, compare_claims);
	return NULL;
}
