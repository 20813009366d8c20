# SGD with a constant step falls linearly to the floor Λ = αL(1 − n/N)σ²/(2μ(2 − αμ)n).
#
# sigma is that of the batch, so sigma^2 already holds the factor (1 − n/N)/n.

steps: 800
iterate: last
# All rows have one Hessian, so the variance is the same everywhere and Λ is the exact floor.
problem:
  kind: least_squares
  rows: [[1, -2], [1, -1], [1, 0], [1, 0.5], [1, 1], [1, 1.5], [1, 3], [1, 5]]
start: 1000
optimizer: {kind: sgd, lr: 0.02}
sweep: {optimizer.batch: [1, 2, 4, 6]}

experiments:
  - name: floor
    max_replicates: 262144    # a bound that holds with equality needs many
    checks:
      - theorem: sgd-constant-step
      - contraction: (1 - lr0*mu)^2
        window: [10, 200]
      - scaling: (1 - n/N)/n
      - scaling: 1/n          # the factor 1 − n/N is needed
        expect: fail

  - name: floor, logistic
    problem: {kind: logistic, samples: 64, dim: 5, l2: 0.1}
    start: 3
    optimizer: {kind: sgd, lr: 1/L}
    sweep: {optimizer.batch: [1, 8, 32]}
    checks:
      - theorem: sgd-constant-step
      - bound: (1 - lr0*mu)^(2*T)*gap0 + lr0*L*sigma^2/(2*mu*(2 - lr0*mu))
