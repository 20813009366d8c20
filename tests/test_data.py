"""Tables as people save them give the clean file's numbers, or a message that names the cause."""

import bz2
import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import dump_svmlight_file
from sklearn.linear_model import LogisticRegression
from support import plan_one, refusal

RANDOM = np.random.default_rng(0)
ROWS = RANDOM.standard_normal((40, 3)).round(4) * [1, 10, 1000]
LABELS = np.where(ROWS[:, 0] + RANDOM.logistic(size=40) > 0, 1, -1)
FRAME = pd.DataFrame(ROWS, columns=["age", "Body mass", "dose"]).assign(label=LABELS)
CSV = FRAME.to_csv(index=False, lineterminator="\n")
BODY = CSV.partition("\n")[2]
SGD = {"optimizer": {"kind": "sgd", "lr": 0.1}, "steps": 10}


def settings(path, content=None, **problem):
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return {"problem": {"kind": "logistic", "data": str(path), **problem}, **SGD}


def assert_reads(given):
    problem = plan_one(**given).problem
    np.testing.assert_allclose(problem.rows, ROWS, rtol=1e-14)
    np.testing.assert_array_equal(problem.targets, LABELS)
    return problem


VARIANTS = {
    "clean": CSV,
    "no header": BODY,
    "tabs": CSV.replace(",", "\t"),
    "decimal commas": CSV.replace(",", ";").replace(".", ","),
    "decimal commas, no header": BODY.replace(",", ";").replace(".", ","),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "byte-order mark and CRLF": "\ufeff" + CSV.replace("\n", "\r\n"),
    "byte-order mark, no header": "\ufeff" + BODY,
    "CR": CSV.replace("\n", "\r"),
    "empty rows": "\n\n" + CSV.replace("\n", "\n\n,,,\n"),
    "title": "Trial 7, exported on 2026-01-02\n\n" + CSV,
    "padded title": "Trial 7,,,\nYear,2026,,\n,,,\n" + CSV,
    "title, no header": "Results of the trial\n" + BODY,
    "sep line": "sep=;\n" + CSV.replace(",", ";"),
    "comments": "# made by a script\n# " + CSV + "# the end\n",
    "NumPy's header": "# a b c y\n" + BODY.replace(",", " "),
    "all quoted": FRAME.to_csv(index=False, quoting=1),
    "spaces after commas": CSV.replace(",", ", "),
    "aligned with spaces": BODY.replace(",", "    "),
    "trailing separators": CSV.replace("\n", ",\n"),
    "numbered header": "0,1,2,label\n" + BODY,
    "typeset minus": CSV.replace("-", "−"),
    "no last newline": CSV.rstrip(),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_a_variant_gives_the_clean_result(tmp_path, name):
    assert_reads(settings(tmp_path / "TABLE.CSV", VARIANTS[name]))


def replaced(line, column, text, content=CSV):
    lines = [each.split(",") for each in content.split("\n")]
    lines[line - 1][column] = text
    return "\n".join(map(",".join, lines))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (replaced(7, 1, "?"), ":7: Body mass has a missing value ('?')"),
        (replaced(7, 1, ""), ":7: Body mass has a missing value"),
        (replaced(9, 3, "NA"), ":9: label has a missing value"),
        (replaced(7, 1, "inf"), ":7: Body mass is infinite"),
        (replaced(7, 1, "12 kg"), ":7: '12 kg' in Body mass is not a number"),
        (replaced(7, 1, "1,5"), ":7: 5 cells"),
        (replaced(30, 3, "2"), ":30: this loss needs two classes"),
        (replaced(1, 1, "1.2x", BODY), ":1: this row could be a header or values"),
        (replaced(1, 1, "?", BODY), ":1: column 2 has a missing value"),
        ("1.5,2\n" + BODY, ":1: 2 cells"),
        ("M,?,?,?\n" + "B,0.1,0.2,0.3\n" * 5, ":1: 4 cells that are neither"),
        ("name,400,410\n" + "s,0.1,0.2\n" * 5, ":1: this row could be a header or values"),
        ("body mass\ty\n" + "1\t0.5\t1\n" * 5, ":1: 2 cells that are neither"),
        ("id,a,y\n7,0.5,1\n8,0.5,1\n# 9,0.5,-1\n", ":4: '# 9' in id is not a number"),
        ('{"a": 1, "y": 1}\n' * 1100 + '{"a": 1, "y": 1, "b": 1}', ":1: b has a missing value"),
        ("0,1,2,3\n" + BODY, ":1: this row could be a header or values"),
        ("a,b,c,y\nyears,kg,mg,sign\n" + BODY, ":2: a second row of names"),
        (FRAME.to_csv(), "first column has no name"),
        ("a;y\n1,250;1\n2,500;-1\n", ":2: '1,250' could be 1.250 or 1250"),
        ("a;y\n0,5;1\n2.500;-1\n", ":3: '2.500' in a is not a number"),
        (CSV.encode("utf-16"), "not UTF-8"),
        ("", "no rows"),
        ("a,b\n", "no row holds numbers"),
        ("1 1:0.5 2:1\n-1 1:2\n1 2:x\n", ":3: not LIBSVM"),
        ("1 1:0.5\n-1 2000000000:1\n", "too large"),
    ],
    ids=lambda value: value[:25] if isinstance(value, str) and "\n" not in value else "",
)
def test_what_is_wrong_or_ambiguous_is_named(tmp_path, content, words):
    assert words in refusal(**settings(tmp_path / "table.csv", content))


def test_the_fixes_that_messages_name(tmp_path):
    path = tmp_path / "table.csv"
    assert_reads(settings(path, FRAME.to_csv(), drop=[1]))
    assert_reads(settings(path, "0,1,2,3\n" + BODY, header=True))
    assert assert_reads(settings(path, CSV + "1,?,2,1\n", missing="drop")).data.dropped == 1
    shuffled = FRAME.assign(note='a, "b"\nc')[["label", "age", "note", "Body mass", "dose"]]
    assert_reads(settings(path, shuffled.to_csv(index=False), target="LABEL", drop="note"))
    assert_reads(settings(path, target=1, drop=-3))
    assert "Did you mean 'label'" in refusal(**settings(path, target="lable"))


@pytest.mark.parametrize(
    "codes",
    [
        ("0", "1"),
        ("1", "2"),
        ("-1", "+1"),
        ("9", "10"),
        ("none", "severe"),
        ("+", "-"),
        ("False", "True"),
    ],
)
def test_labels_in_any_coding(tmp_path, codes):
    frame = FRAME.assign(label=np.where(LABELS > 0, codes[1], codes[0]))
    problem = assert_reads(settings(tmp_path / "t.csv", frame.to_csv(index=False, header=False)))
    assert problem.data.labels == {codes[0]: -1, codes[1]: 1}
    assert (problem.data.rows, len(problem.data.sha256)) == (40, 64)


def test_other_formats(tmp_path):
    dump_svmlight_file(ROWS, LABELS, str(tmp_path / "one"), zero_based=False)
    dump_svmlight_file(ROWS, LABELS, str(tmp_path / "zero.txt"), zero_based=True, comment="made")
    (tmp_path / "one.bz2").write_bytes(bz2.compress((tmp_path / "one").read_bytes()))
    (tmp_path / "table.csv.gz").write_bytes(gzip.compress(CSV.encode()))
    FRAME.set_axis(range(100, 20, -2)).sample(frac=1, random_state=0).loc[
        range(100, 20, -2)
    ].to_parquet(tmp_path / "table.parquet")
    FRAME.set_axis(pd.Index(ROWS[:, 0], name="id")).to_parquet(tmp_path / "indexed.parquet")
    np.savez(tmp_path / "named.npz", y=LABELS, X=ROWS, other=[1])
    np.savez_compressed(tmp_path / "plain.npz", LABELS.astype(str), ROWS)
    np.savez(tmp_path / "joined.npz", FRAME.to_numpy())
    for path in tmp_path.iterdir():
        assert_reads(settings(path))


def test_damaged_and_oversized_binary_files(tmp_path):
    for name in ("t.npz", "t.parquet", "t.csv.gz", "t.xz"):
        assert name in refusal(**settings(tmp_path / name, b"nonsense"))
    np.savez(tmp_path / "t.npz", X=np.array([[{}]], dtype=object), y=[1])
    assert "pickle" in refusal(**settings(tmp_path / "t.npz"))
    np.savez_compressed(tmp_path / "t.npz", X=np.zeros((2, 20_000)), y=[1, -1])
    assert "too large" in refusal(**settings(tmp_path / "t.npz"))


def test_the_minimum_is_scikit_learns(tmp_path):
    given = settings(tmp_path / "t.csv", CSV, intercept=True, standardize=True, l2=0.01)
    problem = plan_one(**given).problem
    rows = np.column_stack([(ROWS - ROWS.mean(axis=0)) / ROWS.std(axis=0), np.ones(40)])
    model = LogisticRegression(C=1 / 0.4, fit_intercept=False, solver="newton-cholesky", tol=1e-14)
    np.testing.assert_allclose(problem.optimum.x, model.fit(rows, LABELS).coef_[0], rtol=1e-8)


@given(
    st.lists(st.lists(st.floats(-1e6, 1e6), min_size=3, max_size=3), min_size=1, max_size=8),
    st.sampled_from([(",", "."), (";", ","), ("\t", "."), (" ", ".")]),
    st.booleans(),
)
def test_any_table_survives_the_round_trip(tmp_path_factory, table, style, header):
    path = tmp_path_factory.mktemp("table") / "t.csv"
    frame = pd.DataFrame(table, columns=["a", "b", "c"])
    frame.to_csv(
        path, sep=style[0], decimal=style[1], header=header, index=False, float_format="%.17e"
    )
    problem = plan_one(**settings(path, kind="least_squares", l2=1)).problem
    np.testing.assert_array_equal(np.column_stack([problem.rows, problem.targets]), table)
