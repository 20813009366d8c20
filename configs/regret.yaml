# AdaGrad and AMSGrad have an average regret of O(1/√T).

steps: 1e5
metric: average_regret
problem: {kind: least_squares, samples: 200, dim: 5}
domain: {kind: box, low: -1, high: 1}

experiments:
  - name: AdaGrad
    optimizer: {kind: adagrad, lr: 0.5}
    checks:
      - theorem: adagrad
      - rate: 1/sqrt(T)

  - name: AdaGrad-Norm
    optimizer: {kind: adagrad_norm, lr: 0.5}
    checks:
      - theorem: adagrad
      - rate: 1/sqrt(T)

  - name: AMSGrad
    optimizer: {kind: amsgrad, lr: 0.5/sqrt(t+1), beta2: 0.99}
    checks:
      - theorem: amsgrad
      - rate: 1/sqrt(T)
