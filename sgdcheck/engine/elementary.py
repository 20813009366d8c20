"""Elementary functions on the engine's vectors, each good to a few ulps."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from sgdcheck.arrays import Operand

# Adding this rounds to a whole number, which lands in the low bits as a float's exponent field.
_ROUNDER = 1.5 * 2**52 + 1023
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10


def _halves(x: Operand, coefficients: Sequence[float]) -> tuple[Operand, Operand]:
    """A polynomial's even and odd parts. Neither's chain of operations waits for the other's."""
    square, halves = x * x, []
    for own in (coefficients[::2], coefficients[1::2]):
        value: Operand = own[-1]
        for coefficient in own[-2::-1]:
            value = value * square + coefficient
        halves.append(value)
    return halves[0], x * halves[1]


def _polynomial(x: Operand, coefficients: Sequence[float]) -> Operand:
    even, odd = _halves(x, coefficients)
    return even + odd


def _reduced(x: Operand) -> tuple[Operand, Operand]:
    """2ᵏ and r, with x = k·ln 2 + r. Past the range of floats, 2ᵏ is 0 or inf."""
    x = np.minimum(np.maximum(x, -709.2), 709.9)
    rounded = x * (1 / math.log(2)) + _ROUNDER
    k = rounded - _ROUNDER
    return rounded.shifted_bits(52), x - k * _LN2_HIGH - k * _LN2_LOW


def _exponential(x: Operand) -> tuple[Operand, Operand]:
    """2ᵏ and exp(r) − 1."""
    power, r = _reduced(x)
    return power, r * _polynomial(r, [1 / math.factorial(n) for n in range(1, 13)])


def expit(x: Operand) -> Operand:
    """1/(1 + exp(−x)). Padé's fraction for exp is short, and shares this one division."""
    power, r = _reduced(-x)
    even, odd = _halves(r, [math.comb(6, n) / math.perm(12, n) for n in range(7)])
    return (even - odd) / (even - odd + power * (even + odd))


def exp(x: Operand) -> Operand:
    power, rest = _exponential(x)
    return power * (1 + rest)


def expm1(x: Operand) -> Operand:
    power, rest = _exponential(np.minimum(x, 709))
    return power * rest + (power - 1)


def log1p(x: Operand) -> Operand:
    """For x > −1: k·ln 2 + 2·artanh((m − 1)/(m + 1)), with 1 + x = 2ᵏm and m near 1."""
    k = (x * math.sqrt(2) + math.sqrt(2)).exponent()
    shrink = (_ROUNDER - k).shifted_bits(52)
    above_one = x * shrink + (shrink - 1)
    ratio = above_one / (above_one + 2)
    series = _polynomial(ratio * ratio, [2 / (2 * power + 1) for power in range(10)])
    return k * math.log(2) + ratio * series


def sqrt(x: Operand, inverse_root: Callable[[Operand], Operand]) -> Operand:
    """From a 14-bit estimate of 1/√x. This leaves the divider free for a rule's division."""
    estimate = inverse_root(np.maximum(x, 1e-307))
    root = x * estimate
    error = 1 - root * estimate
    return root + root * error * (0.5 + error * (0.375 + 0.3125 * error))
