/* Spends 150 ms in each of several x86-64 frames that no compiler would make. */
#include <ucontext.h>

#include "spin.h"

#define FUNCTION(name, body)                                                                       \
	".type " #name ", @function\n" #name ":\n" body "\n.size " #name ", . - " #name "\n"
#define LOOP "1: dec %rdi; jnz 1b;"

void in_scratch(long), lost_scratch(long), pushes(long), nested(long), decoy(long);

/* clang-format off */
__asm__(".text\n"
	FUNCTION(helper, ".cfi_startproc;" LOOP "ret; .cfi_endproc")
	FUNCTION(in_scratch, ".cfi_startproc; mov %rsp, %rax; .cfi_def_cfa_register %rax;"
		 "sub $256, %rsp; and $-128, %rsp; call helper;"
		 "mov %rax, %rsp; .cfi_def_cfa_register %rsp; ret; .cfi_endproc")
	/* Its table is wrong: rax points to a pointer to a function. */
	FUNCTION(lost_scratch, ".cfi_startproc; .cfi_def_cfa_register %rax; lea main(%rip), %rax;"
		 "push %rax; push %rax; mov %rsp, %rax; call helper; add $16, %rsp; ret; .cfi_endproc")
	".balign 64\n"
	FUNCTION(pushes, "push %rbx; push %rbp; xor %ebp, %ebp;" LOOP "pop %rbp; pop %rbx; ret")
	FUNCTION(nested, "sub $32, %rsp; call pushes; add $32, %rsp; ret")
	/* It seems to return to what it has pushed. */
	FUNCTION(decoy, "push %rbp; xor %ebp, %ebp; lea main(%rip), %rax; push %rax;" LOOP
		 "test %rdi, %rdi; jz 2f; ret; 2: pop %rax; pop %rbp; ret"));
/* clang-format on */

DISTINCT static void drive(void (*function)(long))
{
	for (double end = thread_cpu_ms() + 150; thread_cpu_ms() < end;)
		function(1000000);
}

DISTINCT static void coroutine(void)
{
	spin_ms(150);
}

int main(void)
{
	static char stack[32768];
	ucontext_t outer, inner;

	drive(in_scratch);
	drive(lost_scratch);
	drive(nested);
	drive(decoy);
	getcontext(&inner);
	inner.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof(stack)};
	inner.uc_link = &outer;
	makecontext(&inner, coroutine, 0);
	return swapcontext(&outer, &inner);
}
