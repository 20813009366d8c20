# SGD on least squares: a floor, the rate 1/T, or a linear rate, by step size and residual.
#
# The gradient's variance is unbounded here, so the theorems use the noise at x* alone.

steps: 1e5
iterate: last
problem: {kind: least_squares, samples: 200, dim: 10, condition: 4}

experiments:
  - name: constant step
    optimizer: {kind: sgd, lr: 1/(2*L_max)}
    checks:
      - theorem: sgd-noise-floor
      - slope: 0
      - rate: 1/sqrt(T)
        expect: fail

  - name: decreasing step
    optimizer: {kind: sgd, lr: 2/(mu*(t + 4*L_max/mu))}
    steps: 1e6
    replicates: exact         # the expectation itself, with no sampling noise
    checks:
      - theorem: sgd-decreasing
      - slope: -1

  - name: consistent system
    description: A few slow runs carry the mean, so only the exact expectation shows its rate.
    problem: &consistent {kind: least_squares, samples: 200, dim: 10, condition: 4, noise: 0}
    optimizer: {kind: sgd, lr: 1/L_max}
    steps: 1000
    metric: squared_distance
    replicates: exact
    checks:
      - theorem: sgd-interpolation
      - contraction: 1 - mu/L_max

  - name: Kaczmarz
    problem: *consistent
    optimizer: {kind: kaczmarz}
    steps: 1000
    metric: squared_distance
    replicates: exact
    checks:
      - theorem: kaczmarz

  - name: averaging with a constant step
    optimizer: {kind: sgd, lr: 1/(4*L_max)}
    iterate: average
    checks:
      - theorem: averaged-least-squares
      - rate: 1/T

  - name: simulation against the exact expectation
    optimizer: {kind: momentum, lr: 0.02/sqrt(t+1), batch: 4}
    steps: 1000
    checks:
      - matches: expectation
