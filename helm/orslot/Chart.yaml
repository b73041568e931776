apiVersion: v2
name: orslot
description: A scheduler for pods that list alternative resource shapes, with per-namespace balances
type: application
version: 0.1.0
appVersion: 0.1.0
# Waiting pods change shape through the resize subresource, which is on from 1.33.
kubeVersion: ">=1.33.0-0"
keywords: [scheduler, gpu, batch]
