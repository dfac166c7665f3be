/* The recorder's end of the control socket. A client can never make it wait. */
#pragma once

#include "recorder/directory.h"
#include "recorder/recorder.h"

struct lb_control;

/* Free it even after a failure, and before the recorder is closed. */
struct lb_error *lb_control_listen(struct lb_recorder *recorder,
				   const struct lb_directory *directory,
				   struct lb_control **control);
void lb_control_free(struct lb_control *control);
LB_DEFINE_OWNER(lb_control)
