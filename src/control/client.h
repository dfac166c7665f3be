/* The other end of the control socket: asking a recorder, for as long as an answer can come. */
#pragma once

#include <jansson.h>
#include <sys/types.h>

#include "base/error.h"

/*
 * Asks the recorder that owns a directory, and waits for its reply, in which every text has been
 * made printable. With an `fd`, the reply is to bring a snapshot, which may take any time to make.
 * The error's os_error is ESRCH where no recorder lives there.
 */
struct lb_error *lb_control_ask(const char *directory_path, const json_t *request, json_t **reply,
				int *fd);

/* The directory of the recorder with that pid. */
struct lb_error *lb_control_find(pid_t pid, char *path, size_t size);
