/* A config file, and so every option of record and every trigger. Then as a file of keys. */
#include <math.h>
#include <sys/stat.h>

#include "fuzz.h"
#include "programs/lookback/config.h"
#include "programs/lookback/recording.h"
#include "recorder/settings.h"
#include "ship/upload/credentials.h"
#include "store/history/history.h"

static struct lb_recorder_settings *settings_of(const struct lb_config *config)
{
	const struct lb_option_group *group = config->command->groups;

	while (group->options != lb_recorder_options)
		group++;
	return (void *)((char *)config->arguments + group->offset);
}

static void check_settings(const struct lb_recorder_settings *settings)
{
	uint64_t history_size = lb_history_size_of(settings);

	REQUIRE(settings->capture.frequency && settings->history);
	REQUIRE(history_size >= LB_HISTORY_MIN_SIZE && history_size <= LB_HISTORY_MAX_SIZE);
	lb_vector_for_each(rule, &settings->triggers.items) {
		REQUIRE(rule->kind < LB_TRIGGER_KIND_COUNT);
		REQUIRE(isfinite(rule->threshold) && rule->threshold >= 0);
		REQUIRE(memchr(rule->subject, 0, sizeof(rule->subject)));
		REQUIRE(memchr(rule->container, 0, sizeof(rule->container)));
	}
}

static void read_as_credentials(const char *path)
{
	static struct lb_credentials credentials;

	if (!fuzz_refused(lb_credentials_read(path, &credentials)))
		REQUIRE(*credentials.values[LB_KEY_ID] && *credentials.values[LB_SECRET_KEY]);
	lb_credentials_wipe(&credentials);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	LB_AUTOCLOSE int fd = fuzz_file(data, size);
	struct fuzz_path path = fuzz_path_of(fd);
	LB_OWNED(lb_config) config = NULL;
	LB_OWNED(lb_error)
	error = lb_config_load(&lb_record_command, &lb_run_command, path.text,
			       &(struct lb_operands){0}, &config);

	REQUIRE(fchmod(fd, 0600) == 0);
	read_as_credentials(path.text);
	if (error) {
		REQUIRE(strstr(error->message, path.text));
		return 0;
	}
	if (!fuzz_refused(lb_recorder_settings_finish(settings_of(config), true)))
		check_settings(settings_of(config));
	return 0;
}
