{{- if and .Values.metrics.enabled .Values.metrics.networkPolicy.enabled -}}
# The metrics tell when other tenants crash, so only Prometheus may ask for them. Change the
# namespace if yours is elsewhere. Uploads and pushes are not restricted.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "lookback.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "lookback.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: {{ .Values.metrics.networkPolicy.namespace | toYaml }}
      ports:
        - port: {{ .Values.metrics.port }}
{{- end }}
