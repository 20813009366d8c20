# The theorems of the catalogue that the other examples do not run.

steps: 1e4
iterate: last
problem: {kind: least_squares, samples: 100, dim: 5, l2: 0.1}

experiments:
  - name: Nesterov, growing momentum
    problem: {instance: ladder_exact}
    optimizer: {kind: nag, batch: full, lr: 1/L, beta: growing}
    checks: [theorem: nesterov-convex]

  - name: Nesterov, strongly convex
    problem: {instance: two_eigenvalues}
    optimizer: {kind: nag, batch: full, lr: 1/L, beta: (sqrt(L) - sqrt(mu))/(sqrt(L) + sqrt(mu))}
    steps: 500
    checks: [theorem: nesterov-strong]

  - name: heavy ball
    description: From this start the bound holds with equality.
    problem: {instance: two_eigenvalues}
    start: [1, 2]
    optimizer:
      kind: momentum
      batch: full
      lr: 4/(sqrt(L) + sqrt(mu))^2
      beta: ((sqrt(L) - sqrt(mu))/(sqrt(L) + sqrt(mu)))^2
    steps: 500
    checks: [theorem: heavy-ball-quadratic]

  - name: subgradients
    problem: {kind: absolute, samples: 100, dim: 5}
    optimizer: {kind: sgd, lr: 0.5/sqrt(t+1)}
    iterate: step_weighted
    checks: [theorem: subgradient]

  - name: a step for each horizon
    problem: {instance: lopsided}
    optimizer: {kind: sgd, lr: D/(G*sqrt(horizon))}
    iterate: average
    checks: [theorem: sgd-fixed-horizon]

  - name: last iterate
    problem: {kind: huber, samples: 100, dim: 5}
    domain: {kind: ball, radius: 2}
    optimizer: {kind: sgd, lr: 0.5/sqrt(t+1)}
    checks: [theorem: sgd-last]

  - name: suffix averaging
    problem: {instance: two_point}
    optimizer: {kind: sgd, lr: 1/(mu*(t+1))}
    iterate: suffix
    checks: [theorem: sgd-strong-suffix]

  - name: weighted averaging
    problem: {instance: two_point}
    optimizer: {kind: sgd, lr: 2/(mu*(t+2))}
    iterate: linear_weighted
    checks: [theorem: sgd-strong-weighted]

  - name: mini-batches
    domain: {kind: ball, radius: 2}
    optimizer: {kind: sgd, batch: 8, lr: 1/(L + sigma*sqrt(horizon)/D)}
    iterate: shifted_average
    checks: [theorem: minibatch-convex]

  - name: growing momentum
    optimizer: {kind: momentum, lr: 1/(2*L_n*(t+3)), beta: t/(t+3)}
    checks: [theorem: momentum-last]

  - name: constant momentum
    optimizer: {kind: momentum, lr: 0.02/L_n, beta: 0.9}
    iterate: average
    checks: [theorem: momentum-constant]

  - name: SVRG
    optimizer: {kind: svrg, lr: 0.1/L_max, epoch: 50*L_max/mu}
    steps: 2e4
    checks: [theorem: svrg]

  - name: SAGA
    optimizer: {kind: saga, lr: 1/(6*L_max)}
    steps: 3000
    metric: squared_distance
    checks: [theorem: saga]

  - name: reshuffling
    optimizer: {kind: sgd, lr: 0.1/L_max, sampling: reshuffle}
    metric: squared_distance
    checks: [theorem: reshuffling]

  - name: Polyak step
    optimizer: {kind: polyak, lr: 0.1, c: 1}
    iterate: average
    checks: [theorem: polyak-step]
