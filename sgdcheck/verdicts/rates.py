"""Claims about how fast the curve falls: `rate`, `slope` and `contraction`."""

import math

import numpy as np

from sgdcheck.arrays import Floats, Ints
from sgdcheck.curves import Claim
from sgdcheck.results import Fit, Verdict
from sgdcheck.verdicts.estimates import Evidence, Interval, slope_weights
from sgdcheck.verdicts.judgement import (
    RARE_RUN_REPLICATES,
    Judgement,
    advice,
    finite,
    judged,
    replicates_needed,
)
from sgdcheck.verdicts.windows import (
    MIN_POINTS,
    fit_window,
    reach,
    ripple,
    tail_length,
)
from sgdcheck.wording import number_text

_Outcome = tuple[Verdict, str, float]
_ROUNDING = 1e-9


def measured_slope(evidence: Evidence) -> Fit | None:
    """Over the default window."""
    return _Fitting(Claim("slope", "", number=0.0), evidence).fit()


def judge_rate(claim: Claim, evidence: Evidence) -> Judgement:
    fitting = _Fitting(claim, evidence)
    verdict, reason, wanted = fitting.outcome()
    if fitting.rare and evidence.count < RARE_RUN_REPLICATES:
        wanted = evidence.count + 1
    return judged(claim, verdict, reason, wanted, fit=fitting.fit(), claimed=fitting.claimed())


class _Fitting:
    """Every interval here is an excess: the slope of ln(mean) less that of the claim."""

    def __init__(self, claim: Claim, evidence: Evidence) -> None:
        self.claim, self.evidence, self.steps = claim, evidence, evidence.steps
        self.linear, self.two_sided = claim.kind == "contraction", claim.kind == "slope"
        self.x: Floats = self.steps.astype(np.float64) if self.linear else np.log(self.steps)
        self.tolerance = claim.tolerance + _ROUNDING
        if claim.reference is not None:
            self.line: Floats = np.log(claim.reference)
        elif self.linear:
            rate = math.log(max(claim.number or 0, 1e-300))
            self.line, self.tolerance = rate * self.x, self.tolerance * -rate
        else:
            self.line = (claim.number or 0) * self.x
        self.trusted = reach(evidence)
        window = fit_window(evidence, self.trusted, claim.window, self.linear)
        self.window = window[np.isfinite(self.line[window])]
        # The cause that ends the trusted stretch matters only if the window runs up to it.
        cut = self.trusted.cause != "steps" and (
            claim.window is None or claim.window[1] >= self.steps[self.trusted.end]
        )
        self.rare = cut and self.trusted.cause == "rare"
        self.floored = cut and self.trusted.cause == "floor"
        self.ripple = ripple(evidence, self.window)

    def fit(self) -> Fit | None:
        if len(self.window) < MIN_POINTS:
            return None
        found = self._excess(self.window).moved(self._claimed_slope(self.window))
        ends = (found.estimate, found.low, found.high)
        estimate, low, high = (finite(np.exp(end) if self.linear else end) for end in ends)
        first, last = self.steps[self.window[[0, -1]]].tolist()
        return Fit(estimate=estimate, low=low, high=high, window=(first, last))

    def claimed(self) -> float | None:
        if self.claim.number is not None or len(self.window) < MIN_POINTS:
            return self.claim.number
        return self._claimed_slope(self.window)

    def outcome(self) -> _Outcome:
        evidence = self.evidence
        if not evidence.enough:
            return "inconclusive", advice(evidence, 0), evidence.count + 1
        if rise := self._rise():
            return "fail", rise, 0
        outcome = self._fitted() if len(self.window) >= MIN_POINTS else self._too_short()
        if outcome[0] != "pass" and self.floored and not self.two_sided and self._outruns():
            reached = self.steps[self.trusted.end]
            return "pass", f"reaches the precision floor by T = {reached:,}, ahead of the claim", 0
        return outcome

    def _fitted(self) -> _Outcome:
        main, tolerance = self._excess(self.window), self.tolerance
        if main.low > tolerance:
            return self._too_flat()
        tail = self._tail()
        if tail.low > 2 * tolerance:
            return "fail", self._stall() or f"slows to {self._tail_text(tail)}", 0
        if self.two_sided and main.high < -tolerance:
            return self._too_steep()
        # Where rare runs end the window, what follows is unseen, so the claim must be beaten.
        highest = -tolerance if self.rare and not self.two_sided else tolerance
        edges = (-tolerance, highest) if self.two_sided else (highest,)
        if main.high > highest or (self.two_sided and main.low < -tolerance):
            if self.rare:
                return self._beyond_sight()
            return self._unsettled("too close to tell", main, *edges)
        if self.two_sided and tail.high < -2 * tolerance:
            return "inconclusive", f"steepens to {self._tail_text(tail)}; add steps", 0
        if tail.high > 2 * tolerance or (self.two_sided and tail.low < -2 * tolerance):
            edges = (-2 * tolerance, 2 * tolerance) if self.two_sided else (2 * tolerance,)
            return self._unsettled("fits, but its tail is too noisy to confirm", tail, *edges)
        doubtful = self.evidence.count < RARE_RUN_REPLICATES / 4 or self._slows_later()
        if self.rare and (doubtful or self._continued().estimate > tolerance):
            return self._beyond_sight()
        words = "as claimed" if self.two_sided else "at least as fast as claimed"
        after = ", but slows after that" * self._slows_later()
        return "pass", f"falls {words} {self._span()}{after}", 0

    def _too_flat(self) -> _Outcome:
        reason = self._stall() or f"falls more slowly than claimed {self._span()}"
        return self._unless_transient(self._continued(), reason, "too slow so far, but steepening")

    def _too_steep(self) -> _Outcome:
        tail = self._tail()
        short = Interval(-tail.estimate, -tail.high, -tail.low, tail.standard_error)
        reason = f"falls faster than claimed {self._span()}"
        settling = "too fast so far, but flattening"
        return self._unless_transient(short.moved(-self.tolerance), reason, settling)

    def _unless_transient(self, short: Interval, reason: str, transient: str) -> _Outcome:
        """`short` is by how much the curve's end still misses the claim."""
        sure = short.estimate > 2 * short.standard_error or short.high <= 0
        wanted = 0 if sure or not self.evidence.noisy else self.evidence.count + 1
        if short.estimate > 0:
            return "fail", reason, wanted
        if self.rare:
            return self._beyond_sight()
        return "inconclusive", f"{transient}; add steps, or give a later window", wanted

    def _unsettled(self, reason: str, found: Interval, *edges: float) -> _Outcome:
        if not self.evidence.noisy or (self.ripple and found.standard_error < self.ripple / 100):
            return "inconclusive", "oscillates too much to tell; add steps, or use a bound", 0
        likely, lucky = replicates_needed(self.evidence.count, found, *edges)
        if self.rare:
            return self._beyond_sight()
        return "inconclusive", f"{reason}; {advice(self.evidence, likely)}", lucky

    def _beyond_sight(self) -> _Outcome:
        exact = self.evidence.curve.exact_available
        fix = "use 'replicates: exact'" if exact else "give an earlier window"
        reason = f"from T = {self.steps[self.trusted.end]:,} a few runs carry the mean; {fix}"
        return "inconclusive", reason, 0

    def _slows_later(self) -> bool:
        """Past the window a sample falls faster than the truth, so a slow sample is telling."""
        later = self.window[-1] + np.flatnonzero(self.evidence.above_floor[self.window[-1] :])
        later = later[self.evidence.mean[later] > self.evidence.curve.clear]
        if len(later) < MIN_POINTS:
            return False
        ends = later, later[-tail_length(self.x[later], self.linear) :]
        return any(self._excess(at).estimate > 2 * self.tolerance for at in ends)

    def _too_short(self) -> _Outcome:
        if self.rare:
            return self._beyond_sight()
        if not self.floored:
            return "inconclusive", "too few checkpoints for a fit; add steps", 0
        reason = f"at the precision floor from T = {self.steps[self.trusted.end]:,}, so no slope"
        return "inconclusive", reason, 0

    def _outruns(self) -> bool:
        """Whether the drop to the floor, from the last value above it, makes up for the rest."""
        end, floor = self.trusted.end, self.evidence.curve.floor
        if self.evidence.mean[end] < -floor:
            return True
        if end == 0:
            return (self.evidence.curve.initial or 0) > floor
        first = self.window[0] if len(self.window) else end - 1
        drop = math.log(max(floor, 1e-300) / self.evidence.mean[first])
        return bool(drop <= self.line[end] - self.line[first])

    def _rise(self) -> str | None:
        evidence, floor = self.evidence, self.evidence.curve.floor
        low, high = evidence.limits
        levels = np.full(len(low), np.inf)
        if len(self.window):
            last = self.window[-1]
            levels[last + 1 :] = max(
                2 * high[max(last - 2, 0) : last + 1].max(), evidence.curve.clear
            )
        # After a stay at the floor, coming back higher than it went down is a rise.
        sunk = (np.abs(evidence.mean) <= floor) & np.maximum.accumulate(evidence.above_floor)
        stays = np.flatnonzero(np.convolve(sunk, np.ones(MIN_POINTS))[: len(low)] == MIN_POINTS)
        if len(stays):
            before = high[max(stays[0] - 2 * MIN_POINTS, 0) : stays[0]].max()
            levels[stays[0] :] = max(before, evidence.curve.clear)
        if not len(risen := np.flatnonzero(low > levels)):
            return None
        peak = risen[evidence.mean[risen].argmax()]
        value = number_text(self.evidence.mean[peak], 2)
        return f"rises again, to {value} at T = {self.steps[peak]:,}"

    def _stall(self) -> str | None:
        mean = self.evidence.mean[: self.window[-1] + 1]
        level = np.median(mean[-MIN_POINTS:])
        apart = np.flatnonzero((mean > 1.3 * level) | (mean < level / 1.3))
        since = min(apart[-1] + 1 if len(apart) else 0, len(mean) - 1)
        if self.steps[self.window[-1]] < 4 * self.steps[since]:
            lowest = int(mean.argmin())
            if mean[-1] < 2 * mean[lowest] or self.ripple:
                return None
            return f"rises to {number_text(mean[-1], 2)} from T = {self.steps[lowest]:,}"
        return f"stalls at {number_text(level, 2)} from T = {self.steps[since]:,}"

    def _excess(self, at: Ints, weights: Floats | None = None) -> Interval:
        """Checkpoints catch an oscillation at arbitrary phases, which blurs a fit."""
        fitted = slope_weights(self.x[at]) if weights is None else weights
        found = self.evidence.combination(at, fitted).moved(-float(fitted @ self.line[at]))
        return (
            found.widened(2 * self.ripple * float(np.linalg.norm(fitted)))
            if weights is None
            else found
        )

    def _tail(self) -> Interval:
        length = tail_length(self.x[self.window], self.linear)
        tail, before = self.window[-length:], self.window[-2 * length : -length]
        if not self.ripple or len(before) < MIN_POINTS:
            return self._excess(tail)
        # An oscillating curve is judged by its peaks.
        trend = self._excess(self.window).estimate + self._claimed_slope(self.window)
        level = np.log(self.evidence.mean[: self.window[-1] + 1].clip(1e-300))
        peaks = np.array([at[(level[at] - trend * self.x[at]).argmax()] for at in (before, tail)])
        distance = self.x[tail].mean() - self.x[before].mean()
        weights = np.array([-1, 1]) / distance
        found = self.evidence.combination(peaks, weights)
        return found.moved(trend * (1 - weights @ self.x[peaks]) - self._claimed_slope(tail))

    def _continued(self) -> Interval:
        """The second half's slope, plus its change from the first half's."""
        x, half = self.x[self.window], len(self.window) // 2 + 1
        weights = np.zeros(len(x))
        weights[-half:] += 2 * slope_weights(x[-half:])
        weights[:half] -= slope_weights(x[:half])
        return self._excess(self.window, weights)

    def _claimed_slope(self, at: Ints) -> float:
        return float(slope_weights(self.x[at]) @ self.line[at])

    def _tail_text(self, tail: Interval) -> str:
        at = self.window[-tail_length(self.x[self.window], self.linear) :]
        slope = tail.estimate + self._claimed_slope(at)
        value = f"a factor of {math.exp(slope):.6g}" if self.linear else f"a slope of {slope:z.2f}"
        return f"{value} from T = {self.steps[at[0]]:,}"

    def _span(self) -> str:
        return f"for T = {self.steps[self.window[0]]:,} to {self.steps[self.window[-1]]:,}"
