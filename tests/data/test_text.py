import bz2
import csv
import datetime
import gzip
import io

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import dlr
from dlr.data import spelling, text
from dlr.data.listing import list_files
from tests.samples import T_COEFFICIENTS, T_OPTIONS, by_name, counts

T = "g,y\na,1\na,0\na,0\na,0\nb,1\nb,1\nb,1\nb,0\n"


@pytest.fixture
def save(tmp_path):
    def save(content, name="t.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def column(texts):
    return "x,y\n" + "".join(f"{each},{i % 2}\n" for i, each in enumerate(texts))


def test_the_bank_csv_gives_the_model_of_its_parquet_rows(shared_data, write):
    rows = pq.read_table(shared_data / "real" / "bank_marketing.parquet")[:300]
    expected = dlr.train(write("t.parquet", rows), "y")
    found = dlr.train(shared_data / "real" / "bank_marketing_head.csv", "y")
    assert found.coefficients() == expected.coefficients()


SAVED = {
    "t.csv": T,
    "t.tsv": T.replace(",", "\t"),
    "semicolons.csv": T.replace(",", ";"),
    "windows.CSV": "\ufeff" + T.replace("\n", "\r\n"),
    "no last ending.csv": T.replace("\n", "\r\n").rstrip(),
    "old mac.csv": T.replace("\n", "\r").rstrip(),
    "blank lines.csv": "\n\n" + T.replace("\nb", "\n\nb") + "\n",
    "it's [1].csv": T.replace("a", '"a"').rstrip(),
    "t.csv.gz": gzip.compress(T.encode()),
    "T.CSV.GZ": gzip.compress(T.encode()),
    "commas within.tsv": T.replace(",", "\t").replace("\n", "\t1,5\n"),
    "t.csv.bz2": bz2.compress(T.encode()),
    "t.csv.zst": pa.compress(T.encode(), "zstd", asbytes=True),
}


@pytest.mark.parametrize("name", SAVED)
def test_how_a_file_was_saved_changes_nothing(save, name):
    assert by_name(dlr.train(save(SAVED[name], name), "y", **T_OPTIONS)) == approx(T_COEFFICIENTS)


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        (["NA", "NO", "", "NULL"], ["NA", "NO", None, "NULL"]),
        (["1.5", "NA", " 2", "\\N", "1e3"], [1.5, None, 2, None, 1000]),
        (["yes", "no"], ["yes", "no"]),
        (["True", "FALSE", ""], [True, False, None]),
        (["007", "7", "07"], ["007", "7", "07"]),
        (["0x1F", "31"], ["0x1F", "31"]),
        (["#1", "a #2", "'b", "c'"], ["#1", "a #2", "'b", "c'"]),
        (['"a,""b""\nc"', "d"], ['a,"b"\nc', "d"]),
        ([2**53, 2**53 + 1], [2**53, 2**53 + 1]),
        ([2**64 - 1, 2**64 - 2], pa.array([2**64 - 1, 2**64 - 2], pa.uint64())),
        ([10**40, 10**40 + 1], [str(10**40), str(10**40 + 1)]),
        ([2**60, 2**60 + 1, "NaN"], [str(2**60), str(2**60 + 1), "NaN"]),
        ([10**20, 0.5], [1e20, 0.5]),
        (["2024-02-01", ""], [datetime.date(2024, 2, 1), None]),
        (["2024-02-01T10:30", ""], [datetime.datetime(2024, 2, 1, 10, 30), None]),
        ([1] * 9000 + [1.5], [1] * 9000 + [1.5]),
        ([1] * 30_000 + ['"a,b"'], ["1"] * 30_000 + ["a,b"]),
    ],
)
def test_a_column_gives_the_model_of_the_same_values_in_arrow(save, texts, values):
    table = pa.table({"x": values, "y": [i % 2 for i in range(len(texts))]})
    found = dlr.train(save(column(texts)), "y", features=["cat(x)"])
    assert found.coefficients() == dlr.train(table, "y", features=["cat(x)"]).coefficients()


@pytest.mark.parametrize(
    ("other", "expected"), [("NO", {"x=NA": 2, "x=NO": 2}), ("7", {"x=7": 2, "x=(missing)": 2})]
)
def test_the_other_files_say_what_a_column_of_na_alone_means(save, other, expected):
    paths = [save(column(["NA"] * 2), "a.csv"), save(column([other] * 2), "b.csv")]
    model = dlr.train(paths, "y", features=["cat(x)"])
    assert counts(model) == expected


@pytest.mark.parametrize(("other", "meant"), [("NO", "NA"), ("7", None)])
def test_the_model_says_what_a_column_of_na_alone_means(save, other, meant):
    model = dlr.train(save(column(["NA", other] * 3)), "y", features=["x"])
    assert model.predict(save(column(["NA"]), "new.csv")) == approx(model.predict({"x": meant}))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (T + "b,1,2\nb,1,2\n" * 9, "line 10 has too many fields"),
        (T + "b,1\n" * 30_000 + "b\n", "line 30,010 has too few fields"),
        ("Sales in May\n" + T, "first line must name the columns"),
        (T + '"b,1\nb,0\n', "quote"),
        (T + '"b" c,1\n' + "b,1\n" * 5000, "quote"),
        (T + "b,1\n" * 3000 + 'b,"1\n' + "b,1\n" * 3000, "line 3,010 .*quote"),
        (T + "b,1\n" * 3000 + '"\n' + "b,1\n" * 3000, "line 3,010 .*quote"),
        (T + "b,1\n" * 3000 + 'b,"1', "line 3,010 .*quote"),
        (T + "b" * 20_000_000, "4 MB"),
        (T + "b,1\r\n", "mixed line endings"),
        (T + "b,1\n" * 30_000 + "b,1\r\n" * 2, "mixed line endings"),
        (T.replace("a", "ø").encode("latin-1"), "UTF-8"),
        (T.replace("g", "ø").encode("latin-1"), "UTF-8"),
        (T.encode("utf-16"), "UTF-8"),
        ("", "empty"),
        ("g,y\n", "no rows"),
        (column(["01/02/2024", "03/04/2024"]), '"x".*dates.*01/02/2024'),
        (column(['"3,5"', '"1,25"']), '"x".*numbers.*(3,5|1,25)'),
        (column(["1.5", "2.5", "n/a"]), '"x".*numbers.*n/a'),
        (column(["19 Mar 2024", "1-Apr-24", '"May 2, 2024"']), '"x".*dates'),
        (column(["2024-01-01", "2024-01-02", "Total"]), '"x".*dates.*Total'),
    ],
    ids=range(21),
)
def test_a_file_that_could_be_misread_is_refused_with_the_cause(save, content, cause):
    with pytest.raises(dlr.InputError, match=rf"t\.csv.*{cause}"):
        dlr.train(save(content), "y")


def test_a_truncated_archive_is_refused(save):
    with pytest.raises(dlr.InputError, match=r"t\.csv\.gz"):
        dlr.train(save(gzip.compress(T.encode())[:-12], "t.csv.gz"), "y")


def test_workers_read_csv(save, place):
    assert by_name(dlr.train(save(T), "y", **T_OPTIONS, **place)) == approx(T_COEFFICIENTS)


def test_a_field_of_two_lines_of_numbers_is_text():
    assert spelling.read(pa.array(["1", "2\n3"]), pa.null())[0] == pa.string()


@pytest.mark.parametrize(
    ("early", "late", "values"),
    [
        ("1", "1.5", [1, 1.5]),
        ("1.50", "x", ["1.50", "x"]),
        (" 1", "007", [" 1", "007"]),
        ("NA", "7", [None, 7]),
        ("NA", "NO", ["NA", "NO"]),
        ("7", " NA", [7, None]),
        ("", "true", [None, True]),
        ("2024-02-01", "2024-02-01 01:00", [datetime.datetime(2024, 2, 1, h) for h in (0, 1)]),
    ],
)
def test_the_last_line_of_a_long_file_has_its_say_in_the_type(save, tmp_path, early, late, values):
    (file,) = list_files([save(column([early] * 300_000 + [late]))])
    copy = text.copies([file], text.Copying(lambda: tmp_path, 1))[file].stored
    assert pq.read_metadata(copy.location.path).num_row_groups > 1
    assert pq.read_table(copy.location.path)["x"].to_pylist() == [values[0]] * 300_000 + values[1:]


@pytest.mark.parametrize("shift", range(0, 40, 5))
def test_line_breaks_within_quotes_add_no_rows_to_a_long_file(save, tmp_path, shift):
    line = '1,"called customer\nno answer, left message",44,0\n'
    (file,) = list_files([save("i" * (1 + shift) + ",note,age,y\n" + line * 200_000)])
    copy = text.copies([file], text.Copying(lambda: tmp_path, 1))[file].stored
    assert pq.read_metadata(copy.location.path).num_rows == 200_000


@pytest.mark.parametrize(
    ("first", "second"), [(["01234", "12345"], ["12345", "5.0"]), ([10**22 + 1, 10**22 + 2], [1.5])]
)
def test_several_files_give_the_model_of_their_lines_in_one(save, first, second):
    paths = [save(column(first * 2), "a.csv"), save(column(second * 2), "b.csv")]
    levels = {f"x={value}" for value in first + second}
    assert counts(dlr.train(paths, "y", features=["cat(x)"])).keys() == levels


@pytest.mark.parametrize(
    ("trained", "scored"),
    [
        (["NA", "1", "3+", ""], ["NA", "1"]),
        (["True", "False", "Unknown", "Unknown"], ["True", "False"]),
        (["True", "False"], ["True", "False", "Unknown"]),
        (["1.0", "2.50"], ["1.0", "2.50", "X"]),
    ],
)
def test_a_rows_score_does_not_depend_on_the_other_rows_of_its_file(save, trained, scored):
    path = save(column(trained * 5))
    model = dlr.train(path, "y", features=["cat(x)"])
    expected = model.predict(path)[:2]
    assert expected[0] < 0.4 and expected[1] > 0.6
    assert model.predict(save(column(scored), "new.csv"))[:2] == approx(expected)


@given(
    st.integers(1, 4).flatmap(
        lambda width: st.lists(
            st.lists(st.text('ab ,;"\n', max_size=4), min_size=width, max_size=width), max_size=5
        ).filter(bool)
    ),
    st.sampled_from(["\n", "\r\n"]),
    st.booleans(),
)
def test_what_python_writes_as_csv_is_read_back(tmp_path_factory, rows, ending, last_ending):
    rows = [[f"v{value}" for value in row] for row in rows]
    content = io.StringIO()
    csv.writer(content, lineterminator=ending).writerows([list("wxyz")[: len(rows[0])], *rows])
    folder = tmp_path_factory.mktemp("csv")
    written = content.getvalue() if last_ending else content.getvalue().removesuffix(ending)
    (folder / "t.csv").write_bytes(written.encode())
    (file,) = list_files([folder / "t.csv"])
    copy = text.copies([file], text.Copying(lambda: folder, 1))[file].stored
    assert [list(row.values()) for row in pq.read_table(copy.location.path).to_pylist()] == rows
