/* Which layout a build of Ruby has. */
#pragma once

#include "languages/ruby/layout.h"
#include "languages/vm.h"

#define LB_RUBY_VERSION_SYMBOLS                                                                    \
	"ruby_version", "ruby_patchlevel", "ruby_current_vm_ptr", "rb_during_gc", "rb_argv0"

/* Also sets the version. A layout is given only once the running process has borne it out. */
enum lb_vm_status lb_ruby_find_layout(struct lb_vm *vm, struct lb_ruby_layout *layout);
