"""What a run found. `--json` prints a Summary, and `summary.json` stores the same."""

from typing import Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, JsonValue

FORMAT = 1

Verdict: TypeAlias = Literal["pass", "fail", "inconclusive", "error"]
Expectation: TypeAlias = Literal["pass", "fail"]
Metric: TypeAlias = Literal["gap", "squared_distance", "average_regret"]
# "finite" is the check that every run has without asking; it is listed when a run without other
# checks breaks.
CheckKind: TypeAlias = Literal[
    "theorem", "bound", "rate", "slope", "contraction", "scaling", "matches", "finite", "progress"
]
# How a curve was obtained. "logged" curves come from `sgdcheck fit`.
Mode: TypeAlias = Literal["sampled", "deterministic", "exact", "logged"]
# None stands for what is undefined or infinite: strict JSON has no other word for it.
Numbers: TypeAlias = list[float | None]

EXIT_CODES = {"pass": 0, "fail": 1, "inconclusive": 3}


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Fit(Record):
    """A fitted number with the interval that the verdict used.

    It is the curve's log-log slope, except for `contraction` (the factor per step) and `scaling`
    (the exponent of the formula).
    """

    estimate: float | None
    low: float | None
    high: float | None
    window: tuple[int, int]


class CurveResult(Record):
    T: list[int]
    mean: Numbers
    low: Numbers
    high: Numbers


class TheoremNote(Record):
    """A theorem as the report shows it, so that a stored run needs no catalogue."""

    id: str
    title: str
    statement: str
    latex: str  # in the subset that Matplotlib's mathtext typesets, without the dollar signs
    assumptions: list[str]
    rate: str
    source: str
    constants: dict[str, float | None] = {}


class ScalingPoint(Record):
    experiment: str
    formula: float
    mean: float | None
    low: float | None
    high: float | None


class CheckResult(Record):
    kind: CheckKind
    claim: str
    verdict: Verdict
    expected: Expectation = "pass"
    reason: str
    tolerance: float | None = None
    fit: Fit | None = None
    # The claim as a number comparable to `fit.estimate`.
    claimed: float | None = None
    # The smallest bound/mean over the checkpoints.
    slack: float | None = None
    # The bound, the rate's formula or the exact expectation, at the curve's checkpoints.
    reference: Numbers | None = None
    theorem: TheoremNote | None = None
    points: list[ScalingPoint] | None = None

    @property
    def status(self) -> Literal["pass", "fail", "inconclusive"]:
        """Whether the check came out as expected."""
        if self.verdict == "inconclusive":
            return "inconclusive"
        return "pass" if self.verdict == self.expected else "fail"


class DataNote(Record):
    """What was read from a data file or a log."""

    path: str
    rows: int
    columns: list[str]
    target: str
    labels: dict[str, float] | None = None
    # Rows left out for a missing value.
    dropped: int = 0
    sha256: str


class SweepPoint(Record):
    name: str
    values: dict[str, JsonValue]


class ExperimentResult(Record):
    name: str
    description: str | None = None
    # The file that the experiment came from, as the user named it.
    config: str = ""
    problem: str = ""
    # Equal for experiments on the same objective, domain and start.
    problem_id: str = ""
    optimizer: str = ""
    iterate: str = ""
    metric: Metric = "gap"
    mode: Mode
    seed: int | None = None
    # 1 for a deterministic method, 0 for the exact expectation.
    replicates: int
    constants: dict[str, float | None] = {}
    precision_floor: float | None = None
    curve: CurveResult
    slope: Fit | None = None
    checks: list[CheckResult] = []
    # Theorems whose assumptions hold and that no check names.
    applicable_theorems: list[str] = []
    notes: list[str] = []
    data: DataNote | None = None
    sweep: SweepPoint | None = None

    @property
    def status(self) -> Literal["pass", "fail", "inconclusive", "measured"]:
        return _worst([check.status for check in self.checks]) if self.checks else "measured"


class Summary(Record):
    format: int = FORMAT
    verdict: Literal["pass", "fail", "inconclusive"]
    experiments: list[ExperimentResult]

    @classmethod
    def of(cls, experiments: list[ExperimentResult]) -> "Summary":
        statuses = [check.status for experiment in experiments for check in experiment.checks]
        return cls(verdict=_worst(statuses), experiments=experiments)

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]


class Provenance(Record):
    """Where a stored run came from."""

    format: int = FORMAT
    # When it finished: ISO 8601, in UTC.
    created: str
    # The shell command that reproduces it.
    command: str
    # From each config's name to its path from the results folder, by which `report` finds the
    # latest run that has it.
    configs: dict[str, str]
    # Python, the platform, sgdcheck and its libraries.
    versions: dict[str, str]
    seconds: float | None = None
    # A digest of the configs, the data and the code.
    work: str | None = None


def _worst(
    statuses: list[Literal["pass", "fail", "inconclusive"]],
) -> Literal["pass", "fail", "inconclusive"]:
    return max(statuses, key=("pass", "inconclusive", "fail").index, default="pass")
