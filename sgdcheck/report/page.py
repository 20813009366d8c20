"""The HTML page. It loads nothing: figures and formulas are embedded."""

import base64
import io
from collections.abc import Mapping, Sequence
from functools import cache

import jinja2
import matplotlib
from matplotlib import mathtext
from matplotlib.font_manager import FontProperties

from sgdcheck.report import rows
from sgdcheck.report.contents import Contents
from sgdcheck.report.escaping import printable_lines
from sgdcheck.results import Summary
from sgdcheck.study.storage import StoredRun
from sgdcheck.wording import counted, number_text


def page_html(
    contents: Contents, images: Mapping[str, bytes], runs: Sequence[StoredRun], left_out: list[str]
) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sgdcheck.report", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable_lines(value) if type(value) is str else value,
    )
    results = [result for result, _ in contents.experiments]
    table = [(row, at) for at, result in enumerate(results) for row in rows.experiment_rows(result)]
    measured = all(result.status == "measured" for result in results)
    return environment.get_template("page.html").render(
        verdict="measured" if measured else Summary.of(results).verdict,
        tally=rows.tally(row for row, _ in table),
        table=sorted(table, key=lambda pair: rows.STATUSES.index(pair[0].status)),
        contents=contents,
        runs=runs,
        left_out=left_out,
        image=lambda plot: _data_url("image/png", images[plot.stem]),
        typeset=_typeset,
        rows=rows,
        counted=counted,
        number=number_text,
    )


def _data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


@cache
def _typeset(latex: str) -> str:
    """Empty if a stored formula is beyond Matplotlib; the plain statement is shown anyway."""
    buffer, font = io.BytesIO(), FontProperties(size=15, math_fontfamily="cm")
    try:
        with matplotlib.rc_context({"text.parse_math": True, "savefig.transparent": True}):
            formula = latex.replace(r"\frac", r"\dfrac")
            mathtext.math_to_image(f"${formula}$", buffer, font, format="svg")
    except ValueError:
        return ""
    return _data_url("image/svg+xml", buffer.getvalue())
