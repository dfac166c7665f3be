/* An LTTng-UST tracepoint with a mark's fields. LTTng includes this file several times. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER lookback_bench
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "mark_tracepoint.h"

#if !defined(MARK_TRACEPOINT_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define MARK_TRACEPOINT_H

#include <lttng/tracepoint.h>

LTTNG_UST_TRACEPOINT_EVENT(lookback_bench, mark,
			   LTTNG_UST_TP_ARGS(const char *, name, uint64_t, value),
			   LTTNG_UST_TP_FIELDS(lttng_ust_field_string(name, name)
						       lttng_ust_field_integer(uint64_t, value,
									       value)))

#endif

#include <lttng/tracepoint-event.h>
