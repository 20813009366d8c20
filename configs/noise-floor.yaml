# The noise floor is proportional to the step size and to (1 − n/N)/n, as Λ predicts.

steps: 2e4
iterate: last
problem: {kind: least_squares, samples: 64, dim: 8, condition: 2}

experiments:
  - name: by step size
    optimizer: {kind: sgd, batch: 4}
    sweep: {optimizer.lr: [0.002, 0.004, 0.008, 0.016, 0.032]}
    checks:
      - scaling: lr0

  - name: by batch
    optimizer: {kind: sgd, lr: 0.01}
    steps: 3000
    sweep: {optimizer.batch: [1, 4, 16, 32, 56]}
    checks:
      - scaling: (1 - n/N)/n
      - scaling: 1/n
        expect: fail
