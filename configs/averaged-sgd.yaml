# Projected, averaged SGD obeys E f(x̄_T) − f* ≤ (M/(2γ₀) + γ₀(C² + σ²))/√T.
#
# Ordinary problems are much easier than the worst case, so only the bound is claimed for them.
# The slope −1/2 shows on instances whose constraint is active.

steps: 1e5
iterate: average

experiments:
  - name: least-squares
    problem: {kind: least_squares, samples: 1000, dim: 20, noise: 0.5}
    domain: {kind: ball, radius: 5}
    optimizer: {kind: sgd, lr: 0.5/sqrt(t+1)}
    checks:
      - theorem: sgd-averaged

  - name: logistic
    problem: {kind: logistic, samples: 1000, dim: 20}
    domain: {kind: ball, radius: 5}
    optimizer: {kind: sgd, lr: 1/sqrt(t+1)}
    checks:
      - theorem: sgd-averaged

  - name: tight-least-squares
    problem: {instance: tight_least_squares}
    optimizer: {kind: sgd, lr: 0.2/sqrt(t+1)}
    checks:
      - theorem: sgd-averaged
      - slope: -0.5
      - rate: 1/T             # false here, and rejected
        expect: fail

  - name: tight-logistic
    problem: {instance: tight_logistic}
    optimizer: {kind: sgd, lr: 0.5/sqrt(t+1)}
    checks:
      - theorem: sgd-averaged
      - slope: -0.5
