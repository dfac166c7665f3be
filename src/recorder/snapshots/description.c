#include "recorder/snapshots/description.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "base/text.h"
#include "host/cpus.h"

#define SMALLEST_STEP (10 * LB_MILLISECOND)
#define MAX_CLOCK_POINTS 64
#define MAX_COMMAND_TEXT 1024

struct lb_error *lb_name_host(struct lb_meta *meta, const char *name)
{
	struct utsname system = {0};

	if (lb_meta_get(meta, "host"))
		return NULL;
	uname(&system);
	return lb_meta_set(meta, "host", "%s", name ?: system.nodename);
}

struct lb_error *lb_describe_host(struct lb_meta *meta)
{
	struct utsname system = {0};
	char boot_id[64];

	uname(&system);
	LB_TRY(lb_name_host(meta, NULL));
	LB_TRY(lb_meta_set(meta, "kernel", "%s", system.release));
	LB_TRY(lb_meta_set(meta, "arch", "%s", system.machine));
	LB_TRY(lb_meta_set(meta, "cpus", "%u", lb_cpus_online()));
	if (lb_read_line(AT_FDCWD, "/proc/sys/kernel/random/boot_id", boot_id, sizeof(boot_id)))
		LB_TRY(lb_meta_set(meta, "boot_id", "%s", boot_id));
	return lb_meta_set(meta, "version", "%s", LB_VERSION);
}

static void put_word(struct lb_buffer *text, const char *word)
{
	if (text->size >= MAX_COMMAND_TEXT)
		return;
	lb_buffer_put(text, " ", text->size > 0);
	lb_put_shell_word(text, word);
}

static struct lb_error *set_words(struct lb_meta *meta, const char *key, struct lb_buffer *text)
{
	return text->failed
		       ? lb_error_no_memory()
		       : lb_meta_set(meta, key, "%.*s", MAX_COMMAND_TEXT, lb_buffer_text(text));
}

struct lb_error *lb_describe_command(struct lb_meta *meta, char *const *words, bool keeps_arguments)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer text = {0};

	do
		put_word(&text, *words);
	while (keeps_arguments && *++words);
	return set_words(meta, "command", &text);
}

struct lb_error *lb_describe_process(struct lb_meta *meta, pid_t pid)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer text = {0};
	char path[32], words[MAX_COMMAND_TEXT + 1] = "";

	snprintf(path, sizeof(path), "/proc/%d/cmdline", pid);

	LB_AUTOCLOSE int fd = lb_open(path, O_RDONLY);
	ssize_t size = fd < 0 ? -1 : read(fd, words, MAX_COMMAND_TEXT);

	if (size < 0)
		return lb_error_os(errno, "cannot read %s", path);
	for (const char *word = words; word < words + size; word += strlen(word) + 1)
		put_word(&text, word);
	return set_words(meta, "process", &text);
}

struct lb_error *lb_follow_wall_clock(struct lb_meta *meta, uint64_t span)
{
	struct lb_clock_point now = {lb_now(), lb_read_clock(CLOCK_REALTIME)};
	uint64_t expected;

	/* Being preempted between the two readings would look like a step. */
	bool reliable = lb_now() - now.time < SMALLEST_STEP / 2;

	if (lb_meta_wall_time(meta, now.time, &expected) &&
	    (!reliable || (uint64_t)llabs((int64_t)(now.wall - expected)) < SMALLEST_STEP))
		return NULL;
	while (meta->clock.count >= MAX_CLOCK_POINTS ||
	       (meta->clock.count > 1 && now.time - meta->clock.items[1].time > span))
		lb_vector_remove_first(&meta->clock);
	return lb_vector_push(&meta->clock, now) ? NULL : lb_error_no_memory();
}
