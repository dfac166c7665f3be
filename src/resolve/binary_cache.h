/* The half of files.h that reads binaries and keeps them. Private to it. */
#pragma once

#include "resolve/files.h"

void lb_binary_cache_leave(struct lb_file *file);
void lb_binary_cache_release(struct lb_files *files);
