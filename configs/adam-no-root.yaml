# Your own optimizer, in Python: Adam as the lecture notes print it, with no square root.
#
# Running this config runs adam_no_root.py.

steps: 1000
iterate: last
problem: {kind: least_squares, rows: [[1, 1]]}    # f = (x − 1)²/2
start: 1.0001
checks:
  - matches: reference
  - bound: lr0^2              # Adam moves by about lr in a step, so it stays this close

experiments:
  - name: Adam without the root
    optimizer: {python: "adam_no_root.py:adam", lr: 0.001, implements: adam}
    checks:
      - {matches: reference, expect: fail}
      - {bound: lr0^2, expect: fail}

  - name: Adam with the root
    optimizer:
      python: adam_no_root.py:adam
      lr: 0.001
      options: {power: 0.5}
      implements: adam
