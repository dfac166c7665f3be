#include <fcntl.h>
#include <linux/capability.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "host/memory/page_flags.h"
#include "host/memory/regions.h"
#include "host/proc.h"

/* Of each mapping. A share of its bytes is then right to a few percent. */
#define MAX_PIECES 256

/* A piece is an aligned range of the size of a transparent huge page. */
struct survey {
	struct lb_region_reader *reader;
	const struct lb_footprint *process;
	int pagemap;
	int page_flags;
	uint64_t page_size;
	uint64_t piece_size;
	uint64_t *entries; /* one for each page of a piece */
	bool late;
};

/* Adds a whole piece to `region` if it lies in huge pages. */
static bool add_if_huge(const struct survey *survey, struct lb_region *region)
{
	uint64_t pages = survey->piece_size / survey->page_size;
	uint64_t first = survey->entries[0] & LB_PAGEMAP_FRAME_MASK;
	uint64_t middle = survey->entries[pages / 2] & LB_PAGEMAP_FRAME_MASK;
	uint64_t flags = lb_page_flags(survey->page_flags, middle);
	/* A smaller huge page would have its head in the middle of the piece. */
	bool spans_piece = middle == first + pages / 2 && (flags & LB_PAGE_FLAG(COMPOUND_TAIL));

	if (flags & LB_PAGE_FLAG(HUGE)) {
		bool is_one_page =
			spans_piece &&
			(lb_page_flags(survey->page_flags, first) & LB_PAGE_FLAG(COMPOUND_HEAD)) &&
			!(lb_page_flags(survey->page_flags, first + pages) &
			  LB_PAGE_FLAG(COMPOUND_TAIL));

		region->backing = LB_BACKING_HUGETLB;
		region->huge_page_size = is_one_page ? survey->piece_size : 0;
	} else if (flags & LB_PAGE_FLAG(ZERO_PAGE)) {
		return true; /* it takes no memory of either size */
	} else if (!(flags & LB_PAGE_FLAG(THP)) || !spans_piece || first % pages) {
		return false;
	}
	region->huge_bytes += survey->piece_size;
	return true;
}

/* Gives the number of the region's bytes that the piece at `address` holds. */
static uint64_t add_piece(const struct survey *survey, uint64_t address, struct lb_region *region)
{
	uint64_t start = LB_MAX(address, region->start);
	uint64_t end = LB_MIN(address + survey->piece_size, region->start + region->size);
	uint64_t pages = (end - start) / survey->page_size, resident = 0;

	if (!lb_read_all_at(survey->pagemap, survey->entries, pages * sizeof(uint64_t),
			    start / survey->page_size * sizeof(uint64_t)))
		return 0;
	for (size_t i = 0; i < pages; i++)
		resident += survey->entries[i] & LB_PAGEMAP_PRESENT ? survey->page_size : 0;
	if (resident < survey->piece_size || !add_if_huge(survey, region))
		region->small_bytes += resident;
	return end - start;
}

static void survey_mapping(void *context, struct lb_mmap_record *mapping)
{
	struct survey *survey = context;

	if (mapping->length < LB_LARGE_MAPPING || survey->late)
		return;

	struct lb_region region = {
		.start = mapping->start,
		.size = mapping->length,
		.backing = lb_backing_by_name(mapping->path, mapping->flags & MAP_SHARED),
		.basis = LB_BASIS_PAGEMAP,
		.thp = survey->process->refuses_thp ? LB_THP_PROCESS_REFUSED : LB_THP_UNKNOWN,
		.huge_page_size = survey->reader->thp_size,
	};
	uint64_t first = region.start / survey->piece_size;
	uint64_t pieces = (region.start + region.size - 1) / survey->piece_size - first + 1;
	uint64_t taken = LB_MIN(pieces, MAX_PIECES), seen = 0;

	for (uint64_t i = 0; i < taken; i++) {
		/* Anywhere within its share, so as not to fall in step with a pattern. */
		uint64_t from = i * pieces / taken, to = (i + 1) * pieces / taken;
		uint64_t piece = first + from + (i * 0x9e3779b97f4a7c15 >> 32) % (to - from);

		seen += add_piece(survey, piece * survey->piece_size, &region);
	}
	survey->late = lb_now() > survey->reader->deadline;
	if (!seen)
		return;
	region.small_bytes = (__uint128_t)region.small_bytes * region.size / seen;
	region.huge_bytes = (__uint128_t)region.huge_bytes * region.size / seen;
	survey->reader->found(survey->reader, &region, mapping->path);
}

bool lb_estimate_regions(struct lb_region_reader *reader, const struct lb_footprint *process)
{
	/* Without it pagemap hides the frames, and every page would look small. */
	errno = EACCES;
	if (!lb_has_capability(CAP_SYS_ADMIN))
		return false;

	LB_AUTOCLOSE int page_flags = lb_open("/proc/kpageflags", O_RDONLY);
	LB_AUTOCLOSE int pagemap = lb_open(lb_proc_path(process->pid, "pagemap").text, O_RDONLY);
	uint64_t page_size = getpagesize(), piece_size = reader->thp_size ?: LB_LARGE_MAPPING;
	LB_AUTOFREE uint64_t *entries = calloc(piece_size / page_size, sizeof(*entries));
	struct survey survey = {reader,	   process,    pagemap, page_flags,
				page_size, piece_size, entries};

	if (page_flags < 0 || pagemap < 0 || !entries)
		return false;
	lb_proc_each_mapping(process->pid, survey_mapping, &survey);
	errno = ETIME;
	return !survey.late;
}
