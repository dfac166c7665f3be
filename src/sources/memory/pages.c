#include "sources/memory/pages.h"

#include "base/shares.h"
#include "model/census.h"
#include "model/column.h"

#define OPENER ((uint64_t)1 << 63)
#define PAGES_IN_BLOCK (1 << (LB_BLOCK_SHIFT - LB_PAGE_SHIFT))
#define ALL_CELLS ((1u << LB_CELLS_IN_BLOCK) - 1)
#define MOST_GRAINS ((1u << 22) - 1)

_Static_assert(LB_CENSUS_GRAIN == 1 << LB_CELL_SHIFT, "a watched page stands for its cell");

typedef LB_VECTOR(struct lb_map_entry) entry_list;

bool lb_is_opener(uint64_t key)
{
	return key & OPENER;
}

static uint64_t opener_key(uint64_t address)
{
	return OPENER | address >> LB_BLOCK_SHIFT;
}

uint64_t lb_page_address(uint64_t key, union lb_page page)
{
	uint64_t block = lb_is_opener(key) ? key & ~OPENER : key / LB_CELLS_IN_BLOCK;

	return block << LB_BLOCK_SHIFT | (uint64_t)page.index << LB_PAGE_SHIFT;
}

uint64_t lb_page_weight(uint64_t key, union lb_page page)
{
	if (page.was_absent)
		return 0;
	if (!lb_is_opener(key))
		return (uint64_t)page.grains * LB_CENSUS_GRAIN;
	return page.is_huge ? __builtin_popcount(ALL_CELLS & ~page.grains) * LB_CENSUS_GRAIN : 0;
}

static bool put(struct lb_pages *pages, uint64_t key, uint64_t address, union lb_page page)
{
	page.is_used = true;
	page.index = (address >> LB_PAGE_SHIFT) % PAGES_IN_BLOCK;
	return lb_map_put(&pages->map, key, page.bits);
}

static void tell_opener(struct lb_pages *pages, uint64_t cell)
{
	uint64_t key = opener_key(cell << LB_CELL_SHIFT);
	union lb_page opener = {lb_map_get(&pages->map, key)};

	if (!opener.bits)
		return;
	opener.grains |= 1u << cell % LB_CELLS_IN_BLOCK;
	if (opener.grains == ALL_CELLS)
		lb_map_remove(&pages->map, key);
	else
		lb_map_probe(&pages->map, key)->value = opener.bits;
}

bool lb_pages_touch(struct lb_pages *pages, const struct lb_touch *touch, union lb_page origin)
{
	uint64_t first = touch->start >> LB_CELL_SHIFT, cells = touch->size >> LB_CELL_SHIFT ?: 1;

	if (touch->opens_block && !put(pages, opener_key(touch->start), touch->start, origin))
		return false;
	origin.grains = touch->grains;
	for (uint64_t cell = first; touch->grains && cell < first + cells; cell++) {
		if (!put(pages, cell, lb_watched_page(cell, pages->hooks->salt) << LB_PAGE_SHIFT,
			 origin))
			return false;
		tell_opener(pages, cell);
	}
	return true;
}

struct taking {
	uint64_t start, size;
	entry_list *taken; /* optional */
	uint64_t anonymous;
	bool failed;
};

static bool take_if_within(struct lb_map_entry *entry, void *context)
{
	struct taking *taking = context;
	union lb_page page = {entry->value};

	if (!page.bits || lb_page_address(entry->key, page) - taking->start >= taking->size)
		return false;
	if (page.backing != LB_BACKING_SHARED)
		taking->anonymous += lb_page_weight(entry->key, page);
	taking->failed |= taking->taken && !lb_vector_push(taking->taken, *entry);
	return true;
}

static void take_key(struct lb_pages *pages, uint64_t key, struct taking *taking)
{
	if (take_if_within(&(struct lb_map_entry){key, {lb_map_get(&pages->map, key)}}, taking))
		lb_map_remove(&pages->map, key);
}

static void take_range(struct lb_pages *pages, struct taking *taking)
{
	uint64_t first = taking->start >> LB_CELL_SHIFT, more = (taking->size >> LB_CELL_SHIFT) + 1;

	if (more > pages->map.count) {
		lb_map_remove_if(&pages->map, take_if_within, taking);
		return;
	}
	for (uint64_t cell = first; cell <= first + more; cell++) {
		take_key(pages, cell, taking);
		if (cell == first || cell % LB_CELLS_IN_BLOCK == 0)
			take_key(pages, opener_key(cell << LB_CELL_SHIFT), taking);
	}
}

uint64_t lb_pages_unmap(struct lb_pages *pages, uint64_t start, uint64_t size)
{
	struct taking taking = {start, size};

	take_range(pages, &taking);
	return taking.anonymous;
}

static bool is_outdated(const struct lb_pages *pages, uint64_t cell)
{
	struct lb_cell_mark mark = lb_cell_mark(pages->pid, cell);

	return pages->hooks->unsampled[mark.slot] == mark.tag;
}

/* Two neighbours can land in one cell. The one that is there then stands for both. */
static bool put_moved(struct lb_pages *pages, uint64_t address, union lb_page page)
{
	uint64_t cell = address >> LB_CELL_SHIFT;
	union lb_page there = {lb_map_get(&pages->map, cell)};

	if (is_outdated(pages, cell))
		pages->hooks->unsampled[lb_cell_mark(pages->pid, cell).slot] = 0;
	page.was_absent = false;
	if (!there.bits || there.was_absent)
		return put(pages, cell, address, page);
	there.grains = LB_MIN((uint64_t)there.grains + page.grains, MOST_GRAINS);
	return lb_map_put(&pages->map, cell, there.bits);
}

bool lb_pages_move(struct lb_pages *pages, const struct lb_touch *move)
{
	LB_CLEANUP(lb_vector_release) entry_list moved = {0};
	struct taking taking = {move->start, move->size, &moved};

	take_range(pages, &taking);
	lb_pages_unmap(pages, move->moved_to, move->size);
	lb_vector_for_each(entry, &moved) {
		union lb_page page = {entry->value};
		uint64_t address = lb_page_address(entry->key, page) - move->start + move->moved_to;

		taking.failed |= !lb_is_opener(entry->key) && !put_moved(pages, address, page);
	}
	return !taking.failed;
}

static bool drop_if_outdated(struct lb_map_entry *entry, void *pages)
{
	union lb_page opener = {entry->value};

	if (!lb_is_opener(entry->key))
		return is_outdated(pages, entry->key);
	for (unsigned i = 0; i < LB_CELLS_IN_BLOCK; i++)
		opener.grains |= is_outdated(pages, (entry->key & ~OPENER) * LB_CELLS_IN_BLOCK + i)
				 << i;
	entry->value = opener.bits;
	return opener.grains == ALL_CELLS;
}

void lb_pages_drop_outdated(struct lb_pages *pages)
{
	lb_map_remove_if(&pages->map, drop_if_outdated, pages);
}

static uint64_t origin_of(const struct lb_map_entry *entry)
{
	union lb_page page = {entry->value};

	return (uint64_t)page.stack << 3 | page.backing << 1 | page.awaits_stack;
}

/* Within a stack the order is random, and so is the choice of those that stay. */
static int by_origin(const void *left, const void *right)
{
	const struct lb_map_entry *a = left, *b = right;

	return LB_COMPARE(origin_of(a), origin_of(b))
		       ?: LB_COMPARE(lb_hash_u64(a->key), lb_hash_u64(b->key));
}

/* Those that go leave their weight to one that stays, which makes the weights even. */
static void keep_some(struct lb_pages *pages, const struct lb_map_entry *entries, size_t count,
		      size_t wanted)
{
	uint64_t total = 0, owed = 0;

	for (size_t i = 0; i < count; i++)
		total += (union lb_page){entries[i].value}.grains;
	for (size_t i = 0; i < count; i++) {
		union lb_page page = {entries[i].value};

		owed += page.grains;
		if (count > wanted && owed * wanted < total && i + 1 < count)
			continue;
		page.grains = LB_MIN(owed, MOST_GRAINS);
		lb_map_put(&pages->map, entries[i].key, page.bits);
		owed = 0;
	}
}

void lb_pages_thin(struct lb_pages *pages)
{
	LB_CLEANUP(lb_vector_release) entry_list all = {0};
	LB_CLEANUP(lb_shares_release) struct lb_shares demands = {pages->map.count / 2};

	lb_pages_drop_outdated(pages);
	lb_map_for_each(entry, &pages->map)
		if (!lb_is_opener(entry->key) && !(union lb_page){entry->value}.was_absent &&
		    lb_vector_push(&all, *entry))
			lb_shares_take(&demands, origin_of(entry), 1);
	lb_map_release(&pages->map);
	lb_vector_sort(&all, by_origin);

	uint64_t level = lb_fair_level(&demands);

	/* With more stacks than pages to keep, some must stand for others. */
	if (!level) {
		keep_some(pages, all.items, demands.bound ? all.count : 0, demands.bound);
		return;
	}
	for (size_t first = 0, end = 0; first < all.count; first = end) {
		while (end < all.count &&
		       origin_of(&all.items[end]) == origin_of(&all.items[first]))
			end++;
		keep_some(pages, &all.items[first], end - first, level);
	}
}
