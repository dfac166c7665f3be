#include "host/mount.h"

#include <linux/mount.h>
#include <sys/syscall.h>

#include "base/cleanup.h"

int lb_mount_detached(const char *type)
{
	LB_AUTOCLOSE int context = syscall(SYS_fsopen, type, FSOPEN_CLOEXEC);

	if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
		return -1;
	return syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
}
