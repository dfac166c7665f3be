#include "capture/processes/held_mounts.h"

#include "base/clock.h"

/* Reviews get a burst. After that, twenty a second and a fiftieth of a CPU at most. */
#define LEAST_COST (50 * LB_MILLISECOND)
#define TIME_PER_CPU_TIME 50
#define BURST (2 * LB_SECOND)
/* A pinner can unload its library unseen, and the mount's id then go to another mount. */
#define PIN_LIFE (30 * LB_SECOND)

void lb_held_mounts_init(struct lb_held_mounts *mounts, struct lb_capture *capture)
{
	struct statx root = {0};

	lb_file_status(lb_resolver_files(capture->resolver)->host_root_fd, &root);
	*mounts = (struct lb_held_mounts){capture, root.stx_mnt_id, .started_over = lb_now()};
}

void lb_held_mounts_release(struct lb_held_mounts *mounts)
{
	lb_map_release(&mounts->pinned_by);
	lb_map_release(&mounts->pinners);
	lb_map_release(&mounts->departures);
}

static bool is_unpinned(const struct lb_held_mounts *mounts, uint64_t mount)
{
	return mount && mount != mounts->own_root && !lb_map_get(&mounts->pinned_by, mount);
}

bool lb_held_mounts_in_the_way(const struct lb_held_mounts *mounts, const struct lb_file *file)
{
	return is_unpinned(mounts, file->mount) || is_unpinned(mounts, file->root_mount);
}

static void assign_pinner(struct lb_held_mounts *mounts, uint64_t mount, pid_t tid)
{
	bool is_new = !lb_map_get(&mounts->pinners, tid);

	if (!is_unpinned(mounts, mount) || !lb_map_put(&mounts->pinners, tid, true))
		return;
	lb_map_put(&mounts->pinned_by, mount, tid);
	if (is_new && mounts->control) {
		mounts->control->pinners[tid % LB_HOOK_PINNERS]++;
		mounts->has_new_pinner = true;
	}
}

void lb_held_mounts_map(struct lb_held_mounts *mounts, const struct lb_file *file, pid_t tid)
{
	assign_pinner(mounts, file->mount, tid);
	assign_pinner(mounts, file->root_mount, tid);
}

static void ask_for_review(struct lb_held_mounts *mounts)
{
	mounts->review_due = true;
	lb_capture_harvest_by(mounts->capture, lb_rate_allowed_at(&mounts->reviews, BURST));
}

static bool is_pinned_by(struct lb_map_entry *entry, void *tid)
{
	return (pid_t)entry->value == *(pid_t *)tid;
}

static void remove_pinner(struct lb_held_mounts *mounts, pid_t tid)
{
	if (!lb_map_get(&mounts->pinners, tid))
		return;
	lb_map_remove(&mounts->pinners, tid);
	if (mounts->control)
		mounts->control->pinners[tid % LB_HOOK_PINNERS]--;
	lb_map_remove_if(&mounts->pinned_by, is_pinned_by, &tid);
	ask_for_review(mounts);
}

void lb_held_mounts_depart(struct lb_held_mounts *mounts, pid_t tid, uint64_t time)
{
	lb_map_put(&mounts->departures, tid, time);
	remove_pinner(mounts, tid);
}

void lb_held_mounts_start_over(struct lb_held_mounts *mounts)
{
	lb_map_clear(&mounts->pinned_by);
	lb_map_clear(&mounts->pinners);
	if (mounts->control)
		memset(mounts->control->pinners, 0, sizeof(mounts->control->pinners));
	mounts->started_over = lb_now();
	ask_for_review(mounts);
}

static int by_age(const void *left, const void *right)
{
	const struct lb_thread *const *a = left, *const *b = right;

	return LB_COMPARE((*a)->process->serial, (*b)->process->serial);
}

static bool uses_unpinned_mount(const struct lb_held_mounts *mounts,
				const struct lb_process *process)
{
	size_t count;
	const struct lb_mapping *mappings = lb_mappings_list(process->code, &count);

	for (size_t i = 0; i < count; i++)
		if (lb_held_mounts_in_the_way(mounts, mappings[i].file))
			return true;
	return false;
}

/* The oldest process is the likeliest to stay. Leaves the processes that live marked as visited. */
static bool find_pinners(struct lb_held_mounts *mounts)
{
	struct lb_tasks *tasks = mounts->capture->tasks;
	LB_CLEANUP(lb_vector_release) LB_VECTOR(struct lb_thread *) users = {0};

	tasks->visits++;
	lb_map_for_each(entry, &tasks->threads) {
		struct lb_thread *thread = entry->pointer;

		if (thread->exit_time || thread->tid <= 0 ||
		    thread->process->visit == tasks->visits)
			continue;
		thread->process->visit = tasks->visits;
		if (uses_unpinned_mount(mounts, thread->process) && !lb_vector_push(&users, thread))
			return false;
	}
	lb_vector_sort(&users, by_age);
	lb_vector_for_each(user, &users) {
		size_t count;
		const struct lb_mapping *mappings =
			lb_mappings_list((*user)->process->code, &count);

		for (size_t i = 0; i < count; i++)
			lb_held_mounts_map(mounts, mappings[i].file, (*user)->tid);
	}
	return true;
}

/* A task is still sampled after its exit record, so its mappings stay. */
static void close_files(struct lb_held_mounts *mounts, struct lb_process *process)
{
	size_t count;

	for (size_t i = 0;; i++) {
		const struct lb_mapping *mappings = lb_mappings_list(process->code, &count);

		if (i >= count)
			return;

		struct lb_mapping closed = mappings[i];

		if (!lb_held_mounts_in_the_way(mounts, closed.file) ||
		    !(closed.file = lb_file_closed(closed.file)))
			continue;
		lb_mappings_add(&process->code, &closed);
		lb_file_drop(closed.file);
	}
}

static void close_files_of_the_dead(struct lb_held_mounts *mounts)
{
	struct lb_tasks *tasks = mounts->capture->tasks;

	lb_map_for_each(entry, &tasks->threads) {
		const struct lb_thread *thread = entry->pointer;
		struct lb_process *process = thread->process;

		if (!thread->exit_time || process->visit == tasks->visits)
			continue;
		/* Samples that wait have references of their own to its files. */
		close_files(mounts, process);
		if (lb_map_get_pointer(&tasks->processes, process->pid) == process)
			mounts->review_due |= !lb_resolver_let_go(mounts->capture->resolver,
								  process->pid, thread->exit_time);
	}
}

/* One that was assigned just now may have left since the time that the resolver has reached. */
static bool follow_departure(struct lb_map_entry *departure, void *context)
{
	struct lb_held_mounts *mounts = context;

	if (departure->value <= mounts->capture->harvested)
		return true;
	remove_pinner(mounts, departure->key);
	return false;
}

bool lb_held_mounts_review(struct lb_held_mounts *mounts)
{
	bool reviewing = mounts->review_due && lb_rate_allows(&mounts->reviews, lb_now(), BURST);

	if (reviewing) {
		uint64_t cpu_before = lb_read_clock(CLOCK_THREAD_CPUTIME_ID);

		mounts->review_due = false;
		if (find_pinners(mounts))
			close_files_of_the_dead(mounts);

		uint64_t cpu_time = lb_read_clock(CLOCK_THREAD_CPUTIME_ID) - cpu_before;

		lb_rate_charge(&mounts->reviews, lb_now(),
			       LB_MAX(TIME_PER_CPU_TIME * cpu_time, LEAST_COST));
	} else if (mounts->review_due) {
		ask_for_review(mounts);
	}
	lb_map_remove_if(&mounts->departures, follow_departure, mounts);
	if (mounts->pinners.count && lb_now() > mounts->started_over + PIN_LIFE)
		lb_held_mounts_start_over(mounts);
	return reviewing;
}
