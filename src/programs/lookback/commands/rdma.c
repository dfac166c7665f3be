#include "host/rdma/counters.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/units.h"
#include "model/rdma_counter.h"
#include "output/table.h"
#include "programs/lookback/command.h"
#include "programs/lookback/message.h"

#define SHORTEST_INTERVAL (10 * LB_MILLISECOND) /* the kernel's own cache is as old */
#define LONGEST_INTERVAL (24 * LB_HOUR)

struct arguments {
	const char *sysfs;
	uint64_t interval;
	uint64_t count;
	bool errors_only;
	enum lb_format format;
};

struct device {
	struct lb_rdma_name name;
	lb_rdma_counters counters;
};

typedef LB_VECTOR(struct device) reading;

static void release_reading(reading *devices)
{
	lb_vector_for_each(device, devices)
		lb_vector_release(&device->counters);
	lb_vector_release(devices);
}

static struct lb_error *take_reading(const struct lb_rdma_tree *tree, reading *devices)
{
	LB_CLEANUP(lb_vector_release) lb_rdma_names names = {0};

	LB_TRY(lb_rdma_list(tree, &names));
	lb_vector_for_each(name, &names) {
		struct device *device = lb_vector_append(devices);

		if (!device)
			return lb_error_no_memory();
		device->name = *name;
		LB_TRY(lb_rdma_read(tree, name->text, &device->counters));
	}
	return NULL;
}

static const struct device *find_device(const reading *devices, const struct device *like)
{
	lb_vector_for_each(device, devices)
		if (strcmp(device->name.text, like->name.text) == 0 && device->counters.count)
			return device;
	return NULL;
}

static const struct lb_rdma_counter *find_counter(const struct device *device,
						  const struct lb_rdma_counter *like)
{
	return device ? bsearch(like, device->counters.items, device->counters.count, sizeof(*like),
				lb_rdma_counter_compare)
		      : NULL;
}

/* Why a counter has no rate; NULL if it has one. */
static const char *obstacle(const struct lb_rdma_counter *now, const struct lb_rdma_counter *before)
{
	if (!now->has_value)
		return "unreadable";
	if (strcmp(now->group, "counters") == 0 && lb_rdma_is_saturated(now->name.text, now->value))
		return "saturated";
	if (!before || !before->has_value)
		return "new";
	return now->value < before->value ? "reset" : NULL;
}

static void add_columns(struct lb_sheet *sheet, bool with_rates)
{
	lb_sheet_column(sheet, "device", "DEVICE", LB_SHOW_TEXT);
	lb_sheet_column(sheet, "port", "PORT", LB_SHOW_NUMBER);
	lb_sheet_column(sheet, "group", "GROUP", LB_SHOW_TEXT);
	lb_sheet_column(sheet, "name", "NAME", LB_SHOW_TEXT);
	lb_sheet_column(sheet, "value", "VALUE", LB_SHOW_NUMBER);
	if (with_rates) {
		lb_sheet_column(sheet, "change", "CHANGE", LB_SHOW_NUMBER);
		lb_sheet_column(sheet, "rate", "PER SECOND", LB_SHOW_NUMBER);
		lb_sheet_column(sheet, "state", NULL, LB_SHOW_TEXT);
	}
	lb_sheet_column(sheet, NULL, "NOTE", LB_SHOW_TEXT);
}

/* `amount` is the counter's value or its rate, and `per` says which. */
static void put_note(struct lb_sheet *sheet, const char *name, double amount, const char *per)
{
	double bytes = amount * lb_rdma_bytes_per_count(name);
	char note[64] = "";

	if (amount > 0 && lb_rdma_is_error(name))
		snprintf(note, sizeof(note), *per ? "errors rising" : "errors");
	else if (bytes > 0 && bytes < 0x1p64)
		snprintf(note, sizeof(note), "%s%s", lb_format_size(bytes).text, per);
	lb_sheet_text(sheet, note);
}

static void put_rate(struct lb_sheet *sheet, const struct lb_rdma_counter *now,
		     const struct lb_rdma_counter *before)
{
	const char *state = obstacle(now, before);

	if (state) {
		lb_sheet_null(sheet);
		lb_sheet_null(sheet);
		lb_sheet_text(sheet, state);
		lb_sheet_text(sheet, state);
		return;
	}

	uint64_t change = now->value - before->value;
	double rate = (double)change * LB_SECOND / LB_MAX(now->time - before->time, 1);

	lb_sheet_unsigned(sheet, change);
	lb_sheet_real(sheet, rate);
	lb_sheet_text(sheet, "ok");
	put_note(sheet, now->name.text, rate, "/s");
}

static void put_row(struct lb_sheet *sheet, const struct device *device,
		    const struct lb_rdma_counter *counter, const reading *before)
{
	lb_sheet_text(sheet, device->name.text);
	lb_sheet_optional(sheet, counter->port != LB_ABSENT, counter->port);
	lb_sheet_text(sheet, counter->group);
	lb_sheet_text(sheet, counter->name.text);
	lb_sheet_optional(sheet, counter->has_value, counter->value);
	if (before)
		put_rate(sheet, counter, find_counter(find_device(before, device), counter));
	else if (obstacle(counter, counter))
		lb_sheet_text(sheet, obstacle(counter, counter));
	else
		put_note(sheet, counter->name.text, counter->value, "");
}

/* CSV has one header line, however many rounds there are. */
static struct lb_error *write_without_header(const struct lb_sheet *sheet)
{
	LB_AUTOFREE char *text = NULL;
	size_t size;
	FILE *memory = open_memstream(&text, &size);

	if (!memory)
		return lb_error_no_memory();

	struct lb_error *error = lb_sheet_write(sheet, LB_FORMAT_CSV, memory);

	if (fclose(memory) == 0 && !error)
		fputs(text + strcspn(text, "\n") + 1, stdout);
	return error;
}

static struct lb_error *print(const struct arguments *arguments, const reading *now,
			      const reading *before, bool is_first)
{
	LB_CLEANUP(lb_sheet_release) struct lb_sheet sheet = {0};

	add_columns(&sheet, before);
	lb_vector_for_each(device, now)
		lb_vector_for_each(counter, &device->counters)
			if (!arguments->errors_only || lb_rdma_is_error(counter->name.text))
				put_row(&sheet, device, counter, before);
	if (arguments->format == LB_FORMAT_TABLE && !lb_sheet_row_count(&sheet))
		return NULL;
	if (arguments->format == LB_FORMAT_TABLE && !is_first)
		putchar('\n');
	if (arguments->format == LB_FORMAT_CSV && !is_first)
		LB_TRY(write_without_header(&sheet));
	else
		LB_TRY(lb_sheet_write(&sheet, arguments->format, stdout));
	return fflush(stdout) ? lb_error_os(errno, "cannot write to standard output") : NULL;
}

static void sleep_until(uint64_t time)
{
	struct timespec wake = lb_timespec(time);

	while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &wake, NULL) == EINTR)
		continue;
}

static struct lb_error *watch(const struct arguments *arguments, const struct lb_rdma_tree *tree,
			      reading *before)
{
	uint64_t due = lb_now();

	for (uint64_t round = 0; !arguments->count || round < arguments->count; round++) {
		LB_CLEANUP(release_reading) reading now = {0};

		due = LB_MAX(due + arguments->interval, lb_now() + SHORTEST_INTERVAL);
		sleep_until(due);
		LB_TRY(take_reading(tree, &now));
		lb_vector_for_each(device, before)
			if (device->counters.count && !find_device(&now, device))
				lb_say("%s has gone away", device->name.text);
		LB_TRY(print(arguments, &now, before, round == 0));
		release_reading(before);
		*before = now;
		now = (reading){0};
	}
	return NULL;
}

static struct lb_error *run(void *parsed, struct lb_operands operands, int *exit_status)
{
	struct arguments *arguments = parsed;
	LB_CLEANUP(release_reading) reading first = {0};
	struct lb_rdma_tree tree;

	if (arguments->count && !arguments->interval)
		arguments->interval = LB_SECOND;
	LB_TRY(lb_rdma_tree_init(&tree, arguments->sysfs));
	LB_TRY(lb_rdma_check(&tree));
	LB_TRY(take_reading(&tree, &first));
	if (!first.count)
		lb_say("there is no RDMA device in %s", tree.path);
	lb_vector_for_each(device, &first)
		if (!device->counters.count)
			lb_say("%s shows no counters", device->name.text);
	return arguments->interval ? watch(arguments, &tree, &first)
				   : print(arguments, &first, NULL, true);
}

static struct lb_error *parse_interval(const char *text, void *field)
{
	uint64_t *interval = field;

	LB_TRY(lb_parse_duration(text, interval));
	if (*interval < SHORTEST_INTERVAL || *interval > LONGEST_INTERVAL)
		return lb_error_usage("'%s' is not between 10 ms and 24 h", text);
	return NULL;
}

static struct lb_error *parse_count(const char *text, void *field)
{
	return lb_parse_count(text, 1, INT64_MAX, field);
}

#define FIELD(name) offsetof(struct arguments, name)

static const struct lb_option options[] = {
	{"interval", 0, "DURATION", parse_interval, FIELD(interval),
	 "show each counter's change and rate, once every DURATION"},
	{"count", 0, "N", parse_count, FIELD(count), "stop after N intervals"},
	{"errors", 0, NULL, lb_option_switch, FIELD(errors_only),
	 "show only error, drop and retransmission counters"},
	{"sysfs", 0, "DIR", lb_option_text, FIELD(sysfs), "read DIR in place of /sys"},
	{"format", 'f', "FORMAT", lb_option_format, FIELD(format), "table, json or csv"},
	{0},
};

const struct lb_command lb_rdma_command = {
	.name = "rdma",
	.summary = "show RDMA counters now, or their rates",
	.synopsis = "[OPTION...]",
	.description =
		"Shows the counters of every RDMA device and port. All tenants share them, so\n"
		"they are shown in the initial network namespace only.",
	.examples = "lookback rdma\n"
		    "lookback rdma --errors --interval 1s\n"
		    "lookback rdma --format json",
	.groups = {{"Options", options}},
	.arguments_size = sizeof(struct arguments),
	.run = run,
};
