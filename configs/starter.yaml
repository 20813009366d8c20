# A config to start from: SGD on a small least-squares problem.
#
#   sgdcheck run starter.yaml     prints the verdicts and stores the run
#   sgdcheck report               draws it in results/report.html

steps: 1e4
seed: 0                       # changes the samples, never the problem

problem:
  kind: least_squares         # or logistic, huber, absolute, quantile, ...
  samples: 1000               # or your own table:  data: table.csv
  dim: 20
  noise: 0.5

domain: {kind: ball, radius: 5}   # leave it out for no constraint

optimizer:
  kind: sgd                   # or momentum, adam, ...; or your own:  torch: my_optim.py:FastAdam
  lr: 0.1/sqrt(t+1)           # t counts from 0; L, mu, G, D and other constants may appear
  batch: 1

iterate: average              # or last, suffix, ...

checks:
  - theorem: sgd-averaged     # 'sgdcheck theorems' lists them all
  - rate: 1/sqrt(T)           # at least this fast
  - rate: 1/T^2               # a claim that is false, and must be rejected
    expect: fail
