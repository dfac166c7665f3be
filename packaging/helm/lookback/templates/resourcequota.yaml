{{- if hasPrefix "system-" .Values.priorityClassName -}}
# Some clusters, GKE among them, admit critical pods only to a namespace with a quota for them.
apiVersion: v1
kind: ResourceQuota
metadata:
  {{- include "lookback.metadata" . | nindent 2 }}
spec:
  hard:
    pods: 100k
  scopeSelector:
    matchExpressions:
      - scopeName: PriorityClass
        operator: In
        values: [{{ .Values.priorityClassName | quote }}]
{{- end }}
