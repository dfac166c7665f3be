/* The keys to the storage. No error from here quotes anything that was read. */
#pragma once

#include "base/error.h"
#include "ship/upload/verdict.h"

/* Whether it has a key's id or secret, good or bad. */
bool lb_environment_has_credentials(void);
/*
 * Moves them out of the environment, even if it fails, so that no child inherits them and /proc
 * shows them no more. Call it before there are threads.
 */
struct lb_error *lb_credentials_take_from_environment(struct lb_credentials *credentials);
/* NAME = VALUE lines with those same names, in any letter case: in [default], or in no section. */
struct lb_error *lb_credentials_read(const char *path, struct lb_credentials *credentials);
void lb_credentials_wipe(struct lb_credentials *credentials);

/* `text` is in `contents`, past any byte order mark. An error calls the file's contents `what`. */
struct lb_error *lb_secret_read(const char *path, const char *what, struct lb_buffer *contents,
				char **text);
void lb_secret_release(struct lb_buffer *contents);
