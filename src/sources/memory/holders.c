#include "sources/memory/holders.h"

#include "model/tenant.h"

/* Each costs a system call when its process is looked at. */
#define MOST_PAGES_OF_ONE 4096
#define MOST_PAGES 65536
#define SMALL_CATALOG (512 * LB_KIB)
#define LARGEST_CATALOG (4 * LB_MIB)

void lb_holders_init(struct lb_holders *holders, struct lb_capture *capture,
		     const struct lb_memory_hooks *hooks)
{
	*holders = (struct lb_holders){capture, hooks};
	lb_catalog_init(&holders->catalog);
	holders->in = (struct lb_translator){capture->catalog, &holders->catalog};
	holders->out = (struct lb_translator){&holders->catalog, capture->catalog};
}

struct lb_holder *lb_holder_of(struct lb_holders *holders, const struct lb_thread *thread)
{
	const struct lb_process *process = thread->process;
	struct lb_holder *holder =
		lb_map_get_or_add(&holders->by_pid, process->pid, sizeof(*holder));
	struct lb_capture *capture = holders->capture;

	if (!holder || holder->serial == process->serial)
		return holder;

	pid_t tid = lb_tasks_find(capture->tasks, process->pid, process->pid) ? process->pid
									      : thread->tid;
	lb_id task =
		lb_resolve_task(capture->resolver, process->pid, tid, 0, capture->queue->position);

	lb_map_release(&holder->pages.map);
	*holder = (struct lb_holder){
		.pages = {process->pid, holders->hooks},
		.tid = tid,
		.serial = process->serial,
		.tenant = lb_task_tenant(capture->catalog, task),
		.task = lb_translate(&holders->in, LB_TABLE_TASK, task),
		.earlier = holders->has_listed || holder->serial ? 0 : UINT64_MAX,
		/* Until it has been looked at, only what it touches is known to be its own. */
		.state.inherited = process->is_forked ? LB_ALL_INHERITED : 0,
		.told = holder->told,
		.told_at = holder->told_at,
	};
	return holder;
}

struct listing {
	struct lb_holders *holders;
	uint64_t now;
};

static struct lb_error *see_process(void *context, lb_id id)
{
	const struct listing *listing = context;
	struct lb_holders *holders = listing->holders;
	struct lb_task task = *lb_get_task(holders->capture->catalog, id);
	const struct lb_thread *thread = lb_tasks_find(holders->capture->tasks, task.pid, task.tid);
	struct lb_holder *holder = thread ? lb_holder_of(holders, thread) : NULL;

	if (!holder)
		return thread ? lb_error_no_memory() : NULL;
	holder->tid = task.tid;
	holder->tenant = thread->process->tenant;
	holder->task = lb_translate(&holders->in, LB_TABLE_TASK, id);
	holder->seen_at = listing->now;
	return NULL;
}

struct lb_error *lb_holders_follow(struct lb_holders *holders, uint64_t now)
{
	LB_TRY(lb_resolver_each(holders->capture->resolver, LB_EACH_PROCESS, now, see_process,
				&(struct listing){holders, now}));
	holders->has_listed = true;
	lb_map_for_each(entry, &holders->by_pid) {
		struct lb_holder *holder = entry->pointer;

		if (holder->seen_at == now || holder->ended_at)
			continue;

		const struct lb_thread *thread =
			lb_tasks_find(holders->capture->tasks, holder->pages.pid, holder->tid);

		/* It may have made an exec on its way out. Then it is known, and nothing is added.
		 */
		if (thread)
			lb_holder_of(holders, thread);
		holder->ended_at = thread && thread->exit_time ? thread->exit_time : now;
	}
	return NULL;
}

/* Halves the pages of the tenants that have more than their share of `demands`. */
static struct lb_error *thin_tenants(struct lb_holders *holders, const struct lb_shares *demands)
{
	LB_CLEANUP(lb_tenant_losses_release) struct lb_tenant_losses losses = {0};
	uint64_t level = lb_fair_level(demands), now = holders->capture->queue->position;
	bool is_whole = true;

	holders->page_count = 0;
	lb_map_for_each(entry, &holders->by_pid) {
		struct lb_holder *holder = entry->pointer;
		struct lb_gap gap = {LB_STREAM_MEMORY,	      {now, now}, "too many sampled pages",
				     holder->pages.map.count, LB_ABSENT,  holder->task};

		if (gap.count && lb_shares_held(demands, holder->tenant) > level) {
			lb_pages_thin(&holder->pages);
			gap.count -= holder->pages.map.count;
			is_whole &= lb_tenant_losses_add(&losses, &holders->catalog, &gap);
		}
		holders->page_count += holder->pages.map.count;
	}
	LB_TRY(lb_tenant_losses_flush(&losses, holders->capture->catalog,
				      &holders->capture->emitter));
	return is_whole ? NULL : lb_error_no_memory();
}

static struct lb_error *bound_pages(struct lb_holders *holders)
{
	LB_CLEANUP(lb_shares_release) struct lb_shares demands = {MOST_PAGES / 4 * 3};

	lb_map_for_each(entry, &holders->by_pid) {
		const struct lb_holder *holder = entry->pointer;

		if (!lb_shares_take(&demands, holder->tenant, holder->pages.map.count))
			return lb_error_no_memory();
	}
	return thin_tenants(holders, &demands);
}

static union lb_page with_its_stack(const struct lb_holders *holders, union lb_page page)
{
	union lb_page found = {page.awaits_stack ? lb_map_get(&holders->stacks, page.stack) : 0};

	if (found.bits) {
		page.stack = found.stack;
		page.stack_end = found.stack_end;
		page.awaits_stack = false;
	}
	return page;
}

struct lb_error *lb_holder_touch(struct lb_holders *holders, struct lb_holder *holder,
				 const struct lb_touch *touch, uint32_t number,
				 enum lb_backing backing)
{
	union lb_page origin = with_its_stack(
		holders,
		(union lb_page){.stack = number, .awaits_stack = true, .backing = backing});
	size_t before = holder->pages.map.count;

	lb_map_remove(&holders->stacks, number);
	holder->awaits_stacks |= origin.awaits_stack;
	if (!lb_pages_touch(&holder->pages, touch, origin))
		return lb_error_no_memory();
	holders->page_count += lb_sub_or_zero(holder->pages.map.count, before);
	if (holder->pages.map.count > MOST_PAGES_OF_ONE)
		lb_pages_thin(&holder->pages);
	return holders->page_count > MOST_PAGES ? bound_pages(holders) : NULL;
}

static void give_late_stacks(struct lb_holders *holders)
{
	if (!holders->stacks.count)
		return;
	lb_map_for_each(entry, &holders->by_pid) {
		struct lb_holder *holder = entry->pointer;

		if (!holder->awaits_stacks)
			continue;
		holder->awaits_stacks = false;
		holder->was_touched = true;
		lb_map_for_each(each, &holder->pages.map) {
			union lb_page page = with_its_stack(holders, (union lb_page){each->value});

			each->value = page.bits;
			holder->awaits_stacks |= page.awaits_stack;
		}
	}
	lb_map_release(&holders->stacks);
}

/* Gives the rows of stacks that it has added. */
static size_t carry_over(struct lb_holder *holder, struct lb_translator *translator)
{
	size_t before = lb_catalog_count(translator->to, LB_TABLE_STACK);

	holder->task = lb_translate(translator, LB_TABLE_TASK, holder->task);
	lb_map_for_each(entry, &holder->pages.map) {
		union lb_page page = {entry->value};

		if (!page.awaits_stack)
			page.stack = lb_translate(translator, LB_TABLE_STACK, page.stack);
		entry->value = page.bits;
	}
	return lb_catalog_count(translator->to, LB_TABLE_STACK) - before;
}

static struct lb_error *copy_catalog(struct lb_holders *holders)
{
	LB_CLEANUP(lb_catalog_release) struct lb_catalog old = holders->catalog;
	LB_CLEANUP(lb_translator_release)
	struct lb_translator translator = {&old, &holders->catalog};
	LB_CLEANUP(lb_shares_release) struct lb_shares demands = {0};

	lb_catalog_init(&holders->catalog);
	holders->catalog.generation = old.generation + 1;
	lb_map_for_each(entry, &holders->by_pid) {
		struct lb_holder *holder = entry->pointer;

		lb_shares_take(&demands, holder->tenant, carry_over(holder, &translator));
	}
	LB_TRY(lb_catalog_check(&holders->catalog));
	holders->copied_size = lb_catalog_memory(&holders->catalog);
	if (holders->copied_size <= LARGEST_CATALOG)
		return NULL;
	demands.bound = demands.total / 2;
	return thin_tenants(holders, &demands);
}

static bool has_doubled(const struct lb_holders *holders)
{
	return lb_catalog_memory(&holders->catalog) >
	       LB_MAX(holders->copied_size + LB_MIN(holders->copied_size, LARGEST_CATALOG / 2),
		      SMALL_CATALOG);
}

struct lb_error *lb_holders_settle(struct lb_holders *holders)
{
	struct lb_error *error = lb_catalog_check(&holders->catalog);

	give_late_stacks(holders);
	if (error || has_doubled(holders))
		lb_error_keep_first(&error, copy_catalog(holders));
	return error;
}

/* All of them would end in the kernel's allocator. */
static lb_id user_part(const struct lb_catalog *catalog, lb_id stack)
{
	while (stack) {
		const struct lb_stack *row = lb_get_stack(catalog, stack);

		if (lb_get_module(catalog, lb_get_frame(catalog, row->frame)->module)->kind !=
		    LB_MODULE_KERNEL)
			break;
		stack = row->caller;
	}
	return stack;
}

struct lb_error *lb_holders_take_stack(struct lb_holders *holders, uint32_t number, lb_id stack,
				       enum lb_stack_end end)
{
	if (has_doubled(holders))
		LB_TRY(lb_holders_settle(holders));

	union lb_page found = {
		.is_used = true,
		.stack = lb_translate(&holders->in, LB_TABLE_STACK,
				      user_part(holders->capture->catalog, stack)),
		.stack_end = end,
	};

	return lb_map_put(&holders->stacks, number, found.bits) ? NULL : lb_error_no_memory();
}

void lb_holder_free(struct lb_holder *holder)
{
	lb_map_release(&holder->pages.map);
	lb_map_release(&holder->told);
	free(holder);
}

void lb_holders_release(struct lb_holders *holders)
{
	lb_map_for_each(entry, &holders->by_pid)
		lb_holder_free(entry->pointer);
	lb_map_release(&holders->by_pid);
	lb_map_release(&holders->stacks);
	lb_translator_release(&holders->in);
	lb_translator_release(&holders->out);
	lb_catalog_release(&holders->catalog);
}
