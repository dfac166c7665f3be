{{- $settings := .Values.settings | default dict -}}
{{- $upload := .Values.upload -}}
{{- $push := .Values.push -}}
{{- $metrics := .Values.metrics -}}
{{- $address := include "lookback.metricsAddress" . -}}
{{- $hasKeys := and $upload.url $upload.credentialsSecret.name -}}
{{- if and $upload.tables (not $upload.url) }}{{ fail "upload.tables needs upload.url" }}{{ end -}}
{{- $annotations := deepCopy (.Values.podAnnotations | default dict) -}}
{{- if and $metrics.enabled (ne $address "127.0.0.1") -}}
{{- $_ := merge $annotations (dict "prometheus.io/scrape" "true" "prometheus.io/port" (toString $metrics.port)) -}}
{{- end -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "lookback.metadata" . | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "lookback.selector" . | nindent 6 }}
  updateStrategy:
    rollingUpdate:
      # A directory has one recorder at a time, so the old pod must go before the new one comes.
      maxSurge: 0
      maxUnavailable: {{ .Values.maxUnavailable }}
  template:
    metadata:
      labels:
        {{- include "lookback.labels" (list . (.Values.podLabels | default dict)) | nindent 8 }}
      {{- with $annotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      # Samples name tasks by the node's pids, and /proc/PID leads to their binaries and marks.
      hostPID: true
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      {{- with include "lookback.serviceAccount" . }}
      serviceAccountName: {{ quote . }}
      {{- end }}
      # It never talks to the API server.
      automountServiceAccountToken: false
      enableServiceLinks: false
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.nodeSelector }}
      nodeSelector:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.affinity }}
      affinity:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.priorityClassName }}
      # A node under pressure is the one worth recording. Only with system-node-critical does the
      # kubelet neither evict the pod nor leave it among the OOM killer's first choices.
      priorityClassName: {{ toYaml . }}
      {{- end }}
      {{- with .Values.tolerations }}
      tolerations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: lookback
          image: {{ include "lookback.image" . | toYaml }}
          {{- with .Values.image.pullPolicy }}
          imagePullPolicy: {{ . }}
          {{- end }}
          args:
            - record
            {{- if not (or $settings.container $settings.cgroup) }}
            - --all
            {{- end }}
            - --hostname=$(NODE_NAME)
            {{- if $metrics.enabled }}
            - {{ print "--metrics=" $address ":" $metrics.port | toYaml }}{{ if not .Values.hostNetwork }} # on the pod's own network{{ end }}
            {{- end }}
            # The runtime's files give each container's name, pod and image. They are read through
            # the node's first process: mounting them would also hold every container's root.
            - --runtime-root=containerd=/proc/1/root/run/containerd
            - --runtime-root=containerd=/proc/1/root/run/k3s/containerd
            - --runtime-root=containerd=/proc/1/root/run/k0s/containerd
            - --runtime-root=containerd=/proc/1/root/var/snap/microk8s/common/run/containerd
            - --runtime-root=cri-o=/proc/1/root/run/containers/storage
            - --runtime-root=docker=/proc/1/root/var/lib/docker
            - --runtime-root=kubernetes=/proc/1/root/var/log
            {{- /* Flags and not a ConfigMap, so that a change replaces the pods a few at a time. */}}
            {{- range $key, $values := $settings }}
            {{- range kindIs "slice" $values | ternary $values (list $values) }}
            {{- if not (or (kindIs "invalid" .) (and (eq $key "arguments") (not .))) }}
            - {{ include "lookback.flag" (list $key .) }}
            {{- end }}
            {{- end }}
            {{- end }}
            {{- if $upload.url }}
            - {{ include "lookback.flag" (list "upload" $upload.url) }}
            {{- with $upload.region }}
            - {{ include "lookback.flag" (list "upload-region" .) }}
            {{- end }}
            {{- if $hasKeys }}
            - --upload-credentials=/etc/lookback/upload/{{ $upload.credentialsSecret.key }}
            {{- end }}
            {{- if $upload.tables }}
            - --upload-tables
            {{- end }}
            {{- end }}
            {{- if $push.url }}
            - {{ include "lookback.flag" (list "push" $push.url) }}
            {{- with $push.interval }}
            - {{ include "lookback.flag" (list "push-interval" .) }}
            {{- end }}
            {{- end }}
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            {{- if $push.url }}
            - name: OTEL_RESOURCE_ATTRIBUTES
              value: {{ include "lookback.resourceAttributes" . | quote }}
            {{- if $push.headersSecret.name }}
            - name: OTEL_EXPORTER_OTLP_HEADERS
              valueFrom:
                secretKeyRef:
                  {{- toYaml $push.headersSecret | nindent 18 }}
            {{- end }}
            {{- range $name, $value := $push.env }}
            - name: {{ $name }}
              value: {{ include "lookback.literal" $value }}
            {{- end }}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- if $metrics.enabled }}
          ports:
            - name: metrics
              containerPort: {{ $metrics.port }}
          {{- end }}
          # A rollout waits until the recorder samples. After that nothing probes it, since
          # running a probe would cost more than recording does.
          startupProbe:
            exec:
              command: [lookback, status]
            periodSeconds: 10
            timeoutSeconds: 10
            failureThreshold: 30
          {{- with .Values.resources }}
          # On a saturated node the request is all that it gets. Give it no CPU limit, since a
          # throttled recorder loses samples; it keeps to a budget of its own.
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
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
            {{- if $hasKeys }}
            - {name: upload, mountPath: /etc/lookback/upload, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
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
            path: {{ .Values.stateDirectory | quote }}
            type: DirectoryOrCreate
        {{- if $hasKeys }}
        - {name: upload, secret: {secretName: {{ quote $upload.credentialsSecret.name }}, defaultMode: 0400}}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
