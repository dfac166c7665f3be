/* Works and then sleeps inside one traced span, for longer than two pushes are apart. */
#include <lookback/marks.h>
#include <unistd.h>

#include "spin.h"

DISTINCT void in_span(void)
{
	spin_ms(100);
	usleep(2200000);
	KEEP_FRAME();
}

int main(void)
{
	const uint8_t trace[16] = {0xab, [15] = 1}, span[8] = {[7] = 2};
	lookback_span request = lookback_begin_traced("request", trace, span);

	in_span();
	lookback_end(request);
	return 0;
}
