"""From a check's settings to a Claim in numbers."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from sgdcheck.arrays import Floats, Ints
from sgdcheck.config.experiment import CheckSettings
from sgdcheck.curves import Claim
from sgdcheck.errors import InputError
from sgdcheck.experiment.experiment import Experiment
from sgdcheck.formula import Formula
from sgdcheck.theory import CATALOGUE


def claim_of(check: CheckSettings, experiment: Experiment) -> Claim:
    given = getattr(check, check.kind)
    constants = experiment.constants.named(given.names) if isinstance(given, Formula) else {}
    if check.scaling and experiment.sweep is None:
        fix = "Add one, such as 'sweep: {optimizer.lr: [0.01, 0.02, 0.04]}'"
        raise InputError("a scaling check needs a sweep", fix=fix)
    claim = formula_claim(check, experiment.checkpoints, constants)
    if check.theorem:
        bound, note = CATALOGUE[check.theorem].applied_to(experiment)
        return replace(claim, reference=bound, theorem=note)
    if claim.needs_reference and experiment.optimizer.implements is None:
        fix = "Name your own optimizer with python, torch or optax, and add 'implements'"
        raise InputError("there is no reference to match", fix=fix)
    if claim.needs_expectation and experiment.mode == "exact":
        fix = "Use 'replicates: auto'"
        raise InputError("the exact expectation would be compared with itself", fix=fix)
    if claim.needs_expectation and (reason := experiment.why_not_exact):
        raise InputError(f"there is no exact expectation here: {reason}", fix="Remove this check")
    return claim


def formula_claim(check: CheckSettings, steps: Ints, constants: Mapping[str, float]) -> Claim:
    """All that needs no more than the checkpoints, so that it serves logs too."""
    if (
        check.window
        and np.count_nonzero((steps >= check.window[0]) & (steps <= check.window[1])) < 3
    ):
        fix = f"Widen it; the steps end at {steps[-1]:,}"
        raise InputError("the window holds fewer than three checkpoints", fix=fix)
    claim = Claim(check.kind, check.claim, check.expect, check.tolerance, check.window)
    claim = replace(claim, number=check.progress or check.slope)
    given = getattr(check, check.kind)
    if not isinstance(given, Formula):
        return claim
    values: Floats = np.broadcast_to(given.evaluate({**constants, "T": steps}), steps.shape)
    last = float(values[-1])
    if check.contraction:
        if "T" in given.names or not 0 <= last < 1:
            fix = "Give the factor of one step, under 1 and without T, such as '1 - lr0*mu'"
            raise InputError(f"'{given}' is no contraction factor: it is {last:.4g}", fix=fix)
        return replace(claim, number=last)
    if check.rate and "T" not in given.names:
        fix = "Write it in T, such as '1/sqrt(T)'; for an exponent, use 'slope'"
        raise InputError(f"the rate '{given}' does not depend on T", fix=fix)
    # A formula may be singular at the first steps, as log(T)/T is, or underflow at the last.
    usable = values > 0 if check.rate else values >= 0
    if check.scaling and not 0 < last < np.inf:
        raise InputError(f"'{given}' is {last:.4g} here", fix="It must be positive at every point")
    if check.rate and usable.any() and last == 0:
        fix = "For linear convergence, use 'contraction'"
        raise InputError(f"the rate '{given}' underflows to 0", fix=fix)
    wrong = ~usable & (steps > 3 * bool(check.rate)) | np.isinf(values) & (steps == steps[-1])
    if wrong.any() and not check.scaling:
        where = f"{values[wrong][0]:.4g} at T = {steps[wrong][0]:,}"
        raise InputError(f"'{given}' is {where}", fix="It must be a positive number")
    if check.scaling:
        return replace(claim, number=last)
    return replace(claim, reference=np.where(usable, values, np.inf))
