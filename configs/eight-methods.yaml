# The eight classic methods on one problem and the same samples; the report overlays them.
#
# RMSProp, AdaDelta and Adam have no convergence theorem: the rates claimed for them here
# describe this problem only.

steps: 1e5
problem: {kind: logistic, samples: 500, dim: 10, l2: 0.05}
checks:
  - rate: 1/sqrt(T)

experiments:
  - {name: GD, optimizer: {kind: gd, lr: 1/L}}
  - {name: SGD, optimizer: {kind: sgd, lr: 0.5/sqrt(t+1)}}
  - {name: mini-batch SGD, optimizer: {kind: sgd, lr: 0.5/sqrt(t+1), batch: 16}}
  - {name: momentum, optimizer: {kind: momentum, lr: 0.05/sqrt(t+1)}}
  - {name: NAG, optimizer: {kind: nag, lr: 0.05/sqrt(t+1)}}
  - {name: AdaGrad, optimizer: {kind: adagrad, lr: 0.2}}
  - {name: RMSProp, optimizer: {kind: rmsprop, lr: 0.2/sqrt(t+1), decay: 0.999}}
  - {name: Adam, optimizer: {kind: adam, lr: 0.2/sqrt(t+1)}}
  # It has no step size to decay, so it settles at a floor.
  - {name: AdaDelta, optimizer: {kind: adadelta}, checks: [progress: 0.5]}
