import csv
import datetime
import io
from contextlib import suppress

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ifmp_brian.tables.numerals import parse_numbers
from ifmp_brian.tables.table import read_samples, read_training_table

CLEAN = "mass,depth,kind\n1200.5,-2,a b\n3,0.25,c\n"
VALUES = [[1200.5, -2], [3, 0.25]]


@pytest.fixture
def table(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "table.csv").write_bytes(text.encode(encoding))
        return tmp_path / "table.csv"

    return write


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",,\n"),
        "sep=;\nmass;depth;kind\n1.200,5;\u22122;a b\n3;0,25;c\n",
        'Survey of 2026,,\n\n"mass","depth","Kind"\n"1,200.5",-2,"a b"\n,,\n3,2.5E-1,c',
        'kind,,\n"mass","depth\n",kind\n1\u2019200.5,-2,a\u00a0b\n3,.25,c\n',
        "\n" * 60 + CLEAN,
        ",mass,depth,kind\n0,1200.5,-2,a b\n1,3,0.25,c\n",
    ],
)
def test_tables_as_people_save_them_read_alike(table, text):
    X, y, names = read_training_table(table(text), "kind")
    assert (X.tolist(), y.tolist(), names) == (VALUES, ["a b", "c"], ["mass", "depth"])
    assert read_samples(table(text), ["depth", "mass"], 2)[:, ::-1].tolist() == VALUES


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("0.25", ""), "line 3, column 'depth': the value is missing"),
        (CLEAN.replace("0.25", "nan"), "line 3, column 'depth': 'nan' is not a number"),
        (CLEAN.replace("0.25", "1e999"), "too large"),
        (CLEAN.replace("0.25", "0,25"), "line 3: 4 values for 3 columns"),
        (CLEAN.replace(",c", ","), "line 3, column 'kind': the label is missing"),
        (CLEAN.replace("a b", '"a b'), "line 2.*quote"),
        (CLEAN.replace("depth", "mass"), "2 columns named 'mass'"),
        (CLEAN.replace("depth", ""), "column 2 has values but no name"),
        (CLEAN.replace("kind", "sort"), "no header line with a column named 'kind'"),
        ("mass;kind\n1,200;a\n3;b\n", "'1,200' may be 1200 or 1.2"),
        ("mass;kind\n1,5;a\n2.5;b\n", "decimal comma"),
        ("mass,kind\n" + "1,yes\n" * 4 + "2,Yes.\n", "line 6, column 'kind': the label 'Yes.' is nearly 'yes'"),
        ("mass,kind\n1,yes\n2,Yes\n3,yes\n", "line 3, column 'kind': the label 'Yes' is nearly"),
        ("mass,kind\n1,1\n2,1.0\n", "'1.0' is nearly '1'"),
        (CLEAN.replace(",c", ",#REF!"), "the label is missing"),
        (CLEAN.replace(",c", ",a b"), "at least two classes"),
        (CLEAN.replace("0.25", "1_0"), "not a number"),
        (CLEAN + "1203.5,-1.75,Total\n", "line 4: 'Total' marks a summary"),
        (CLEAN + "601.75,-0.875,Mean\n", "'Mean' marks a summary"),
        ("mass,kind\n", "no rows"),
        ("", "no header"),
    ],
)
def test_a_fault_is_named_with_its_place(table, text, message):
    with pytest.raises(ValueError, match=message):
        read_training_table(table(text), "kind")


def test_other_encodings_get_a_remedy(table):
    with pytest.raises(ValueError, match="CSV UTF-8"):
        read_training_table(table(CLEAN, "utf-16"), "kind")


def test_columns_can_be_left_out(table):
    X, _, names = read_training_table(table("id,mass,kind\nx1,2,a\nx2,3,b\n"), "kind", ["id"])
    assert (X.tolist(), names) == ([[2], [3]], ["mass"])


@pytest.mark.parametrize("names", [None, ["mass", "depth"]])
def test_a_table_without_a_header_loses_no_row(table, names):
    assert read_samples(table("0,1\n3,0.25\n"), names, 2).tolist() == [[0, 1], [3, 0.25]]
    assert read_samples(table("mass,depth\n1200.5,-2\n3,0.25\n"), names, 2).tolist() == VALUES
    with pytest.raises(ValueError, match=r"missing|no header"):
        read_samples(table("1,\n3,0.25\n"), names, 2)


def test_columns_that_are_named_by_numbers_are_a_header(table):
    assert read_samples(table("450,500\n3,0.25\n"), ["500", "450"], 2).tolist() == [[0.25, 3]]


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1))
def test_any_float_reads_back_with_either_decimal_mark(values):
    cells = [repr(value) for value in [*values, 0.5]]
    np.testing.assert_array_equal(parse_numbers(cells, ",")[:-1], values)
    np.testing.assert_array_equal(parse_numbers([cell.replace(".", ",") for cell in cells], ";")[:-1], values)


def test_prediction_names_the_columns_that_are_missing(table):
    with pytest.raises(ValueError, match=r"lacks the model's columns \['width'\]"):
        read_samples(table("Survey\n" + CLEAN), ["mass", "width"], 2)


ROWS = [["mass", "depth", "kind"], [1200.5, -2, "a b"], [3, 0.25, "c"]]


@pytest.fixture
def workbook(tmp_path):
    def write(**sheets):
        book = openpyxl.Workbook()
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            sheet.sheet_state = "hidden" if title == "hidden" else "visible"
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "Table.XLSX")
        return tmp_path / "Table.XLSX"

    return write


@pytest.mark.parametrize(
    "sheets",
    [
        {"data": ROWS},
        {"data": [["Survey"], [], *([None, *row] for row in ROWS), [" "]]},
        {"data": [ROWS[0], [1200.5, " -2", "a b"], [3, "0,25", "c"]]},
        {"notes": [ROWS[0], ["in grams", "in cm", "by eye"]], "hidden": ROWS[:2], "data": ROWS},
    ],
)
def test_workbooks_read_as_the_clean_table(workbook, sheets):
    X, y, names = read_training_table(workbook(**sheets), "KIND")
    assert (X.tolist(), y.tolist(), names) == (VALUES, ["a b", "c"], ["mass", "depth"])
    assert read_samples(workbook(**sheets), ["depth", "mass"], 2)[:, ::-1].tolist() == VALUES


def test_a_decimal_comma_typed_as_text_does_not_change_a_workbooks_own_numbers(workbook):
    assert read_samples(workbook(data=[[1.234, "1,5"], [0, 2]]), None, 2).tolist() == [[1.234, 1.5], [0, 2]]


@pytest.mark.parametrize("cell", [None, "=A2*2", "#DIV/0!", datetime.date(2026, 1, 5), True, "1.234"])
def test_a_workbooks_cell_that_is_no_certain_number_is_named(workbook, cell):
    with pytest.raises(ValueError, match="sheet 'data', row 4, column 'depth'"):
        read_training_table(workbook(data=[*ROWS[:2], [], [3, cell, "c"]]), "kind")


def test_one_of_two_tables_must_be_chosen(workbook):
    path = workbook(train=ROWS, test=ROWS[:2])
    with pytest.raises(ValueError, match="`sheet`"):
        read_samples(path, ["mass"], 1)
    assert read_samples(path, ["mass"], 1, "test").tolist() == [[1200.5]]
    with pytest.raises(ValueError, match="no sheet 'Test'"):
        read_samples(path, ["mass"], 1, "Test")


def test_a_damaged_workbook_is_refused_or_read_right(workbook):
    path = workbook(data=ROWS)
    whole = path.read_bytes()
    assert read_training_table(path, "kind")[0].tolist() == VALUES
    for at in range(0, len(whole), 131):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :]):
            path.write_bytes(damaged)
            with suppress(ValueError):
                assert read_training_table(path, "kind")[0].tolist() == VALUES


@given(
    values=st.lists(st.tuples(*[st.floats(allow_nan=False, allow_infinity=False)] * 2), min_size=1, max_size=5),
    order=st.permutations(range(3)),
    delimiter=st.sampled_from(",;\t|"),
    decimal=st.sampled_from(".,"),
    ending=st.sampled_from(["\n", "\r\n"]),
    opening=st.sampled_from(["", "\ufeff", 'Survey, "2026; by kind\n\n']),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    case=st.sampled_from([str, str.upper]),
)
def test_any_mix_of_saving_habits_gives_the_same_table(
    tmp_path_factory, values, order, delimiter, decimal, ending, opening, quoting, case
):
    values, labels = [*values, (0.5, 1.0)], ['é, "x"; y|z'] * len(values) + ["other"]
    rows = [[repr(v).replace(".", decimal) for v in row] + [label] for row, label in zip(values, labels, strict=True)]
    writer = csv.writer(text := io.StringIO(), delimiter=delimiter, lineterminator=ending, quoting=quoting)
    writer.writerows([row[n] for n in order] for row in [[*map(case, ROWS[0])], *rows])
    (path := tmp_path_factory.getbasetemp() / "habits.csv").write_bytes((opening + text.getvalue()).encode())
    X, y, names = read_training_table(path, "kind")
    assert y.tolist() == labels
    assert X[:, np.argsort(names)[::-1]].tolist() == [*map(list, values)]
    assert read_samples(path, ["mass", "depth"], 2).tolist() == [*map(list, values)]


@given(st.text('0123456789.,;-e" \t\n\0kind', max_size=40))
def test_any_text_gives_finite_numbers_or_a_one_line_error(tmp_path_factory, text):
    (path := tmp_path_factory.getbasetemp() / "any.csv").write_text(CLEAN)
    assert read_training_table(path, "kind")[0].tolist() == VALUES
    path.write_text(CLEAN + text)
    try:
        X, y, _ = read_training_table(path, "kind")
    except ValueError as error:
        assert str(error).startswith(str(path)) and "\n" not in str(error)
    else:
        assert X[:2].tolist() == VALUES and np.isfinite(X).all() and len(X) == len(y)
