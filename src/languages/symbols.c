#include "languages/symbols.h"

#include <pthread.h>

#include "base/collections/search.h"
#include "base/cursor.h"

static char wanted[16 * LB_KIB];

static void list_names(const char *const *names)
{
	for (size_t used = strlen(wanted); *names && used + strlen(*names) + 2 <= sizeof(wanted);)
		used = stpcpy(stpcpy(wanted + used, *names++), "\n") - wanted;
}

static void list_wanted(void)
{
	for (const struct lb_vm_reader *const *reader = lb_vm_readers; *reader; reader++) {
		list_names((*reader)->markers);
		list_names((*reader)->symbols);
	}
}

const char *lb_vm_wanted_names(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, list_wanted);
	return wanted;
}

static int compare_with(const char *name, const char *pattern)
{
	size_t length = strcspn(pattern, "*");

	return pattern[length] ? strncmp(name, pattern, length) : strcmp(name, pattern);
}

const struct lb_linked_symbol *lb_vm_symbols_find(const struct lb_vm_symbols *symbols,
						  const char *name)
{
	const struct lb_linked_symbol *all = symbols->sorted.items;
	size_t at = LB_COUNT_BEFORE(symbols->sorted.count, i, compare_with(all[i].name, name) < 0);

	return at < symbols->sorted.count && !compare_with(all[at].name, name) ? &all[at] : NULL;
}

/* Of equal names the first found, which is the exported one, comes first. */
static int by_name(const void *left, const void *right)
{
	const struct lb_linked_symbol *a = left, *b = right;

	return strcmp(a->name, b->name) ?: LB_COMPARE(a->name, b->name);
}

static bool is_among(const char *name, const char *const *patterns)
{
	while (*patterns && compare_with(name, *patterns))
		patterns++;
	return *patterns;
}

static const struct lb_vm_reader *recognise(const struct lb_vm_symbols *symbols,
					    const struct lb_vm_reader *const *readers)
{
	for (; *readers; readers++)
		for (const char *const *marker = (*readers)->markers; *marker; marker++)
			if (lb_vm_symbols_find(symbols, *marker))
				return *readers;
	return NULL;
}

/* Each name once, and none that only another reader asked for. */
static void keep_listed(struct lb_vm_symbols *symbols)
{
	const struct lb_vm_reader *reader = symbols->reader;
	struct lb_linked_symbol *all = symbols->sorted.items;
	size_t kept = 0;

	for (size_t i = 0; reader && i < symbols->sorted.count; i++)
		if ((!kept || strcmp(all[kept - 1].name, all[i].name)) &&
		    (is_among(all[i].name, reader->symbols) ||
		     is_among(all[i].name, reader->markers)))
			all[kept++] = all[i];
	symbols->sorted.count = kept;
}

bool lb_vm_symbols_index(struct lb_vm_symbols *symbols, const struct lb_vm_reader *const *readers)
{
	struct lb_cursor cursor = lb_cursor_over(symbols->found.bytes, symbols->found.size);

	for (struct lb_linked_symbol symbol; *(symbol.name = lb_cursor_string(&cursor));) {
		symbol.value = lb_cursor_u64(&cursor);
		symbol.size = lb_cursor_u64(&cursor);
		symbol.is_offset = lb_cursor_u8(&cursor);
		if (!cursor.failed && !lb_vector_push(&symbols->sorted, symbol))
			return false;
	}
	lb_vector_sort(&symbols->sorted, by_name);
	symbols->reader = recognise(symbols, readers);
	keep_listed(symbols);
	return !symbols->found.failed;
}

void lb_vm_symbols_release(struct lb_vm_symbols *symbols)
{
	lb_buffer_release(&symbols->found);
	lb_vector_release(&symbols->sorted);
	symbols->reader = NULL;
}
