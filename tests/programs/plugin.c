/* A library whose work is in the function that -DWORK names. */
#include "spin.h"

#ifndef WORK
#define WORK plugin_work
#endif

DISTINCT static void WORK(void)
{
	spin_ms(60);
}

void plugin_run(void)
{
	WORK();
	KEEP_FRAME();
}
