#include "resolve/files/file_deadline.h"

#include "base/text.h"

#define MOMENT (10 * LB_MILLISECOND)

void lb_patience_renew(struct lb_patience *patience)
{
	patience->left = MOMENT;
	patience->meanwhile = NULL;
	patience->missing[0] = '\0';
}

bool lb_patience_await(struct lb_patience *patience, struct lb_errand *errand, uint64_t started)
{
	uint64_t last = started + (patience->meanwhile ? LB_LONGEST_WAIT : MOMENT);

	for (uint64_t now = lb_now();;) {
		uint64_t before = now;
		bool done = lb_errand_collect(errand,
					      LB_MIN(now + LB_MIN(patience->left, MOMENT), last));

		if (!done && patience->left && patience->meanwhile &&
		    !patience->meanwhile(patience->context))
			patience->left = 0;
		now = lb_now();
		patience->left = lb_sub_or_zero(patience->left, now - before);
		if (done || !patience->left || now >= last)
			return done;
	}
}

void lb_patience_miss(struct lb_patience *patience, const char *path, uint64_t wanted_since,
		      struct lb_notes *notes)
{
	if (lb_now() >= wanted_since + LB_LONGEST_WAIT)
		lb_note_unread(notes, path);
	else if (!patience->missing[0])
		lb_copy_text(patience->missing, sizeof(patience->missing), path);
}

void lb_note_unread(struct lb_notes *notes, const char *path)
{
	lb_note(notes,
		"some frames have no names: %s was not read in time; its file system may be slow "
		"or hung",
		path);
}
