#include "control/place.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/text.h"

#define ROOTS_DIRECTORY "/var/lib/lookback"

char *lb_recorder_directory(const char *given)
{
	const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");

	if (given || geteuid() == 0)
		return strdup(given ?: ROOTS_DIRECTORY);
	if (state && *state)
		return lb_aprintf("%s/lookback", state);
	return lb_aprintf("%s/.local/state/lookback", home ?: ".");
}

struct lb_error *lb_open_recorder_directory(const char *path, int *fd)
{
	*fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (*fd >= 0)
		return NULL;

	struct lb_error *error = lb_error_os(errno, "no recorder in %s", path);

	if (error->os_error == EACCES)
		return lb_error_hint(error, "only the recorder's own user may use it; try sudo");
	if (geteuid() != 0 && access(ROOTS_DIRECTORY, F_OK) == 0)
		return lb_error_hint(error, "root has one in " ROOTS_DIRECTORY ", so try sudo; or "
					    "start one with lookback record, or give its --dir");
	return lb_error_hint(error, "start one with lookback record, or give its --dir");
}
