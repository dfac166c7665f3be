#!/bin/bash
# Makes the guest a Kubernetes node without a cluster: containerd, and a kubelet that runs the pods
# whose manifests are put in ./pods. The guest has no network card, so the pods' network ends here.

# start_node KUBELET IMAGE_ARCHIVE...
start_node() {
	mount -t cgroup2 cgroup2 /sys/fs/cgroup
	mount --make-rshared /
	modprobe --all overlay veth
	touch /etc/resolv.conf
	mkdir pods cni
	cat >cni/pods.conflist <<-EOF
		{"cniVersion": "0.4.0", "name": "pods", "plugins": [
		 {"type": "ptp", "ipam": {"type": "host-local", "subnet": "192.0.2.0/24"}}]}
	EOF
	cat >containerd.toml <<-EOF
		version = 2
		[plugins."io.containerd.grpc.v1.cri"]
		sandbox_image = "localhost/shop:1"
		cni = {bin_dir = "/usr/lib/cni", conf_dir = "$PWD/cni"}
	EOF
	cat >kubelet.yaml <<-EOF
		apiVersion: kubelet.config.k8s.io/v1beta1
		kind: KubeletConfiguration
		staticPodPath: $PWD/pods
		enableServer: false
		healthzPort: 0
		authentication: {webhook: {enabled: false}}
		authorization: {mode: AlwaysAllow}
		localStorageCapacityIsolation: false
		makeIPTablesUtilChains: false
		evictionHard: {memory.available: 1Mi}
		imageGCHighThresholdPercent: 100
	EOF
	containerd --config containerd.toml &>containerd.log &
	wait_until test -S /run/containerd/containerd.sock
	for archive in "${@:2}"; do
		ctr --namespace k8s.io images import "$archive" >&2
	done
	"$1" --config kubelet.yaml --hostname-override node-7 --node-ip 127.0.0.1 &>kubelet.log &
}

# Each step takes long under emulation.
patiently() {
	wait_until "$@" || wait_until "$@" || wait_until "$@"
}

# logged POD TEXT
logged() {
	grep -q "$2" /var/log/containers/"$1"-*.log
}

# in_pod CONTAINER COMMAND...: what kubectl exec does.
in_pod() {
	local ctr=(ctr --namespace k8s.io) id
	id=$("${ctr[@]}" containers list --quiet "labels.\"io.kubernetes.container.name\"==$1")
	"${ctr[@]}" tasks exec --exec-id "exec-$RANDOM" "$id" "${@:2}"
}
