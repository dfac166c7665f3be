apiVersion: v2
name: lookback
description: A flight recorder on every Linux node
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
keywords: [profiling, perf, ebpf]
