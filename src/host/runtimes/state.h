/*
 * Readers of the runtimes' state files, one for each layout. The files are untrusted and hold the
 * containers' secrets, so their size is limited and only the four names are copied out.
 */
#pragma once

#include "host/runtimes/runtimes.h"

/* Looks under a runtime's root directory. True if it found the container's name. */
typedef bool lb_state_reader(int root_fd, const char *id, struct lb_container_names *names);

lb_state_reader lb_read_docker_state;
lb_state_reader lb_read_containerd_state;
lb_state_reader lb_read_crio_state;
lb_state_reader lb_read_podman_state;

/* The same from the names of the kubelet's logs. It may find the pod and not the container. */
bool lb_read_kubelet_logs(int root_fd, const char *pod_uid, const char *id,
			  struct lb_container_names *names);
