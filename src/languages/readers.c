#include "languages/vm.h"

const struct lb_vm_reader *const lb_vm_readers[] = {
	NULL,
};
