#pragma once

/* TMPDIR, or /var/tmp: unlike /tmp, that is seldom memory. */
const char *lb_scratch_directory(void);
/* A private file without a name in `directory`, or for NULL in that one. -1 with errno set. */
int lb_open_scratch(const char *directory);
