liblookback(3)

# NAME

liblookback - read lookback snapshots and perf.data files

# SYNOPSIS

```
#include <lookback/lookback.h>

lookback_error *lookback_open(const char *path,
    const struct lookback_open_options *options, lookback_file **file);
void lookback_close(lookback_file *file);
const char *lookback_property(const lookback_file *file, const char *name);
bool lookback_wall_time(const lookback_file *file, uint64_t time,
    uint64_t *wall);
bool lookback_damaged(const lookback_file *file);
const char *lookback_warning(const lookback_file *file, size_t index);

lookback_error *lookback_select(lookback_file *file,
    const struct lookback_filter *filter, lookback_cursor **cursor);
void lookback_cursor_free(lookback_cursor *cursor);
bool lookback_next(lookback_cursor *cursor);
const char *lookback_text(lookback_cursor *cursor, const char *field);
bool lookback_number(lookback_cursor *cursor, const char *field,
    uint64_t *number);
uint64_t lookback_stack_id(const lookback_cursor *cursor);
bool lookback_stack_frame(lookback_cursor *cursor, size_t depth,
    struct lookback_frame *frame);
bool lookback_field_frame(lookback_cursor *cursor, const char *field,
    size_t depth, struct lookback_frame *frame);

const char *lookback_error_message(const lookback_error *error);
int lookback_error_number(const lookback_error *error);
void lookback_error_free(lookback_error *error);
```

Build with *pkg-config --cflags --libs lookback*.

# DESCRIPTION

The library gives a program what *lookback events* prints. It never prints or
exits. A file and its cursors belong to one thread at a time. The functions that
free accept NULL.

*lookback_open*() reads gzip and zstd files as they are. Several snapshots in a
row are read as one.

Every struct starts with its size, so that later releases can add members: zero
it, and set _size_ to its *sizeof*. Options that set a member which the installed
library does not know are refused.

Strings live until their file is closed. A container chose many of them, and
they may hold any byte but NUL. Escape them before you show them.

## Files

*lookback_open*() opens a snapshot or a perf.data file, told apart by content.
The path "-" is standard input. A directory stands for all the snapshots below
it, and NULL for this host's own record up to now; the recorder keeps those files
until you close it. A cursor holds its events in memory, so select from a long
record by time. _options_ may be NULL, or has:

_debug_dir_
	Debug files in this directory add names, inlined functions and source
	lines. So do the servers in *DEBUGINFOD_URLS*, if that is set.

_symfs_
	The binaries of a perf.data file lie under this directory.

_recorder_dir_
	With a NULL path, the recorder's directory, as *--dir* gives it.

*lookback_property*() gives a fact such as "host" or "kernel", or NULL.
*lookback_wall_time*() turns an event's time into nanoseconds since 1970, and
fails where the file has no wall clock.

*lookback_warning*() gives the recorder's warnings and then those that reading
has raised so far, or NULL past the last. Events that were lost are reported
here, so show these to your user after each selection. *lookback_damaged*() is
true once a part of the file has proved unreadable; the intact part is still
read.

## Events

*lookback_select*() makes a cursor that stands before the first selected event.
It holds them all, at about 20 bytes a CPU sample. Several cursors may be open
at once; free them before you close their file. _filter_ may be NULL. Its members
_stream_, _container_, _comm_, _since_, _until_ and _pid_ read as the flags of those
names in *lookback*(1), and select everything when they are NULL or 0.

*lookback_next*() moves to the next event in order of time, and is false past the
last.

*lookback_text*() and *lookback_number*() give the current event's fields by the
names that *lookback events* prints: "stream", "time", "weight", "pid",
"container" and so on. The fields of a wait's other task are "other.comm" and
the like. Flags and addresses are numbers. A field that is absent, unknown or of
the other type gives NULL or false.

## Stacks

*lookback_stack_frame*() fills in a frame of the current event, the innermost at
depth 0, and is false past the outermost. Set _frame->size_ first.
*lookback_field_frame*() does the same for the stack in a field: "stack", or a
wait's "other.stack".

_function_, _binary_, _build_id_, _source_file_
	Empty where they are unknown.

_offset_, _line_
	The instruction's offset in the binary's file, or its address where there
	is no file; and its source line, or 0.

_flags_
	*LOOKBACK_FRAME_UNNAMED* (_function_ reads BINARY+0xOFFSET),
	*LOOKBACK_FRAME_INLINED* (into the next frame) and *LOOKBACK_FRAME_KERNEL*.

*lookback_stack_id*() is equal for equal stacks of one open file, and 0 for an
event without one. Sum by it, and read each stack's frames once.

# RETURN VALUE

*lookback_open*() and *lookback_select*() return NULL on success. Otherwise they
set their result to NULL, and return an error for the caller to free. Its message
names the thing and the cause. Its number is the errno value behind it, *EINVAL*
for a bad argument, or 0.

# EXAMPLE

```
struct lookback_filter filter = {.size = sizeof(filter), .stream = "wait"};
lookback_file *file;
lookback_cursor *cursor;
lookback_error *error = lookback_open("incident.lbk", NULL, &file);
uint64_t duration, longest = 0;

if (error || (error = lookback_select(file, &filter, &cursor)))
    errx(1, "%s", lookback_error_message(error));
while (lookback_next(cursor))
    if (lookback_number(cursor, "duration", &duration) && duration > longest)
        longest = duration;
lookback_cursor_free(cursor);
lookback_close(file);
```

_examples/top_functions.c_ in the source is a whole program.

# SEE ALSO

*lookback*(1), *liblookback-marks*(3)
