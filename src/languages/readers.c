#include "languages/vm.h"

extern const struct lb_vm_reader lb_python_reader;
extern const struct lb_vm_reader lb_v8_reader;
extern const struct lb_vm_reader lb_hotspot_reader;
extern const struct lb_vm_reader lb_php_reader;
extern const struct lb_vm_reader lb_perl_reader;
extern const struct lb_vm_reader lb_ruby_reader;

const struct lb_vm_reader *const lb_vm_readers[] = {
	&lb_python_reader, &lb_v8_reader, &lb_hotspot_reader, &lb_php_reader, &lb_perl_reader,
	&lb_ruby_reader,   NULL,
};
