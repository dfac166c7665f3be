/* OpenTelemetry's profiles, in the layout of opentelemetry-proto 1.10 and 1.11. */
#pragma once

#include "output/export/export.h"
#include "output/export/otlp/resource.h"

/* One ExportProfilesServiceRequest, or the part of it that has not been taken. */
struct lb_otlp_request {
	struct lb_buffer bytes;
	uint64_t events;
};

/* All zeroes writes one request of any size to the export's file. */
struct lb_otlp_options {
	/* Gets the requests in place of the file. Each is small enough for any receiver. */
	struct lb_error *(*send)(void *context, const struct lb_otlp_request *request);
	void *context;
	struct lb_range range; /* the profiles' time, if it is not the input's */
	const struct lb_otlp_attribute *attributes; /* see lb_otlp_put_resource() */
};

/* The same input and options always give the same requests. */
struct lb_error *lb_otlp_encode(struct lb_export *export, const struct lb_otlp_options *options);
