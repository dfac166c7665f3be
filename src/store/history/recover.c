/* Reads the file that a dead recorder left. The excerpt finds the damage in its rings. */
#include <fcntl.h>

#include "store/codec/decoder.h"
#include "store/history/file.h"
#include "store/history/history.h"

static struct lb_error *recover_meta(struct lb_history_file *file,
				     const struct lb_history_state *state, struct lb_meta *meta,
				     struct lb_notes *notes)
{
	struct lb_error *error = lb_history_file_get_meta(file, meta, notes);

	if (!lb_is_damage(error))
		return error;
	lb_note_error(notes, lb_error_prefix(error, "the history's description is missing"));
	for (size_t i = 0; i < file->share_count; i++)
		if (state->stream_rings[i].end)
			meta->streams |= LB_STREAM_BIT(file->shares[i].stream) & LB_ALL_STREAMS;
	return NULL;
}

static struct lb_error *recover_stream_ring(const struct lb_history_file *file, size_t index,
					    const struct lb_history_state *whole,
					    const struct lb_history_cut *sealed,
					    struct lb_excerpt *excerpt)
{
	const struct lb_stream_ring_state *state = &whole->stream_rings[index];
	enum lb_stream stream = file->shares[index].stream;
	struct lb_tail_ring ring = lb_history_file_ring(file, index);
	/* A cut file keeps part of a ring, but a false state must not cost more than the file. */
	bool readable = state->start <= state->end && ring.offset < file->size &&
			state->end - state->start <= LB_MIN(ring.capacity, file->size);

	if (stream == LB_STREAM_COUNT)
		return NULL;
	return lb_excerpt_add_ring(excerpt, stream, readable ? &ring : NULL, NULL, state,
				   whole->evicted >> index & 1,
				   sealed->time ? sealed->positions[index] : LB_NOTHING_SEALED);
}

/* A history that only could not be read must not pass for a damaged one, and be set aside. */
static struct lb_error *blame_reading(const struct lb_history_file *file, struct lb_error *error)
{
	if (!error || !file->read_error)
		return error;
	lb_error_free(error);
	return lb_error_os(file->read_error, "cannot read the history");
}

/* The cut up to which the archive has this history; one at its end where that is all of it. */
static struct lb_history_cut find_sealed(const struct lb_history_file *file,
					 const struct lb_history_state *state,
					 const lb_archive_files *archived)
{
	uint64_t newest = 0;

	lb_vector_for_each(each, archived)
		if (each->recorder == lb_history_file_recorder(file))
			newest = LB_MAX(newest, each->last);
	if (newest > state->sealing.number)
		return (struct lb_history_cut){newest, UINT64_MAX};
	return newest == state->sealing.number ? state->sealing : state->sealed;
}

/* With no `archived`, it takes all. */
static struct lb_error *recover(int fd, const lb_archive_files *archived,
				struct lb_excerpt **result)
{
	LB_CLEANUP(lb_history_file_release) struct lb_history_file file = {0};
	LB_CLEANUP(lb_notes_release) struct lb_notes notes = {0};
	LB_OWNED(lb_excerpt) excerpt = NULL;
	struct lb_history_state state = {0};

	LB_TRY(blame_reading(&file, lb_history_file_open(&file, fd, &notes)));
	LB_TRY(blame_reading(&file, lb_history_file_get_state(&file, &state)));

	struct lb_history_cut sealed =
		archived ? find_sealed(&file, &state, archived) : (struct lb_history_cut){0};
	struct lb_range range = {state.kept_since, UINT64_MAX};

	if (sealed.time) {
		if (sealed.time >= state.covered.until)
			return lb_error_os(ENODATA, "all of the history is in the archive");
		state.covered.since = sealed.time;
		range.since = 0;
	}
	LB_TRY(lb_excerpt_new(range, NULL, &excerpt));
	excerpt->stretch = state.sealing.number + 1;
	excerpt->recorder = lb_history_file_recorder(&file);
	LB_TRY(recover_meta(&file, &state, &excerpt->meta, &notes));
	if (file.read_error == ENOMEM)
		return lb_error_no_memory();
	lb_excerpt_cover(excerpt, state.covered);
	file.fd = excerpt->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	if (file.fd < 0)
		return lb_error_os(errno, "cannot read the history");
	for (size_t i = 0; i < file.share_count; i++)
		LB_TRY(recover_stream_ring(&file, i, &state, &sealed, excerpt));
	if (file.read_error)
		lb_excerpt_note_unread(excerpt);
	if (archived && excerpt->meta.streams & LB_STREAM_BIT(LB_STREAM_WAIT))
		lb_note(&notes, "the recorder was cut off, so waits and spans that began in its "
				"last minutes and had not ended are missing");
	lb_notes_add_all(&excerpt->meta.notes, &notes);
	*result = LB_STEAL(excerpt);
	return NULL;
}

struct lb_error *lb_history_recover(int fd, struct lb_excerpt **excerpt)
{
	return recover(fd, NULL, excerpt);
}

struct lb_error *lb_history_recover_unsealed(int fd, const lb_archive_files *archived,
					     struct lb_excerpt **excerpt)
{
	return recover(fd, archived, excerpt);
}
