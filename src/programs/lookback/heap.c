#include "programs/lookback/heap.h"

#include <fcntl.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/io/file.h"
#include "base/shortage.h"
#include "perf/data/reader.h"

#define HUGE_PAGE (2 * LB_MIB)
/* Address space: only what is touched costs memory. */
#define HEAP_SIZE (128 * LB_MIB)
/* Larger blocks get mappings of their own, which grow without being copied. */
#define LARGEST_BLOCK (4 * LB_MIB)
/* A file can be large for its stack copies alone, which need no memory. */
#define LARGEST_NEED (4 * LB_MIB)

/* About what reading it will touch, where it is perf.data; else 0. */
static size_t sure_need(const char *path)
{
	struct stat status;
	uint8_t magic[LB_PERF_MAGIC_SIZE];

	if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
		return 0;

	LB_AUTOCLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	if (fd < 0 || !lb_read_all_at(fd, magic, sizeof(magic), 0) || !lb_is_perf_data(magic))
		return 0;
	return LB_MIN((uint64_t)status.st_size, LARGEST_NEED) / HUGE_PAGE * HUGE_PAGE;
}

void lb_heap_prepare(const char *path)
{
	char *start = sbrk(0);
	size_t need = sure_need(path);

	if (lb_is_limited(RLIMIT_AS) || lb_is_limited(RLIMIT_DATA))
		return;
	mallopt(M_MMAP_THRESHOLD, LARGEST_BLOCK);
	mallopt(M_TRIM_THRESHOLD, 2 * HEAP_SIZE);
	mallopt(M_TOP_PAD, HEAP_SIZE);

	/* It makes malloc() extend the heap now, and by that much. */
	void *volatile block = malloc(HUGE_PAGE);
	char *end = sbrk(0);

	free(block);
	mallopt(M_TOP_PAD, HUGE_PAGE);
	start += -(uintptr_t)start % HUGE_PAGE;
	if (end <= start + need)
		return;
	/*
	 * Small pages in one call beat even huge ones where the hypervisor takes back a guest's
	 * free huge pages, and then has to fault in every part of them.
	 */
	madvise(start, need, MADV_POPULATE_WRITE);
	madvise(start + need, end - start - need, MADV_HUGEPAGE);
}
