/* The half of files.h that reads binaries and keeps them. Private to it. */
#pragma once

#include "resolve/files/files.h"

/* Gives `file` the binary that `twin` has been found to have, if any. */
void lb_binary_cache_share(struct lb_file *file, const struct lb_file *twin);
void lb_binary_cache_leave(struct lb_file *file);
void lb_binary_cache_release(struct lb_files *files);
