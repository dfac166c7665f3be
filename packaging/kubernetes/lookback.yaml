# One recorder on every Linux node. Set the image, then: kubectl apply -f lookback.yaml
# docs/reference/kubernetes.md has the rest. scripts/update-manifests writes this from the Helm chart.
apiVersion: v1
kind: Namespace
metadata:
  name: lookback
  labels:
    # The baseline standard forbids hostPID, host paths and these capabilities.
    pod-security.kubernetes.io/enforce: privileged
---
# The metrics tell when other tenants crash, so only Prometheus may ask for them. Change the
# namespace if yours is elsewhere. Uploads and pushes are not restricted.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: lookback
  namespace: lookback
  labels:
    app.kubernetes.io/name: lookback
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: lookback
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: monitoring
      ports:
        - port: 9464
---
# Some clusters, GKE among them, admit critical pods only to a namespace with a quota for them.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: lookback
  namespace: lookback
  labels:
    app.kubernetes.io/name: lookback
spec:
  hard:
    pods: 100k
  scopeSelector:
    matchExpressions:
      - scopeName: PriorityClass
        operator: In
        values: ["system-node-critical"]
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: lookback
  namespace: lookback
  labels:
    app.kubernetes.io/name: lookback
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: lookback
  updateStrategy:
    rollingUpdate:
      # A directory has one recorder at a time, so the old pod must go before the new one comes.
      maxSurge: 0
      maxUnavailable: 10%
  template:
    metadata:
      labels:
        app.kubernetes.io/name: lookback
      annotations:
        prometheus.io/port: "9464"
        prometheus.io/scrape: "true"
    spec:
      # Samples name tasks by the node's pids, and /proc/PID leads to their binaries and marks.
      hostPID: true
      # It never talks to the API server.
      automountServiceAccountToken: false
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      # A node under pressure is the one worth recording. Only with system-node-critical does the
      # kubelet neither evict the pod nor leave it among the OOM killer's first choices.
      priorityClassName: system-node-critical
      tolerations:
        - operator: Exists
      containers:
        - name: lookback
          image: localhost/lookback:0.1.0
          args:
            - record
            - --all
            - --hostname=$(NODE_NAME)
            - --metrics=0.0.0.0:9464 # on the pod's own network
            # The runtime's files give each container's name, pod and image. They are read through
            # the node's first process: mounting them would also hold every container's root.
            - --runtime-root=containerd=/proc/1/root/run/containerd
            - --runtime-root=containerd=/proc/1/root/run/k3s/containerd
            - --runtime-root=containerd=/proc/1/root/run/k0s/containerd
            - --runtime-root=containerd=/proc/1/root/var/snap/microk8s/common/run/containerd
            - --runtime-root=cri-o=/proc/1/root/run/containers/storage
            - --runtime-root=docker=/proc/1/root/var/lib/docker
            - --runtime-root=kubernetes=/proc/1/root/var/log
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          ports:
            - name: metrics
              containerPort: 9464
          # A rollout waits until the recorder samples. After that nothing probes it, since
          # running a probe would cost more than recording does.
          startupProbe:
            exec:
              command: [lookback, status]
            periodSeconds: 10
            timeoutSeconds: 10
            failureThreshold: 30
          # On a saturated node the request is all that it gets. Give it no CPU limit, since a
          # throttled recorder loses samples; it keeps to a budget of its own.
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 100m
              memory: 128Mi
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: true # Kubernetes insists on it with SYS_ADMIN.
            readOnlyRootFilesystem: true
            # The runtimes' default profile lets a container look into no process of the node's.
            appArmorProfile:
              type: Unconfined
            seLinuxOptions:
              type: spc_t
            seccompProfile:
              type: RuntimeDefault
            capabilities:
              drop: [ALL]
              add:
                # Joins the node's cgroup namespace, for which a pod cannot ask. It also covers
                # what BPF and CHECKPOINT_RESTORE would: waits and mapped files.
                - SYS_ADMIN
                - PERFMON # CRI-O's seccomp filter allows perf_event_open with nothing else
                - SYS_PTRACE # reads other processes' mappings, binaries and marks
                - DAC_READ_SEARCH # opens those whoever owns them, and finds a cgroup by its id
                - SYSLOG # sees the addresses in /proc/kallsyms, for the kernel's names
                - IPC_LOCK # sample rings beyond the limit on locked memory
                # These start and end the parser and the network's programs, as other users.
                - SETUID
                - SETGID
                - KILL
          volumeMounts:
            - name: cgroups
              mountPath: /sys/fs/cgroup
              readOnly: true
            - name: state
              mountPath: /var/lib/lookback
      volumes:
        # Every container's cgroup, for its path and its counters. A pod sees only its own.
        - name: cgroups
          hostPath:
            path: /sys/fs/cgroup
            type: Directory
        # The history, the archive (up to --keep-size, 1 GiB), the snapshots and the upload queue,
        # which outlive the pod and a reboot.
        - name: state
          hostPath:
            path: "/var/lib/lookback"
            type: DirectoryOrCreate
