"""Experiments whose verdicts are reached together: one alone, or a sweep with a joint check."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from sgdcheck.curves import Claim, Curve, Runs, decisive, merged
from sgdcheck.experiment.experiment import Experiment
from sgdcheck.results import ExperimentResult
from sgdcheck.study.units import Unit, replicate_units
from sgdcheck.theory import applicable
from sgdcheck.verdicts import judging
from sgdcheck.verdicts.estimates import Evidence
from sgdcheck.verdicts.judgement import Judgement, judged
from sgdcheck.verdicts.progress import judge_progress
from sgdcheck.verdicts.scaling import judge_scaling
from sgdcheck.wording import number_text

_JOINT = {"scaling": judge_scaling, "progress": judge_progress}


def trials(experiments: Sequence[Experiment]) -> list["Trial"]:
    groups: dict[object, dict[int, Experiment]] = defaultdict(dict)
    for index, experiment in enumerate(experiments):
        joint = [(at, c.kind, c.text) for at, c in enumerate(experiment.claims) if c.kind in _JOINT]
        sweep = joint and experiment.sweep and (experiment.config, experiment.sweep.name, *joint)
        groups[sweep or index][index] = experiment
    return [Trial(group) for group in groups.values()]


class Trial:
    """Call `next_round`, `receive` each of its units, and repeat until a round is empty."""

    def __init__(self, experiments: Mapping[int, Experiment]) -> None:
        self.experiments = experiments
        self.done: dict[Unit, Runs] = {}
        self.counts = dict.fromkeys(experiments, 0)
        self.evidence: dict[int, Evidence] = {}
        self.judgements: dict[int, list[Judgement]] = {}

    def receive(self, unit: Unit, runs: Runs) -> None:
        self.done[unit] = runs

    def next_round(self) -> list[Unit]:
        if not self.done:
            return [unit for index in self.experiments for unit in self._first_units(index)]
        self.evidence = {index: self._evidence(index) for index in self.experiments}
        self.judgements = {index: self._judge(index) for index in self.experiments}
        joint = self._judge_jointly()
        self.judgements[max(self.experiments)] += joint
        units = []
        for index, experiment in self.experiments.items():
            totals = [total for total in experiment.replicate_totals if total > self.counts[index]]
            own = (*self.judgements[index], *joint)
            wanted = [each.wanted for each in own if each.wants_more_of(experiment.name)]
            curve = self.evidence[index].curve
            # Two replicates were only the probe for randomness.
            hopeful = totals and (
                self.counts[index] == 2 or min(wanted, default=np.inf) <= totals[-1]
            )
            if hopeful and curve.mode == "sampled" and not curve.breakdown:
                units += self._extend(index, totals[0])
        return units

    def _first_units(self, index: int) -> list[Unit]:
        experiment = self.experiments[index]
        if experiment.mode == "exact":
            return [Unit(index, "expectation")]
        units = self._extend(index, experiment.replicate_totals[0])
        if any(claim.needs_expectation for claim in experiment.claims):
            units.append(Unit(index, "expectation"))
        if any(claim.needs_reference for claim in experiment.claims):
            units.append(Unit(index, "reference"))
        return units

    def _extend(self, index: int, total: int) -> list[Unit]:
        first, self.counts[index] = self.counts[index], total
        return replicate_units(index, self.experiments[index], first, total)

    def _evidence(self, index: int) -> Evidence:
        experiment, problem = self.experiments[index], self.experiments[index].problem
        kind = "expectation" if experiment.mode == "exact" else "replicates"
        units = [unit for unit in self.done if (unit.experiment, unit.kind) == (index, kind)]
        runs = merged([self.done[unit] for unit in sorted(units, key=lambda unit: unit.first)])
        mode, values = experiment.mode, runs.values
        full = experiment.optimizer.batches.sampling == "full"
        if full and len(values) > 1 and (values == values[0]).all():
            mode, values = "deterministic", values[:1]
        curve = Curve(
            experiment.checkpoints,
            values,
            mode,
            floor=problem.precision_floor(experiment.metric),
            initial=float(problem.measure(experiment.metric, problem.start[np.newaxis])[0]),
            breakdown=runs.breakdown,
            scale=problem.ordinary_size(experiment.metric),
            exact_available=experiment.optimizer.is_builtin and not experiment.why_not_exact,
        )
        return judging.evidence_of(curve, looks=len(experiment.replicate_totals))

    def _judge(self, index: int) -> list[Judgement]:
        claims = self.experiments[index].claims
        return [self._judgement(index, claim) for claim in claims if claim.kind not in _JOINT]

    def _judgement(self, index: int, claim: Claim) -> Judgement:
        evidence = self.evidence[index]
        if claim.needs_expectation:
            claim = replace(claim, reference=self.done[Unit(index, "expectation")].values[0])
        if not claim.needs_reference:
            return judging.judge(claim, evidence)
        comparison = self.done[Unit(index, "reference")]
        if first := decisive([comparison.breakdown, evidence.curve.breakdown]):
            return judged(claim, first.verdict, first.reason)
        largest, steps = number_text(comparison.values[0, 0], 1), evidence.steps[-1]
        return judged(claim, "pass", f"agrees to {largest} in each of {steps:,} steps")

    def _judge_jointly(self) -> list[Judgement]:
        experiments = list(self.experiments.values())
        names, points = [each.name for each in experiments], list(self.evidence.values())
        with np.errstate(all="ignore"):
            return [
                _JOINT[claim.kind](names, [each.claims[at] for each in experiments], points)
                for at, claim in enumerate(experiments[-1].claims)
                if claim.kind in _JOINT
            ]

    def results(self) -> dict[int, ExperimentResult]:
        return {index: self._result(index) for index in self.experiments}

    def _result(self, index: int) -> ExperimentResult:
        experiment, evidence = self.experiments[index], self.evidence[index]
        checks, notes = [each.result for each in self.judgements[index]], []
        if not any(claim.kind == "progress" for claim in experiment.claims):
            checks = judging.with_breakdown(checks, evidence)
        elif evidence.curve.breakdown:
            notes.append(evidence.curve.breakdown.reason)
        curve, slope = judging.summarise(evidence)
        mode = evidence.curve.mode
        return ExperimentResult(
            name=experiment.name,
            description=experiment.settings.description,
            config=experiment.config,
            problem=experiment.problem.description,
            problem_id=experiment.problem.fingerprint,
            optimizer=experiment.describe_optimizer(),
            iterate=experiment.iterate.name,
            metric=experiment.metric,
            mode=mode,
            seed=experiment.seed,
            replicates=0 if mode == "exact" else evidence.count,
            constants=experiment.constants.known(),
            precision_floor=evidence.curve.floor,
            curve=curve,
            slope=slope,
            checks=checks,
            applicable_theorems=applicable(experiment),
            notes=notes,
            data=experiment.problem.data,
            sweep=experiment.sweep,
        )
