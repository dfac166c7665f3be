/* The set of open arenas: it follows what process records tell. */
#pragma once

#include "sources/marks/marks.h"

/* How often arenas are read while there are any. */
#define LB_MARKS_INTERVAL (100 * LB_MILLISECOND)

/* Opens a new arena at once, since its process may be about to end. */
void lb_arenas_notice(struct lb_marks *marks, const struct lb_record *record);
/* Queues what was noticed, so that its tasks are resolved as they were then. */
void lb_arenas_queue_news(struct lb_marks *marks);
/* Finds the arenas whose process has ended, and the slots that have come into use. */
void lb_arenas_refresh(struct lb_marks *marks, uint64_t now);
/* Looks in /proc for the arenas whose clues were lost, if any were. */
struct lb_error *lb_arenas_recover(struct lb_marks *marks, uint64_t now);
void lb_arenas_remove(struct lb_marks *marks, size_t index);
