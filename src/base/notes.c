#include "base/notes.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/shortage.h"

#define TEXT_SIZE 1024
#define LEFT_OUT "further warnings are left out"
/* A note gives way to a newer one only after this long, which bounds the lines in the log. */
#define QUIET LB_MINUTE

const char *const lb_note_type_names[LB_NOTE_TYPE_COUNT] = {
	[LB_NOTE_FAILURE] = "failure", [LB_NOTE_NAMES] = "names", [LB_NOTE_BUDGET] = "budget",
	[LB_NOTE_TRIGGER] = "trigger", [LB_NOTE_HOST] = "host",	  [LB_NOTE_SOURCE] = "source",
};

static bool are_alike(const struct lb_note *a, const struct lb_note *b)
{
	return a->type == b->type && strcmp(a->owner ?: "", b->owner ?: "") == 0;
}

static bool stands_for_others(const struct lb_note *note)
{
	return strcmp(note->text, LEFT_OUT) == 0;
}

/* Notes that share an allowance. They stand side by side in the list. */
struct group {
	size_t start, size;
};

static struct group group_from(const struct lb_notes *notes, size_t start)
{
	const struct lb_note *items = notes->list.items;
	size_t end = start;

	while (end < notes->list.count && are_alike(&items[start], &items[end]))
		end++;
	return (struct group){start, end - start};
}

static struct group group_of(const struct lb_notes *notes, const struct lb_note *note)
{
	size_t start = 0;

	while (start < notes->list.count && !are_alike(note, &notes->list.items[start]))
		start++;
	return group_from(notes, start);
}

/* Among the containers'. The recorder's own have their allowances, and some are made only once. */
static struct group largest_group(const struct lb_notes *notes)
{
	struct group largest = {0};

	for (struct group next = group_from(notes, 0); next.size;
	     next = group_from(notes, next.start + next.size))
		if (next.size > largest.size && notes->list.items[next.start].owner)
			largest = next;
	return largest;
}

static struct lb_note *stalest_in(const struct lb_notes *notes, struct group group)
{
	struct lb_note *stalest = NULL;

	for (size_t i = group.start; i < group.start + group.size; i++) {
		struct lb_note *note = &notes->list.items[i];

		if (!stands_for_others(note) && (!stalest || note->last < stalest->last))
			stalest = note;
	}
	return stalest;
}

/* The caller now owns its strings. */
static struct lb_note take_out(struct lb_notes *notes, struct lb_note *place)
{
	struct lb_note note = *place;

	notes->list.count--;
	memmove(place, place + 1, (notes->list.items + notes->list.count - place) * sizeof(note));
	return note;
}

static void free_strings(struct lb_note note)
{
	free(note.text);
	free(note.owner);
}

static bool add_to_known(struct lb_notes *notes, const struct lb_note *note)
{
	lb_vector_for_each(known, &notes->list) {
		if (!are_alike(known, note) || strcmp(known->text, note->text) != 0)
			continue;
		known->first = LB_MIN(known->first, note->first);
		known->last = LB_MAX(known->last, note->last);
		known->count += note->count;
		return true;
	}
	return false;
}

static void announce(const struct lb_notes *notes, const struct lb_note *note)
{
	char line[2 * TEXT_SIZE];

	if (note->owner)
		snprintf(line, sizeof(line), "%s (container %s)", note->text, note->owner);
	notes->announce(note->owner ? line : note->text);
}

static void insert(struct lb_notes *notes, const struct lb_note *note)
{
	struct group group = group_of(notes, note);
	size_t index = group.start + group.size;
	struct lb_note copy = *note;

	if (notes->announce)
		announce(notes, note);
	copy.text = lb_watched(strdup(note->text));
	copy.owner = note->owner ? lb_watched(strdup(note->owner)) : NULL;
	if (!copy.text || (note->owner && !copy.owner) || !lb_vector_push(&notes->list, copy)) {
		free_strings(copy);
		return;
	}
	memmove(notes->list.items + index + 1, notes->list.items + index,
		(notes->list.count - 1 - index) * sizeof(copy));
	notes->list.items[index] = copy;
}

static void count_as_left_out(struct lb_notes *notes, struct lb_note note)
{
	note.text = (char *)LEFT_OUT;
	if (add_to_known(notes, &note))
		return;
	if (note.owner && notes->list.count >= LB_MAX_NOTES) {
		note.owner = NULL;
		if (add_to_known(notes, &note))
			return;
	}
	insert(notes, &note);
}

/* Past its allowance a group gives up a note of its own. In a full list, the largest group does. */
static bool make_room(struct lb_notes *notes, const struct lb_note *note)
{
	struct group own = group_of(notes, note);
	size_t allowance = note->type == LB_NOTE_FAILURE ? LB_MAX_FAILURE_NOTES : LB_MAX_LIKE_NOTES;

	if (own.size < allowance && (notes->list.count < LB_MAX_NOTES || !note->owner))
		return true;

	struct group donor = own.size < allowance ? largest_group(notes) : own;
	struct lb_note *stalest = stalest_in(notes, donor);

	if (!stalest ||
	    (donor.size <= own.size + 1 && lb_sub_or_zero(note->first, stalest->last) < QUIET))
		return false;

	struct lb_note lost = take_out(notes, stalest);

	count_as_left_out(notes, lost);
	free_strings(lost);
	return true;
}

void lb_notes_add(struct lb_notes *notes, const struct lb_note *note)
{
	if (!notes || add_to_known(notes, note))
		return;
	if (!stands_for_others(note) && make_room(notes, note))
		insert(notes, note);
	else
		count_as_left_out(notes, *note);
}

void lb_notes_add_all(struct lb_notes *notes, const struct lb_notes *others)
{
	lb_vector_for_each(note, &others->list)
		lb_notes_add(notes, note);
}

static void LB_PRINTF(3, 0) add_formatted(struct lb_notes *notes, enum lb_note_type type,
					  const char *format, va_list arguments)
{
	char text[TEXT_SIZE];
	struct lb_note note = {.type = type, .text = text, .count = 1};

	vsnprintf(text, sizeof(text), format, arguments);
	if (notes && notes->timed) {
		note.first = lb_now();
		note.last = type >= LB_NOTE_HOST ? LB_FOREVER : note.first;
	}
	lb_notes_add(notes, &note);
}

void lb_note(struct lb_notes *notes, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	add_formatted(notes, LB_NOTE_FAILURE, format, arguments);
	va_end(arguments);
}

void lb_note_as(struct lb_notes *notes, enum lb_note_type type, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	add_formatted(notes, type, format, arguments);
	va_end(arguments);
}

void lb_note_kept_error(struct lb_notes *notes, enum lb_note_type type,
			const struct lb_error *error)
{
	lb_note_as(notes, type, "%s%s%s", error->message, error->hint ? "; " : "",
		   error->hint ?: "");
}

bool lb_note_error_as(struct lb_notes *notes, enum lb_note_type type, struct lb_error *error)
{
	if (!error)
		return false;
	lb_note_kept_error(notes, type, error);
	lb_error_free(error);
	return true;
}

bool lb_note_error(struct lb_notes *notes, struct lb_error *error)
{
	return lb_note_error_as(notes, LB_NOTE_FAILURE, error);
}

void lb_notes_end(struct lb_notes *notes, enum lb_note_type type)
{
	for (size_t i = 0; notes && i < notes->list.count; i++)
		if (notes->list.items[i].type == type)
			notes->list.items[i].last = LB_MIN(notes->list.items[i].last, lb_now());
}

void lb_notes_expire(struct lb_notes *notes, uint64_t time)
{
	for (size_t i = notes ? notes->list.count : 0; i-- > 0;)
		if (notes->list.items[i].last && notes->list.items[i].last < time)
			free_strings(take_out(notes, &notes->list.items[i]));
}

void lb_notes_release(struct lb_notes *notes)
{
	if (!notes)
		return;
	lb_vector_for_each(note, &notes->list)
		free_strings(*note);
	lb_vector_release(&notes->list);
}
