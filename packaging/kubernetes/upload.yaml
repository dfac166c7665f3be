# Turns uploads on. Set the URL, then:
#   kubectl -n lookback create secret generic lookback-upload --from-file=credentials
#   kubectl -n lookback patch daemonset lookback --type=json --patch-file upload.yaml
# Where the storage has a region that its URL does not name, add --upload-region likewise.
# scripts/update-manifests writes this from the Helm chart.
- op: add
  path: /spec/template/spec/containers/0/args/-
  value: --upload=https://s3.example.com/BUCKET/PREFIX
- op: add
  path: /spec/template/spec/containers/0/args/-
  value: --upload-credentials=/etc/lookback/upload/credentials
# A whole directory, so that the kubelet passes rotated keys on.
- op: add
  path: /spec/template/spec/containers/0/volumeMounts/-
  value: {name: upload, mountPath: /etc/lookback/upload, readOnly: true}
- op: add
  path: /spec/template/spec/volumes/-
  value: {name: upload, secret: {secretName: lookback-upload, defaultMode: 0400}}
