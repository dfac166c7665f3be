#include "base/io/scratch.h"

#include <fcntl.h>
#include <stdlib.h>

const char *lb_scratch_directory(void)
{
	const char *chosen = secure_getenv("TMPDIR");

	return chosen && *chosen ? chosen : "/var/tmp";
}

int lb_open_scratch(const char *directory)
{
	return open(directory ?: lb_scratch_directory(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
}
