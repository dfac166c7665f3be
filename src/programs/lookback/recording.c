#include "programs/lookback/recording.h"

#include "base/text.h"
#include "base/units.h"
#include "programs/lookback/message.h"

void lb_announce_snapshot(const char *path, const char *summary, uint64_t bytes)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer word = {0};

	lb_put_shell_word(&word, path);
	lb_say("%s", summary);
	lb_say("saved %s (%s)", path, lb_format_size(bytes).text);
	lb_say("to look at it: lookback report %s%s", path[0] == '-' ? "-- " : "",
	       lb_buffer_text(&word));
}
