# Jobspecs with known answers. `nodes` lists groups of equal nodes by their sockets. Placed again and
# again, `request` gives `matches` grants, each with one of the totals in `each_one_of`. The graphs
# and most answers follow the tests of Fluxion's flexible traverser.

- name: a GPU shape and a CPU shape share each socket
  nodes:
  - count: 2
    sockets: [{cpu: '18', nvidia.com/gpu: '1', memory: 8Gi}, {cpu: '18', nvidia.com/gpu: '1', memory: 8Gi}]
  request:
    version: 9999
    resources:
    - type: cluster
      count: 1
      with:
      - type: rack
        count: 1
        with:
        - type: node
          count: 1
          with:
          - type: socket
            count: 1
            with:
            - {type: or_slot, count: 1, label: accel, with: [{type: core, count: 8}, {type: gpu, count: 1}]}
            - {type: or_slot, count: 1, label: cpu, with: [{type: core, count: 10}]}
  matches: 8
  each_one_of: [{cpu: '8', nvidia.com/gpu: '1'}, {cpu: '10'}]

- name: a shape larger than any socket does not block the other
  nodes:
  - count: 2
    sockets: [{cpu: '18', nvidia.com/gpu: '1', memory: 8Gi}, {cpu: '18', nvidia.com/gpu: '1', memory: 8Gi}]
  request:
    version: 9999
    resources:
    - type: cluster
      count: 1
      with:
      - type: rack
        count: 1
        with:
        - type: node
          count: 1
          with:
          - type: socket
            count: 1
            with:
            - {type: slot, count: 1, label: accel, with: [{type: core, count: 8}, {type: gpu, count: 1}]}
            - {type: slot, count: 1, label: huge, with: [{type: core, count: 36}]}
  matches: 4
  each_one_of: [{cpu: '8', nvidia.com/gpu: '1'}]

- name: one shape alone
  nodes:
  - count: 2
    sockets: [{cpu: '18', nvidia.com/gpu: '1', memory: 8Gi}, {cpu: '18', nvidia.com/gpu: '1', memory: 8Gi}]
  request:
    version: 9999
    resources:
    - {type: slot, count: 1, label: only, with: [{type: core, count: 8}, {type: memory, count: 2}]}
  matches: 8
  each_one_of: [{cpu: '8', memory: 2Gi}]

- name: a type that no node has
  nodes:
  - count: 2
    sockets: [{cpu: '18', nvidia.com/gpu: '1', memory: 8Gi}, {cpu: '18', nvidia.com/gpu: '1', memory: 8Gi}]
  request:
    version: 9999
    resources:
    - {type: slot, count: 1, label: only, with: [{type: core, count: 18}, {type: widget, count: 18}]}
  matches: 0
  each_one_of: []

- name: equal shapes are alternatives, not a sum
  nodes:
  - count: 2
    sockets: [{cpu: '18', nvidia.com/gpu: '1', memory: 8Gi}, {cpu: '18', nvidia.com/gpu: '1', memory: 8Gi}]
  request:
    version: 9999
    resources:
    - {type: slot, count: 1, label: x, with: [{type: core, count: 1}]}
    - {type: slot, count: 1, label: y, with: [{type: core, count: 1}]}
  matches: 72
  each_one_of: [{cpu: '1'}]

- name: xor_slot falls back in listed order
  nodes:
  - count: 2
    sockets: [{cpu: '18', nvidia.com/gpu: '1', memory: 8Gi}, {cpu: '18', nvidia.com/gpu: '1', memory: 8Gi}]
  request:
    version: 9999
    resources:
    - type: cluster
      count: 1
      with:
      - type: rack
        count: 1
        with:
        - type: node
          count: 1
          with:
          - type: socket
            count: 1
            with:
            - {type: xor_slot, count: 1, label: accel, with: [{type: core, count: 8}, {type: gpu, count: 1}]}
            - {type: xor_slot, count: 1, label: cpu, with: [{type: core, count: 10}]}
  matches: 8
  each_one_of: [{cpu: '8', nvidia.com/gpu: '1'}, {cpu: '10'}]

- name: nested xor_slot; a socket inside a slot is held whole
  nodes:
  - count: 2
    sockets: [{cpu: '18', nvidia.com/gpu: '1', memory: 8Gi}, {cpu: '18', nvidia.com/gpu: '1', memory: 8Gi}]
  request:
    version: 9999
    resources:
    - type: xor_slot
      count: 1
      label: by-socket
      with:
      - type: socket
        count: 1
        with:
        - {type: xor_slot, count: 1, label: s1, with: [{type: core, count: 8}, {type: gpu, count: 1}]}
        - {type: xor_slot, count: 1, label: s2, with: [{type: core, count: 10}]}
        - {type: xor_slot, count: 1, label: s3, with: [{type: core, count: 12}, {type: memory, count: 2}]}
    - type: xor_slot
      count: 1
      label: by-node
      with:
      - type: node
        count: 1
        with:
        - type: socket
          count: 1
          with:
          - {type: xor_slot, count: 1, label: n1, with: [{type: core, count: 5}, {type: gpu, count: 1}]}
          - {type: xor_slot, count: 1, label: n2, with: [{type: core, count: 6}, {type: memory, count: 2}]}
          - {type: xor_slot, count: 1, label: n3, with: [{type: core, count: 9}]}
    - type: xor_slot
      count: 1
      label: by-cluster
      with:
      - type: cluster
        count: 1
        with:
        - type: rack
          count: 1
          with:
          - type: node
            count: 1
            with:
            - type: socket
              count: 1
              with:
              - {type: xor_slot, count: 1, label: k1, with: [{type: core, count: 4}, {type: gpu, count: 1}]}
              - {type: xor_slot, count: 1, label: k2, with: [{type: core, count: 8}]}
              - type: xor_slot
                count: 1
                label: k3
                with: [{type: core, count: 6}, {type: memory, count: 2}]
  matches: 4
  each_one_of: [{cpu: '8', nvidia.com/gpu: '1'}]

- name: sockets of two sizes (Fluxion finds one match)
  nodes:
  - count: 1
    sockets: [{cpu: '10'}, {cpu: '20'}]
  request:
    version: 9999
    resources:
    - type: node
      count: 1
      with:
      - type: slot
        count: 1
        label: twenty
        with:
        - {type: socket, count: 1, with: [{type: core, count: 20}]}
      - type: slot
        count: 1
        label: ten
        with:
        - {type: socket, count: 1, with: [{type: core, count: 10}]}
  matches: 2
  each_one_of: [{cpu: '20'}, {cpu: '10'}]

- name: the densest mix (Fluxion with policy first finds two)
  nodes:
  - count: 1
    sockets: [{cpu: '18', nvidia.com/gpu: '1'}]
  request:
    version: 9999
    resources:
    - type: node
      count: 1
      with:
      - type: socket
        count: 1
        with:
        - {type: slot, count: 1, label: ten, with: [{type: core, count: 10}]}
        - {type: slot, count: 1, label: six, with: [{type: core, count: 6}]}
  matches: 3
  each_one_of: [{cpu: '6'}]

- name: shapes with memory (Fluxion refuses the empty node)
  nodes:
  - count: 1
    sockets: [{cpu: '18', memory: 128Gi}]
  request:
    version: 9999
    resources:
    - type: node
      count: 1
      with:
      - type: socket
        count: 1
        with:
        - {type: slot, count: 1, label: mem, with: [{type: core, count: 2}, {type: memory, count: 8}]}
        - {type: slot, count: 1, label: cpu, with: [{type: core, count: 4}, {type: memory, count: 4}]}
  matches: 9
  each_one_of: [{cpu: '2', memory: 8Gi}]
