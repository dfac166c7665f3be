#include "elf/unwind/go_rules.h"

#include "base/text.h"

/* mcall gives up a goroutine, and starts the scheduler afresh at the top of the thread's stack. */
static const char *const go_roots[] = {
	"runtime.goexit", "runtime.mstart", "runtime.rt0_go", "runtime.mcall", NULL,
};

/* These move to another stack, so that the size of their frame says nothing. */
static const char *const go_stack_switches[] = {
	"runtime.systemstack",
	"runtime.morestack",
	"runtime.nanotime1",
	"runtime.walltime",
	"time.now",
	"runtime.clone",
	"gogo",
	NULL,
};

/* Assembly functions have a suffix in the symbol table, and none in .gopclntab. */
static bool is_one_of(const char *name, const char *const *names)
{
	for (; name && *names; names++) {
		size_t length = strlen(*names);

		if (lb_starts_with(name, *names) &&
		    (!name[length] || strcmp(name + length, ".abi0") == 0))
			return true;
	}
	return false;
}

static int32_t size_or_switch(const char *name, uint32_t size)
{
	if (is_one_of(name, (const char *[]){"runtime.asmcgocall", NULL}))
		return LB_GO_CALLS_C;
	if (is_one_of(name, (const char *[]){"runtime.cgocallback", NULL}))
		return LB_GO_IS_CALLED_BY_C;
	return is_one_of(name, go_stack_switches) ? LB_GO_SWITCHES : (int32_t)size;
}

struct lb_rule lb_go_rule(const char *name, uint32_t size)
{
	return (struct lb_rule){
		.kind = is_one_of(name, go_roots) ? LB_RULE_ROOT : LB_RULE_GO,
		.cfa_offset = size_or_switch(name, size),
	};
}
