/* scripts/test-arm64 runs the unit tests under an emulator, ten to twenty times slower. */
#pragma once

#include "check.h"

#define skip_if_emulated()                                                                         \
	do {                                                                                       \
		if (getenv("LOOKBACK_TEST_EMULATED")) {                                            \
			print_message("too slow under an emulator\n");                             \
			skip();                                                                    \
		}                                                                                  \
	} while (0)
