#include "base/file_deadline.h"

#define MOMENT (10 * LB_MILLISECOND)

void lb_file_deadline_renew(struct lb_file_deadline *deadline)
{
	deadline->left = MOMENT;
	deadline->meanwhile = NULL;
}

bool lb_file_deadline_await_that(struct lb_file_deadline *deadline,
				 bool (*has_come)(void *context, uint64_t until), void *context,
				 uint64_t started)
{
	uint64_t last = started + (deadline->meanwhile ? LB_LONGEST_WAIT : MOMENT);

	for (uint64_t now = lb_now();;) {
		uint64_t before = now;
		bool done = has_come(context, LB_MIN(now + LB_MIN(deadline->left, MOMENT), last));

		if (!done && deadline->left && deadline->meanwhile &&
		    !deadline->meanwhile(deadline->context))
			deadline->left = 0;
		now = lb_now();
		deadline->left = lb_sub_or_zero(deadline->left, now - before);
		if (done || !deadline->left || now >= last)
			return done;
	}
}

static bool collect(void *background_job, uint64_t until)
{
	return lb_background_job_collect(background_job, until);
}

bool lb_file_deadline_await(struct lb_file_deadline *deadline,
			    struct lb_background_job *background_job, uint64_t started)
{
	return lb_file_deadline_await_that(deadline, collect, background_job, started);
}

void lb_note_unread(struct lb_notes *notes, const char *path)
{
	lb_note(notes,
		"some frames have no names: %s was not read in time; its file system may be slow "
		"or hung",
		path);
}
