# Claims from lecture notes on SGD that are false, each beside what is true instead.

iterate: last

experiments:
  - name: floor at a large step
    description: For α > 2/(L+μ) the true floor is 2.25, and the notes' Λ is 0.818.
    problem: {instance: floor_counterexample}
    optimizer: {kind: sgd, lr: 0.9}
    steps: 100
    max_replicates: 262144    # the true bound holds with equality, which needs many
    checks:
      - bound: lr0*L*sigma^2/(2*mu*(2 - lr0*mu))
        expect: fail
      - theorem: sgd-constant-step

  - name: strict convexity
    description: On a quartic, gradient descent falls as 1/T², which no linear rate describes.
    problem: {instance: quartic}
    optimizer: {kind: gd, lr: 1/L}
    steps: 1e5
    checks:
      - contraction: 0.9999
        expect: fail
      - slope: -2

  - name: Adam's regret
    description: The mean iterate heads for +1, the worst point, while x* = −1.
    problem: {instance: rare_gradient}
    optimizer: {kind: adam, lr: 0.5/sqrt(t+1), beta2: 0.99}
    steps: 1e6
    metric: average_regret
    checks:
      - rate: 1/sqrt(T)
        expect: fail

  - name: AMSGrad's regret
    problem: {instance: rare_gradient}
    optimizer: {kind: amsgrad, lr: 0.5/sqrt(t+1), beta2: 0.99}
    steps: 1e6
    metric: average_regret
    checks:
      - rate: 1/sqrt(T)
      - theorem: amsgrad
