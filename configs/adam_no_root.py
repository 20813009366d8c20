import numpy as np


def adam(x, oracle, power=1.0, beta1=0.9, beta2=0.999, eps=1e-8):
    """Adam divides by the second moment to the power 0.5; the misprint has the power 1."""
    m, v = np.zeros_like(x), np.zeros_like(x)
    for k, lr in enumerate(oracle.step_sizes, start=1):
        g = oracle.grad(x)
        m = beta1 * m + (1 - beta1) * g
        v = beta2 * v + (1 - beta2) * g * g
        x = oracle.project(x - lr * m / (1 - beta1**k) / ((v / (1 - beta2**k)) ** power + eps))
        yield x
