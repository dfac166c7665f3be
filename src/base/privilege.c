#include "base/privilege.h"

#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/macros.h"

/* The root of a rootless container is an ordinary user, and may have no other id to take. */
static bool is_hosts_root(void)
{
	struct stat proc;

	return stat("/proc", &proc) < 0 || proc.st_uid == 0;
}

static bool leave_root(uid_t user)
{
	if (getuid() && geteuid())
		return true;
	if (setgroups(0, NULL) == 0 && setresgid(user, user, user) == 0 &&
	    setresuid(user, user, user) == 0)
		return true;

	int cause = errno;
	bool matters = is_hosts_root();

	errno = cause;
	return !matters;
}

const char *lb_drop_privileges(uid_t user)
{
	struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};

	if (!leave_root(user))
		return "leave root, which takes CAP_SETUID and CAP_SETGID";
	if (syscall(SYS_capset, &header, none) < 0)
		return "drop its capabilities";
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		return "set no_new_privs";
	/* That keeps it out of core files, and out of reach of its user's other processes. */
	if (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0)
		return "hide its memory";
	return NULL;
}
