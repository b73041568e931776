# Prometheus rules for one installation of orslot.
groups:
  - name: orslot
    rules:
      - alert: OrslotNoLeader
        expr: absent(orslot_leader == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica of orslot leads, so no waiting pod starts.

      - alert: OrslotWatchStale
        expr: orslot_watch_age_seconds > 300
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has had no news of {{ $labels.kind }} for five minutes."

      - alert: OrslotLongWait
        expr: max(orslot_longest_wait_seconds) > 6 * 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A pod has waited for over six hours.

      # A namespace that already spends its credits as they accrue has a level balance.
      - alert: OrslotBalanceRunningOut
        expr: |
          predict_linear(max by (namespace) (orslot_balance)[1h:1m], 4 * 3600) < 0
          and max by (namespace) (orslot_balance - orslot_reserved) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The balance of {{ $labels.namespace }} will run out within four hours."

      # A pod normally needs one replacement at most, and is then bound.
      - alert: OrslotReplacementLoop
        expr: |
          sum(increase(orslot_replacements_total[30m]))
          > 5 + 2 * (sum(increase(orslot_grants_total[30m])) or vector(0))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Waiting pods are replaced again and again without starting.

      - alert: OrslotAllocationInvalid
        expr: min by (allocation) (orslot_allocation_condition{condition="Valid"}) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The Allocation {{ $labels.allocation }} has a mistake, so its guarantee is not enforced."

      - alert: OrslotGuaranteeOvercommitted
        expr: min by (allocation) (orslot_allocation_condition{condition="GuaranteeFits"}) == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The guarantee of {{ $labels.allocation }} does not fit the nodes, or its parent's."

      - alert: OrslotEvictionsLoseWork
        expr: sum by (namespace) (increase(orslot_eviction_lost_seconds_total[1h])) > 24 * 3600
        labels: {severity: warning}
        annotations:
          summary: "Evictions have cost the pods of {{ $labels.namespace }} over a day of running within an hour."

      - alert: OrslotDeviceConflicts
        expr: sum(increase(orslot_device_conflicts_total[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: Two schedulers have given out one device. webhook.takeResources ends that race.
