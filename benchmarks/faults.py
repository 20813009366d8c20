"""Which kind of check catches which planted fault: `python -m benchmarks.faults`."""

from joblib import Parallel, delayed

import sgdcheck
from benchmarks.common import print_heading, print_row
from tests import faults

KINDS = ("progress", "theorem", "matches")


def catchers(family, fault):
    code, implements, options, _ = faults.FAMILIES[family]
    run = sgdcheck.audit(code, implements=implements, options=options | {"fault": fault}, jobs=1)
    checks = [check for result in run.summary.experiments for check in result.checks]
    return {check.kind for check in checks if check.status == "fail"}


if __name__ == "__main__":
    print_heading("method", "fault", *(f"`{kind}`" for kind in KINDS))
    found = Parallel(-1)(delayed(catchers)(*each) for each in faults.FAULTS)
    for (family, fault), kinds in zip(faults.FAULTS, found, strict=True):
        print_row(family.split()[0], fault, *("caught" * (kind in kinds) for kind in KINDS))
