# The four textbook rates and Nesterov's, each confirmed from both sides where it is tight.
#
# On the ladder, every octave of the spectrum holds the same initial error, so a method's gap
# follows its worst-case power law for many decades.

steps: 1e5
iterate: last

experiments:
  - name: GD, convex
    problem: {instance: ladder_exact}
    optimizer: {kind: gd, lr: 1/L}
    checks:
      - slope: -1
      - theorem: gd-convex

  - name: GD, strongly convex
    description: The bound holds with equality, so a faster factor is rejected.
    problem: {instance: two_eigenvalues}
    optimizer: {kind: gd, lr: 1/L}
    steps: 1e4
    checks:
      - theorem: gd-strong
      - contraction: (1 - mu/L)^2
      - contraction: (1 - mu/L)^2.2
        expect: fail

  - name: SGD, convex
    problem: {instance: ladder}
    optimizer: {kind: sgd, lr: 0.1/sqrt(t+1)}
    iterate: average
    checks:
      - slope: -0.5
      - theorem: sgd-averaged

  - name: SGD, convex, not smooth
    problem: {instance: lopsided}
    optimizer: {kind: sgd, lr: 0.5/sqrt(t+1)}
    iterate: average
    checks:
      - slope: -0.5
      - theorem: sgd-averaged

  - name: SGD, strongly convex
    description: The expected gap is exactly 1/(2T).
    problem: {instance: two_point}
    optimizer: {kind: sgd, lr: 1/(mu*(t+1))}
    steps: 1e4
    checks:
      - slope: -1
      - theorem: sgd-strong-last

  - name: SGD, μ overestimated fourfold
    description: The step 1/(μt) needs the true μ; with a quarter of it the rate is 1/√T.
    problem: {instance: two_point}
    optimizer: {kind: sgd, lr: 0.25/(mu*(t+1))}
    steps: 1e4
    checks:
      - slope: -0.5
      - rate: 1/T
        expect: fail

  - name: Nesterov, convex
    problem: {instance: ladder_exact}
    optimizer: {kind: fista, batch: full, lr: 1/L}
    steps: 1e4
    checks:
      - slope: -2
      - theorem: nesterov-convex
