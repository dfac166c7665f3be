{{- define "lookback.name" -}}
{{- $name := contains "lookback" .Release.Name | ternary .Release.Name (print .Release.Name "-lookback") -}}
{{- .Values.fullnameOverride | default $name | trunc 63 | trimSuffix "-" -}}
{{- end }}

{{/*
A DaemonSet's selector cannot change. This one is the plain manifest's, so that Helm can take over
from that. It has the release's name in it, and so needs no second label.
*/}}
{{- define "lookback.selector" -}}
app.kubernetes.io/name: {{ include "lookback.name" . | toYaml }}
{{- end }}

{{/* Takes the root and more labels. Those of the user cannot replace the selector's. */}}
{{- define "lookback.labels" -}}
{{- $root := first . -}}
{{- $standard := dict
  "app.kubernetes.io/instance" $root.Release.Name
  "app.kubernetes.io/managed-by" $root.Release.Service
  "helm.sh/chart" (print $root.Chart.Name "-" $root.Chart.Version | replace "+" "_") -}}
{{- merge (include "lookback.selector" $root | fromYaml) (last .) ($root.Values.commonLabels | default dict) $standard | toYaml -}}
{{- end }}

{{- define "lookback.metadata" -}}
name: {{ include "lookback.name" . | toYaml }}
namespace: {{ .Release.Namespace | toYaml }}
labels:
  {{- include "lookback.labels" (list . dict) | nindent 2 }}
{{- end }}

{{- define "lookback.serviceAccount" -}}
{{- .Values.serviceAccount.name | default (ternary (include "lookback.name" .) "" .Values.serviceAccount.create) -}}
{{- end }}

{{- define "lookback.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end -}}
{{- end }}

{{- define "lookback.metricsAddress" -}}
{{- .Values.metrics.address | default (ternary "127.0.0.1" "0.0.0.0" .Values.hostNetwork) -}}
{{- end }}

{{/* A value as text. Helm holds numbers as floats, and would print a million as 1e+06. */}}
{{- define "lookback.text" -}}
{{- kindIs "string" . | ternary . (toJson .) -}}
{{- end }}

{{/* For args and env, in which the kubelet would expand $(NAME). */}}
{{- define "lookback.literal" -}}
{{- include "lookback.text" . | replace "$" "$$" | quote -}}
{{- end }}

{{/* Takes a key and a value. True is a switch, and false is how YAML reads a bare off. */}}
{{- define "lookback.flag" -}}
{{- $value := last . -}}
{{- $rest := print "=" (include "lookback.text" $value) -}}
{{- if kindIs "bool" $value }}{{ $rest = ternary "" "=off" $value }}{{ end -}}
{{- include "lookback.literal" (print "--" (first .) $rest) -}}
{{- end }}

{{- define "lookback.resourceAttributes" -}}
k8s.node.name=$(NODE_NAME)
{{- range $key, $value := .Values.push.resourceAttributes -}}
,{{ $key }}={{ include "lookback.text" $value | urlquery | replace "+" "%20" }}
{{- end -}}
{{- end }}
