/* What the seeds of binaries are compiled from: a few kinds of frame, and rules of every kind. */
int puts(const char *text);
long write(int fd, const void *bytes, unsigned long size);

static volatile int sink;

__attribute__((noinline)) static int realigned(int size)
{
	char fixed[64] __attribute__((aligned(64))) = {0};

	write(1, __builtin_alloca(size), size);
	return puts(fixed) + 1;
}

__attribute__((noinline)) int keeps_registers(int a, int b, int c) __asm__("_ZN5space4workEiii");

int keeps_registers(int a, int b, int c)
{
	if (!a)
		return puts("early");
	for (int i = 0; i < b; i++)
		sink += realigned(a) * c + i;
	return sink;
}

__attribute__((noinline)) static void switches(int choice)
{
	static void *const cases[] = {&&first, &&second};

	goto *cases[choice & 1];
first:
	sink = keeps_registers(choice, sink, 1);
second:
	sink++;
}

/* A signal's trampoline, with the rules that only hand-written code has. */
__asm__(".text\n.type unusual, %function\nunusual:\n.cfi_startproc\n.cfi_signal_frame\n"
	"nop\n.cfi_remember_state\n.cfi_register 3, 5\n.cfi_escape 0x14, 6, 2\n.cfi_same_value 2\n"
	"nop\n.cfi_escape 0x0f, 6, 0x77, 8, 0x06, 0x23, 8, 0x96\n"
	"nop\n.cfi_escape 0x10, 6, 9, 0x77, 0, 0x12, 0x31, 0x28, 1, 0, 0x13, 0x22\n"
	"nop\n.cfi_restore_state\n.cfi_undefined 1\n"
	"nop\n.cfi_endproc\n.size unusual, . - unusual\n");

int main(int argc, char **argv)
{
	switches(argc);
	return sink;
}
