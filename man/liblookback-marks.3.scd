liblookback-marks(3)

# NAME

liblookback-marks - tell the lookback flight recorder what an application is doing

# SYNOPSIS

```
#include <lookback/marks.h>

void lookback_mark(const char *name, uint64_t value);
lookback_span lookback_begin(const char *name);
lookback_span lookback_begin_traced(const char *name,
        const uint8_t *trace_id, const uint8_t *span_id);
void lookback_end(lookback_span span);
void lookback_trigger(const char *reason);
```

Build with *pkg-config --cflags --libs lookback-marks*.

# DESCRIPTION

Samples show which function ran. Marks show for which request, query or
collection. There is nothing to set up: a container needs no mount, socket or
privilege, and the recorder may start before the application, after it or never.

*lookback_mark*() records that something happened now.

*lookback_begin*() starts a span of the calling thread. Spans may nest and
overlap. A *lookback_span* is a plain value that may be copied, and all zeroes
is no span.

*lookback_begin_traced*() starts one that belongs to a distributed trace. The ids
are those of W3C Trace Context, as 16 and 8 bytes in the order in which they are
printed. One that is NULL or all zeroes counts as none.

*lookback_end*() ends a span, once, on any thread. It does nothing with no span.

*lookback_trigger*() asks the recorder for a snapshot, and returns without
waiting for it. The container's cooldown applies.

Names are copied, and cut between characters at 224 bytes, or 96 for a span and
71 for a traced one. NULL counts as the empty name.

# ERRORS

The calls report none, and leave _errno_ alone. Without memory or a descriptor
they do nothing, and try again a second later. What the recorder loses becomes a
gap in its recording.

# ATTRIBUTES

The calls are safe in any thread, in signal handlers, after *fork*(2) and while
a thread exits, but not in a child of *vfork*(2). After a thread's first call
they take no lock, allocate nothing and make no system call, given a clock that
the vDSO can read.

A process spends one close-on-exec descriptor, and 1.5 GiB of address space or a
sixteenth of *RLIMIT_AS*. Only what is written takes memory: at most 384 KiB for
each thread.

# ENVIRONMENT

*LOOKBACK_MARKS_WAIT_MS*
	How long a process's first call may wait for a recorder, so that the
	marks of a process that lives only milliseconds are kept. *lookback run*
	sets it for its command.

# EXAMPLE

```
void handle(struct request *request)
{
    lookback_mark("request", request->id);
    lookback_span span = lookback_begin("checkout");
    if (!charge(request))
        lookback_trigger("payment failed");
    lookback_end(span);
}
```

*lookback report app.lbk --stream mark* then gives each span's count and
percentiles, and *--span checkout* selects the samples that fell in those spans.

# SEE ALSO

*lookback*(1), *liblookback*(3)
