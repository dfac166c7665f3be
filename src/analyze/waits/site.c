#include "analyze/waits/site.h"

#include "analyze/frame_role.h"
#include "base/collections/hash.h"
#include "base/text.h"
#include "model/language.h"

static const char *const scheduler_words[] = {"schedule", "finish_task_switch", NULL};
static const char *const lock_words[] = {
	"mutex_lock",	  "mutex_timedlock", "mutex_clocklock", "lll_lock_wait",
	"pthread_rwlock", "futex_lock_pi",   "rwsem_down",	"locks_lock_inode_wait",
	"fcntl_setlk",	  "Mutex::lock",     "RwLock::",	NULL,
};
static const char *const child_words[] = {"do_wait", "pthread_join", "pthread_clockjoin_ex", NULL};

static bool contains(const char *text, const char *word)
{
	return strstr(text, word);
}

static bool any(bool (*matches)(const char *, const char *), const char *text,
		const char *const *words)
{
	for (; *words; words++)
		if (matches(text, *words))
			return true;
	return false;
}

static void note_object(struct lb_wait_site *site, const char *name)
{
	if (any(contains, name, lock_words))
		site->object = LB_WAIT_FOR_LOCK;
	else if (any(lb_ends_with, name, child_words))
		site->object = LB_WAIT_FOR_CHILD;
}

/* The innermost of the best role among the frames that a runtime gave; none without those. */
static lb_id own_source_frame(const struct lb_catalog *catalog, lb_id stack)
{
	enum lb_frame_role best_role = LB_ROLE_LANGUAGE;
	lb_id best = 0;

	for (; stack && best_role != LB_ROLE_APPLICATION;
	     stack = lb_get_stack(catalog, stack)->caller) {
		lb_id id = lb_get_stack(catalog, stack)->frame;

		if (!lb_frame_has_source(catalog, lb_get_frame(catalog, id)))
			continue;

		enum lb_frame_role role = lb_frame_role(catalog, id);

		if (role < best_role) {
			best_role = role;
			best = id;
		}
	}
	return best;
}

struct lb_wait_site lb_wait_site(const struct lb_catalog *catalog, lb_id stack)
{
	struct lb_wait_site site = {0};
	lb_id innermost_user = 0, innermost_kernel = 0, own = own_source_frame(catalog, stack);

	for (; stack; stack = lb_get_stack(catalog, stack)->caller) {
		lb_id id = lb_get_stack(catalog, stack)->frame;
		const struct lb_frame *frame = lb_get_frame(catalog, id);
		const struct lb_module *module = lb_get_module(catalog, frame->module);
		const char *name = lb_get_string(catalog, frame->function);

		if (module->kind == LB_MODULE_KERNEL) {
			note_object(&site, name);
			if (!innermost_kernel && !any(contains, name, scheduler_words))
				innermost_kernel = frame->function;
			continue;
		}
		/* Not seeded: findings that tie come in order of path, the same in every run. */
		site.path = lb_stable_hash((uint64_t[]){site.path, frame->function},
					   2 * sizeof(uint64_t));
		innermost_user = innermost_user ?: frame->function;
		if (site.function)
			continue;
		if (own ? id == own : lb_role_is_application(lb_frame_role(catalog, id))) {
			site.function = frame->function;
			continue;
		}
		note_object(&site, name);
		if (!(frame->flags & LB_FRAME_UNNAMED))
			site.call = frame->function;
	}
	if (!site.function)
		site.function = site.call = innermost_user ?: innermost_kernel;
	site.call = site.call ?: innermost_kernel;
	site.path = site.path ?: innermost_kernel;
	return site;
}
