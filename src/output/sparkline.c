#include "output/sparkline.h"

#include <math.h>

void lb_put_sparkline(struct lb_buffer *out, const double *values, size_t count, double least_peak)
{
	static const char *const blocks[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
	const size_t highest = LB_COUNT(blocks) - 1;
	double peak = least_peak;

	for (size_t i = 0; i < count; i++)
		peak = fmax(peak, values[i]);
	for (size_t i = 0; i < count; i++) {
		size_t height = values[i] > 0 ? fmax(round(values[i] / peak * highest), 1) : 0;

		lb_buffer_printf(out, "%s", isnan(values[i]) ? LB_SPARK_GAP : blocks[height]);
	}
}
