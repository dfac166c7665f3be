#include "programs/companions/confine.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "base/privilege.h"

#define NOBODY 65534
#define MAX_DESCRIPTORS 128

bool lb_has_recorder(void)
{
	int type;
	socklen_t size = sizeof(type);

	return getsockopt(LB_RECORDER_FD, SOL_SOCKET, SO_TYPE, &type, &size) == 0 &&
	       type == SOCK_SEQPACKET;
}

bool lb_confine(void)
{
	signal(SIGPIPE, SIG_IGN);
	if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){MAX_DESCRIPTORS, MAX_DESCRIPTORS}) < 0 &&
	    errno != EPERM) /* the limit is lower already */
		return false;

	const char *step = lb_drop_privileges(NOBODY);
	int cause = errno;

	if (step)
		fprintf(stderr, "%s cannot %s\n", program_invocation_short_name, step);
	errno = cause;
	return !step;
}
