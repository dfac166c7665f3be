/* Waits on a stack whose next page is a userfaultfd's that nobody serves: reading it never ends. */
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#define STACK_SIZE (256 << 10)

static void wait_for_ever(void)
{
	puts("waiting");
	fflush(stdout);
	for (;;)
		pause();
}

int main(void)
{
	int faults = syscall(SYS_userfaultfd, O_CLOEXEC);
	char *stack = mmap(NULL, 2 * STACK_SIZE, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct uffdio_api api = {.api = UFFD_API};
	struct uffdio_register above = {{(unsigned long)stack + STACK_SIZE, STACK_SIZE},
					UFFDIO_REGISTER_MODE_MISSING};
	ucontext_t context;

	if (faults < 0 || stack == MAP_FAILED || ioctl(faults, UFFDIO_API, &api) ||
	    ioctl(faults, UFFDIO_REGISTER, &above) || getcontext(&context))
		return 1;
	context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_SIZE};
	makecontext(&context, wait_for_ever, 0);
	return setcontext(&context);
}
