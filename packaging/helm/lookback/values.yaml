image:
  # No image is published: make one with scripts/build-image, and push it to a registry of yours.
  repository: localhost/lookback
  tag: "" # by default, the chart's appVersion
  digest: "" # sha256:..., which wins over the tag
  pullPolicy: "" # by default, Kubernetes chooses by the tag
imagePullSecrets: [] # such as [{name: registry}]

# The keys of docs/reference/settings.md, but for those that have a place of their own below.
# A key that may be repeated takes a list. For example:
#   history: 30min
#   trigger: ["throttling:10%@checkout", "wait:io:2s"]
settings: {}

upload:
  url: "" # https://ENDPOINT/BUCKET[/PREFIX] turns uploads on
  region: "" # if the URL does not name it
  tables: false # also send the archive, as Parquet
  # A Secret of yours with fixed keys. Leave it out where the service account has a role.
  credentialsSecret:
    name: ""
    key: credentials

push:
  url: "" # an OTLP receiver, such as http://collector.monitoring:4318, turns pushes on
  interval: "" # by default, 10s
  # A Secret of yours with OTEL_EXPORTER_OTLP_HEADERS. A pod reads it only when it starts.
  headersSecret:
    name: ""
    key: headers
  resourceAttributes: {} # beside k8s.node.name; such as {k8s.cluster.name: prod}
  env: {} # other variables, such as {OTEL_EXPORTER_OTLP_TIMEOUT: 5000}

metrics:
  enabled: true
  address: "" # by default 0.0.0.0, but 127.0.0.1 with hostNetwork, which no policy covers
  port: 9464
  networkPolicy:
    enabled: true
    namespace: monitoring # the only one that may scrape

resources:
  requests:
    cpu: 100m
    memory: 128Mi
  limits:
    memory: 1Gi

# It is given no rights in the cluster. It is there to carry a role for uploads.
serviceAccount:
  create: true
  name: "" # by default, that of the DaemonSet
  annotations: {} # such as {eks.amazonaws.com/role-arn: "arn:aws:iam::111122223333:role/lookback"}

nodeSelector:
  kubernetes.io/os: linux
tolerations:
  - operator: Exists
affinity: {}
priorityClassName: system-node-critical
maxUnavailable: 10%
hostNetwork: false # for RDMA counters
stateDirectory: /var/lib/lookback # on the node

fullnameOverride: ""
commonLabels: {}
podLabels: {}
podAnnotations: {}
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
