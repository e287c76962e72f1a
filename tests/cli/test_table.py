"""Tables as people save them give the numbers of a clean one, or a message that says where."""

import csv
import io
import math
from argparse import Namespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from minigrad.cli.dataset import select
from minigrad.cli.errors import FitError
from minigrad.cli.table import reader
from minigrad.cli.table.numbers import parse

ROWS = [[1.5, 1200.25], [-2.0, 3400.0], [3.25, 2100.5], [4.0, 15000.0]]
BODY = "1.5,1200.25\n-2,3400\n3.25,2100.5\n4,15000\n"
CLEAN = "x,y\n" + BODY
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
SPACED = BODY.replace(",", " ")
LABVIEW = """LabVIEW Measurement,
Writer_Version,2
Separator,Tab
***End_of_Header***,
,
Channels,2,,
Samples,4,4,
Y_Unit_Label,Volts,Newtons,
X_Dimension,Time,Time,
Delta_X,1,1,
***End_of_Header***,,,
""".replace(",", "\t")


def each_line(text, template):
    return "".join(template.format(line, i=i) + "\n" for i, line in enumerate(text.splitlines()))


NAMED = "name,x,y\n" + each_line(BODY, "P{i},{}")


@np.errstate(all="ignore")  # As in the command.
def choose(table, **options):
    defaults = dict.fromkeys(
        ["target", "features", "log_target", "decimal", "drop_missing", "totals"]
    )
    return select(table, Namespace(**defaults | options))


def read(text, header=None, **options):
    return choose(reader.read_table(text.encode(), header), **options)


def rows(data):
    return [[*x, y] for x, y in zip(data.x.tolist(), data.y.tolist())]


SAME = {
    "clean": CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.strip(),
    "blank rows": "\n" + CLEAN.replace("\n", "\n \n,\n"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "full-width commas": CLEAN.replace(",", "，"),
    "aligned": each_line(CLEAN.replace(",", "    "), "  {} "),
    "spaces after commas": CLEAN.replace(",", ", "),
    "quoted": each_line(CLEAN.replace(",", '","'), '"{}"'),
    "trailing separator": each_line(CLEAN, "{},"),
    "trailing separator below only": "x,y\n" + each_line(BODY, "{},"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN,
    "decimal commas and tabs": GERMAN.replace(";", "\t"),
    "decimal commas and spaces": GERMAN.replace(";", " "),
    "decimal commas in quotes": each_line(GERMAN.replace(";", '","'), '"{}"'),
    "thousands commas": 'x,y\n1.5,"1,200.25"\n-2,"3,400"\n3.25,"2,100.5"\n4,"15,000"\n',
    "thousands points": "x;y\n1,5;1.200,25\n-2;3.400\n3,25;2.100,5\n4;15.000\n",
    "thousands spaces": "x;y\n1,5;1\u00a0200,25\n−2;3 400\n3,25;2\u202f100,5\n4;15 000\n",
    "accounts": "x;y\n1.5;$1,200.25\n(2);$3,400\n3.25;$2,100.50\n4;$15,000\n",
    "units": "x,y\n" + each_line(BODY, "{} kg"),
    "title": "Salaries\n" + CLEAN,
    "padded title": "Salaries 2024,\n,\n" + CLEAN,
    "title with a comma": "Salaries, by year\n" + CLEAN,
    "title with commas": "Salaries,draft,final\n" + CLEAN,
    "export details": "Exported,today\nRows,4\n\n" + CLEAN,
    "sep line": "sep=;\n" + GERMAN,
    "NumPy header": "# " + CLEAN,
    "comments": "# run 5\n#of 7\n" + CLEAN.replace("\n4,", "\n# 9,9\n4,") + "#end\n",
    "names in the last comment that fits": "# a,b\n# x,y\n# taken on 3 May\n#\n" + BODY,
    "names between signs": "#####\n### x ### y ###\n#####\n" + SPACED,
    "names with commas above spaces": "# x, y\n" + SPACED,
    "names with spaces above commas": "# x y\n" + BODY,
    "names after a sign and a tab": "#\tx\ty\n" + BODY.replace(",", "\t"),
    "a comment above trailing spaces": "# x y\n" + each_line(SPACED, "{} "),
    "R": '"x" "y"\n' + each_line(SPACED, '"{i}7" {}'),
    "R with row names": '"x" "y"\n' + each_line(SPACED, '"car {i}" {}'),
    "R with commas": '"x","y"\n' + each_line(BODY, '"{i}",{}'),
    "R with decimal commas": '"x";"y"\n' + each_line(GERMAN[4:], '"{i}";{}'),
    "R without quotes": "x\ty\n" + each_line(BODY, "P{i},{}").replace(",", "\t"),
    "R without quotes or names": "x y\n1 1.5 1200.25\n2 -2 3400\n3 3.25 2100.5\n4 4 15000\n",
    "a last name with no cells": "x,y,Comment\n" + BODY,
    "LabVIEW": LABVIEW + "x\ty\tComment\n" + GERMAN[4:].replace(";", "\t"),
    "LabVIEW with no times": LABVIEW
    + "X_Value\tx\ty\tComment\n"
    + each_line(BODY, ",{}").replace(",", "\t"),
    "pandas index": ",x,y\n" + each_line(BODY, "{i},{}"),
    "title above a pandas index": "Salaries,draft\n,x,y\n" + each_line(BODY, "{i},{}"),
    "pandas index read back": "Unnamed: 0,x,y\n" + each_line(BODY, "{i},{}"),
    "names": NAMED,
    "dates": "day,x,y\n" + each_line(BODY, "1{i} Jan 2024 12:00,{}"),
    "ordinals": "rank,x,y\n" + each_line(BODY, "1{i}th,{}"),
    "codes": "code,x,y\n" + each_line(BODY, "2024_0{i},{}"),
    "lists": "tags,x,y\n" + each_line(BODY, '"1;2;3;{i}",{}'),
    "two lines in every row": "note,x,y\n" + each_line(BODY, '"\n;,",{}'),
    "remarks on some rows": "x,y,remark\n" + BODY.replace("3400", '3400,"late,\nagain"'),
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_same_as_the_clean_table(text):
    data = read(text)
    assert (data.features, data.target, rows(data)) == (["x"], "y", ROWS)


@pytest.mark.parametrize(
    "text",
    [BODY, GERMAN[4:], NAMED[9:], "Salaries\n\n" + BODY, "# from the lab\n" + BODY],
)
def test_without_a_header_the_first_row_is_data(text):
    assert rows(read(text)) == ROWS


@pytest.mark.parametrize(
    "text",
    [
        "0,1 2,4.1 3,5.9 4,8.2",
        "1,2 2,5 3,5 4,6",
        "1,2,3 2,4,9 3,5,10 4,9,11",
        "2000,1950 2001,2300 2002,2500 2003,2450",
        "1,0,2 0,1,3 0,0,1 0,0,1.5 1,1,4",
    ],
)
def test_data_that_resembles_names_or_totals(text):
    lines = text.split()
    assert rows(read("\n".join(lines))) == [list(map(float, line.split(","))) for line in lines]


@pytest.mark.parametrize("names", ["2theta,PM2.5,CO2", "3P,Na,K", "0-60,hp,price", "%,1/T,$"])
def test_names_that_resemble_numbers(names):
    data = read(f"{names}\n1,2,3\n2,5,1\n4,1,7\n")
    assert [*data.features, data.target] == names.split(",")


def test_a_damaged_first_row_with_units():
    with pytest.raises(FitError, match="line 1, column 2: 'oops'"):
        read("5 kg,oops\n6 kg,1\n8 kg,3\n9 kg,2\n")


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("utf-8", ["工作年限", "薪水"]),
        ("utf-8-sig", ["Größe", "année"]),
        ("utf-16", ["工作年限", "Δt (µs)"]),
        ("utf-16-le", ["x", "y"]),
        ("cp1252", ["année", "salaire €"]),
        ("cp1252", ["Länge", "Höhe"]),
        ("utf-8", ["Łódź", "Δt"]),
        ("utf-8", ["год", "цена"]),
        ("cp1252", ["Temp °C", "niño"]),
        ("gbk", ["年龄", "工资"]),
        ("gbk", ["年龄（岁）、身高【cm】", "价格"]),
        ("utf-8", ["coding: latin1", "é"]),
        ("utf-8", ["t", "°C"]),
        ("utf-8", ["x", "£"]),
        ("cp1252", ["Größe", "Gewicht"]),
        ("utf-8", ["t", "Ω"]),
        ("utf-8", ["määrä", "€"]),
        ("utf-16-le", ["体重", "y"]),
        ("utf-16-be", ["année", "цена"]),
    ],
)
@pytest.mark.parametrize("repeats", [1, 300])
def test_encodings(tmp_path, encoding, names, repeats):
    path = tmp_path / "data.csv"
    path.write_bytes('"{}",{}\n{}'.format(*names, BODY * repeats).encode(encoding))
    data = choose(reader.read_file(path))
    assert ([*data.features, data.target], rows(data)) == (names, ROWS * repeats)


def test_a_tiny_table_is_not_taken_for_utf_16(tmp_path):
    (path := tmp_path / "data.tsv").write_bytes(b"5.0\t4.6\n5.1\t4.8\n4.3\t4.9\n")
    assert reader.read_file(path).cells[0].tolist() == ["5.0", "4.6"]


def test_notes_name_all_that_is_left_out():
    text = "Staff\n,name,x,y,\n" + each_line(BODY, "{i},P{i},{}%,")
    assert read(text).notes == [
        "Skipped line 1 above the table",
        "Left out 'column 1': it is a row index",
        "Left out 'name': it holds no numbers",
        "Read 'y' in units of '%'",
    ]


DAMAGED = [
    *("1.1,abc", "abc,39343", "1.1,", ",39343", "1.1", "1.1;39343", "1.1 39343", "oops", "oops,"),
    *("n/a,n/a", "NA,NaN", "?,-", "#DIV/0!,#N/A", "ERR,ERR", "1.1x,39a43", "1..1,~39343", "inf,1"),
]


@pytest.mark.parametrize("row", [*DAMAGED, "1,1,39343"])
def test_a_damaged_first_row_is_no_header_and_no_title(row):
    with pytest.raises(FitError, match=r"^line 1\b"):
        read(f"{row}\n{BODY}")


@pytest.mark.parametrize("row", [*DAMAGED, "1,1,39343", "foo,bar"])
def test_a_damaged_row_does_not_replace_the_header(row):
    with pytest.raises(FitError, match=r"^line 3\b"):
        read(f"Title\nx,y\n{row}\n{BODY}")


REFUSED = [
    ("", "empty"),
    ("x,y\n", "no rows of numbers"),
    ("x\n1\n2\n3\n", "two columns"),
    ("name,y\nAnn,1\nBo,2\n", "two columns.*Left out 'name'"),
    ("a,b,y\n1,2,3\n4,5,7\n", "too few rows: 2, .* 3"),
    (CLEAN + "5,\n", "line 6, column 'y': an empty cell"),
    ("a,b,y\n" + each_line(BODY, "{},"), "line 2, column 'y': an empty cell .* --target"),
    (each_line(BODY, "{},NaN"), "line 1, column 3: 'NaN'"),
    (NAMED + "Total,,21700.75\n", "line 6 holds the totals"),
    (CLEAN + "5\n", "line 6, column 'y': an empty cell"),
    (CLEAN + "5,nan\n", "line 6, column 'y': 'nan'"),
    (CLEAN + "5,1e999\n", "line 6, column 'y': '1e999'"),
    (CLEAN + "5,5,6\n", "line 6 has 3 cells"),
    (CLEAN + '"5,5",6\n', "line 6, column 'x': '5,5' .* decimal mark '.'"),
    (BODY + "\n\n5,six\nseven,8\n", "line 7, column 2: 'six'"),
    ("x,z,y\n1,?,2\n2,?,3\n3,7,5\n4,?,6\n", "line 2, column 'z'"),
    ("x,y\n1,1.2k\n2,900\n3,1.5k\n", "line 3, column 'y': '900' .* 'k'"),
    ("x,y\n1,$5\n2,€6\n3,$7\n", "line 3, column 'y': '€6'"),
    ('name,x,y\n"two\nlines",1,2\nB,2,3\nC,x,4\n', "line 5, column 'x'"),
    ('x,y,note\n1,2,a\n2,3,b\n3,5,"c\n4,6,d\n', "line 4: .* quote"),
    ('name,x,y\nA,1,2\n",2,3\n",3,5\nB,4,6\n', "line 3: .* quote"),
    ("a,b,c,y\n" + BODY, "line 1 has more column names"),
    ("x z y\n" + BODY.replace(",", " "), "line 1 has more column names"),
    # A name too few is no sign of row names where decimal commas may have been cut.
    ("x,y\n1,2,5\n2,4,1\n3,6,2\n", "line 2 has 3 cells for 2"),
    ("name,y\nAnn,2,5\nBo,4,1\nCy,6,2\n", "line 2 has 3 cells for 2"),
    ("x\ty\n1.5\t2\t5\n2.5\t4\t1\n4\t6\t2\n", "line 2 has 3 cells for 2"),
    ('"x","y"\n"1.5","2","5"\n"2.5","4","1"\n"4.5","6","2"\n', "line 2 has 3 cells for 2"),
    (CLEAN + "#N/A,5\n", "line 6, column 'x': '#N/A'"),
    (CLEAN + "###,5\n", "line 6, column 'x': '###'"),
    ("x,y\n-,-\n" + BODY, "line 2, .* row of units"),
    (CLEAN + "Total,21700.75\n", "line 6 holds the totals"),
    (CLEAN + "Total,950\n", "line 6, column 'x': 'Total'"),
    (NAMED + "Grand total,1.69,21700.75\n", "line 6 holds the totals"),
    (NAMED + "Mean,1.69,5425\n", "line 6 holds the totals"),
    (NAMED + "Yhteensä,6.75,21700.75\n", "line 6 holds the totals"),
    (CLEAN + "6.75,21700.75\n", "line 6 holds the totals"),
]


@pytest.mark.parametrize(("text", "message"), REFUSED)
def test_refused(text, message):
    with pytest.raises(FitError, match=message):
        read(text)


def test_a_bad_cell_far_down():
    text = "x,y\n" + "".join(f"{i},{i % 7}\n" for i in range(5000))
    assert read(text).x[:, 0].tolist() == list(range(5000))
    with pytest.raises(FitError, match="line 5002, column 'y': 'oops'"):
        read(text + "1,oops\n")


@pytest.mark.parametrize(
    ("text", "point", "comma"),
    [
        ("x;y\n1;1.234\n2;5.678\n", 1.234, 1234),
        ("x\ty\n1\t1.234\n2\t5.678\n", 1.234, 1234),
        ("x\ty\n1\t1,234\n2\t5,678\n", 1234, 1.234),
        ('x,y\n1,"1,234"\n2,"5,678"\n', 1234, 1.234),
    ],
)
def test_an_ambiguous_mark_is_asked_about(text, point, comma):
    with pytest.raises(FitError, match=r"line 2, column 'y': '1.234' .* --decimal"):
        read(text)
    assert (read(text, decimal=".").y[0], read(text, decimal=",").y[0]) == (point, comma)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("x,y\n1,1.234\n2,5.678\n", 1.234),
        ("x;y\n1;1,234\n2;5,678\n", 1.234),
        ("x;y\n1;1.234\n2;0.678\n", 1.234),
        ("x;y\n1,5;1.234\n2;5.678\n", 1234),
        ("x\ty\n1.5\t1,234\n2\t5,678\n", 1234),
    ],
)
def test_the_rest_of_the_file_settles_a_mark(text, value):
    assert read(text).y[0] == value


@pytest.mark.parametrize("header", ["2019,2020", "0,1", "x,2020"])
def test_numbers_as_names_are_asked_about(header):
    text = f"{header}\n10.5,21\n11.5,23\n12,22\n13,27\n"
    with pytest.raises(FitError, match=r"line 1.* --header"):
        read(text)
    data = read(text, header=1)
    assert ([*data.features, data.target], len(data.y)) == (header.split(","), 4)


def test_header_0_makes_the_first_row_data():
    assert rows(read("0,1\n10,21\n11,23\n12,22\n", header=0))[0] == [0, 1]


def test_an_array_saved_by_pandas():
    data = read(",0,1\n" + each_line(BODY, "{i},{}"))
    assert (data.features, data.target, rows(data)) == (["0"], "1", ROWS)


def test_choosing_columns():
    text = 'a,"b, c",Gro\u0308ße,y\n1,2,3,oops\n2,5,1,5\n4,1,7,6\n'
    data = read(text, target="größe", features=["b, c", "1"])
    assert (data.features, data.target, rows(data)[0]) == (["a", "b, c"], "Größe", [1, 2, 3])
    assert read(text, target="1", features=["2,3"]).features == ["b, c", "Größe"]


def test_a_space_after_the_comma_that_follows_a_whole_number():
    data = read("x, y\n1, 2.5\n2, 4\n4, 9\n")
    assert (data.features, rows(data)) == (["x"], [[1, 2.5], [2, 4], [4, 9]])


def test_equal_names_stay_apart():
    data = read("x,x,y\n1,2,3\n2,5,1\n4,1,7\n")
    assert (data.features, rows(data)[0]) == (["x (column 1)", "x (column 2)"], [1, 2, 3])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "z"}, "no column 'z'; the columns are 'name', 'x', 'y'"),
        ({"target": "name"}, "line 2, column 'name': 'P0'"),
        ({"features": ["y"]}, "'y' is both target and feature"),
        ({"target": "x", "log_target": True}, "line 3, column 'x': '-2' has no logarithm"),
        ({"header": 9}, "--header 9"),
    ],
)
def test_refused_options(options, message):
    with pytest.raises(FitError, match=message):
        read(NAMED, **options)


def test_limits(tmp_path, monkeypatch):
    with pytest.raises(FitError, match="limit is 1,000 columns"):
        read("1," * 1500 + "2\n")
    with pytest.raises(FitError, match="30,000,000 cells"):
        read(("1," * 999 + "2\n") * 3 + "\n" * 30_000)
    (tmp_path / "big.csv").write_text(CLEAN)
    monkeypatch.setattr(reader, "MAX_BYTES", len(CLEAN) - 1)
    with pytest.raises(FitError, match="over the limit"):
        reader.read_file(tmp_path / "big.csv")


@pytest.mark.parametrize(
    "cell", ["1,23", "1,2345", "0,123", "1 2", "1.2.3", "1_0", "10²", "-", "(1", "--1", "-1-", "."]
)
def test_not_numbers(cell):
    assert math.isnan(parse(cell, "."))


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("12,34,567.5", 1234567.5),
        ("1'234", 1234),
        ("１２．５", 12.5),
        ("3-", -3),
        ("1'250.-", 1250),
        ("-12.–", -12),
        ("−1e-3", -0.001),
    ],
)
def test_numbers(cell, value):
    assert parse(cell, ".") == value


def test_a_dash_for_no_cents_is_no_minus_sign():
    assert parse("212.500,-", ",") == 212500


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(
    st.lists(st.tuples(*[st.floats(-1e30, 1e30)] * 2), min_size=2, max_size=4),
    st.sampled_from([",.", ";,", ";.", "\t.", "\t,", ",,"]),
    st.text('ab ,;\t"\né中', max_size=8),
)
def test_what_the_csv_module_writes_is_read_back(numbers, style, remark):
    separator, decimal = style
    file = io.StringIO()
    cells = [[remark, *(f"{value:.17e}".replace(".", decimal) for value in row)] for row in numbers]
    csv.writer(file, delimiter=separator).writerows([["remark", "x", "y"], *cells])
    # Hypothesis likes numbers that are the sums or means of others.
    assert rows(read(file.getvalue(), totals="keep")) == [list(row) for row in numbers]


def test_an_unnamed_first_column_of_fractions_is_no_index():
    assert read(",z,y\n1.5,1,2\n2.7,5,3\n4.1,2,9\n").features == ["column 1", "z"]


def test_a_header_as_numpy_saves_it():
    data = read("# x y\n1 3.1\n2 4.9\n3 7.2\n")
    assert (data.features, data.target) == (["x"], "y")


@pytest.mark.parametrize(
    "header", ["### r / mm ### I / A ###", "# r / mm I / A", "r / mm    I / A", "#r / mm\tI / A"]
)
def test_names_that_hold_spaces(header):
    data = read(f"{header}\n{SPACED}")
    assert (data.features, data.target, rows(data), data.notes) == (["r / mm"], "I / A", ROWS, [])


def test_rows_may_be_labelled_with_a_number_sign():
    assert rows(read("tag,x,y\n" + each_line(BODY, "#a{i},{}"))) == ROWS
    assert rows(read(each_line(BODY, "#a{i},{}"))) == ROWS


def test_a_name_with_no_cells_is_reported():
    assert read("x,y,Comment\n" + BODY).notes == ["Left out 'Comment': it holds no numbers"]


@pytest.mark.parametrize("area", ["54", "54.5"])
@pytest.mark.parametrize("price", ["{}€", "{} €", "€{}", "EUR {}", "{} kr", "R${}"])
@pytest.mark.parametrize("separator", ",\t")
def test_amounts_with_a_point_before_three_digits_are_asked_about(area, price, separator):
    cells = [["area", "price"], [area, price.format("212.500")], ["80", price.format("301.250")]]
    text = "\n".join(map(separator.join, cells))
    with pytest.raises(FitError, match=r"^line 2, column 'price': .* two ways; .* --decimal"):
        read(text)
    assert read(text, decimal=".").y.tolist() == [212.5, 301.25]
    assert read(text.replace("54.5", "54"), decimal=",").y.tolist() == [212500, 301250]


def test_measurements_with_three_decimals_are_no_amounts():
    assert read("x,y\n1,1.234 V\n2,2.470 V\n").y.tolist() == [1.234, 2.47]


@pytest.mark.parametrize(
    "days", ["01.02 15.02 01.03 15.03", "15.02 16.02 28.02 14.03", "1.2 15.2 1.3 15.3"]
)
@pytest.mark.parametrize("separator", ";\t")
def test_days_in_a_file_with_decimal_commas(days, separator):
    text = "\n".join(map(";".join, zip(["day", *days.split()], GERMAN.split())))
    with pytest.raises(FitError, match=r"^line 2, column 'day': .* --features"):
        read(text.replace(";", separator))
    assert rows(read(text, features=["x"])) == ROWS


@pytest.mark.parametrize("cells", ["5 7 9", "1,459 1,512 1,538"])
def test_days_in_a_file_that_shows_no_other_mark(cells):
    text = "day;y\n01.02;{}\n15.02;{}\n01.03;{}\n".format(*cells.split())
    with pytest.raises(FitError, match=r"^line 2, column 'day': '01.02' may be a date"):
        read(text)


@pytest.mark.parametrize("header", ["2020,2021", "2021,2020", "100,5000"])
@pytest.mark.parametrize("gap", ["\n", ",\n", "\n\n", "# costs\n"])
def test_a_second_table_with_numbers_as_names(header, gap):
    text = f"x,y\n1,12\n2,14\n4,18\n{gap}{header}\n5,20\n7,24\n8,26\n"
    with pytest.raises(FitError, match=f"^line {5 + gap.count(chr(10))} may be the header of a"):
        read(text)
    assert rows(read(text.replace(f"{header}\n", ""))) == SLOPE_2


@pytest.mark.parametrize("gap", ["\n", ""])
@pytest.mark.parametrize(("first", "separator"), [("x,y", ","), ("# x,y", "\t"), ("# x,y", " ")])
def test_a_second_table_with_its_names_in_a_comment(first, gap, separator):
    text = f"{first}\n1,12\n2,14\n4,18\n{gap}# a,b\n5,20\n7,24\n8,26\n"
    with pytest.raises(FitError, match=f"^line {5 + len(gap)} may be the header of a second"):
        read(text.replace(",", separator))
    for remark in "x,y", "after the lamp was changed":
        assert rows(read(text.replace("a,b", remark).replace(",", separator))) == SLOPE_2


@pytest.mark.parametrize("separator", ", ")
def test_a_remark_of_two_words_is_no_header(separator):
    text = "x,y\n1,12\n2,14\n4,18\n\n# lamp changed\n5,20\n7,24\n8,26\n"
    assert rows(read(text.replace(",", separator))) == SLOPE_2


def test_a_second_table_below_a_title_that_is_dropped():
    text = f"name,x,y\n{GROUPS[0]}\nCosts\nname,2020,2021\n{GROUPS[1]}"
    with pytest.raises(FitError, match=r"^line 7 may be the header of a second table"):
        read(text, drop_missing=True)


def test_a_column_named_with_a_number_sign():
    assert read("#,x,y,\n" + each_line(BODY, "{i},{}")).features == ["#", "x"]


def test_in_dollars_a_comma_groups_thousands():
    assert read('x,y\n1,"$1,200"\n2,"$2,500"\n3,$900\n').y.tolist() == [1200, 2500, 900]


GROUPS = ["a,1,12\nb,2,14\nc,4,18\n", "d,5,20\ne,7,24\nf,8,26\n"]
SLOPE_2 = [[1, 12], [2, 14], [4, 18], [5, 20], [7, 24], [8, 26]]


@pytest.mark.parametrize(
    "header",
    [
        "Country,2020,2019",
        "Country,1960,2020",
        ",2019,2020",
        "nm,450,600",
        "mg,100,15",
        "c,90.5,250",
        "Country,19,20",
        "Region,1,2",
    ],
)
@pytest.mark.parametrize("title", ["", "Output\n"])
def test_numbers_as_names_beside_a_column_of_text(header, title):
    text, line = f"{title}{header}\n" + "".join(GROUPS), 1 + bool(title)
    with pytest.raises(FitError, match=f"^line {line}: .* --header {line} for names"):
        read(text)
    assert rows(read(text, header=line)) == SLOPE_2


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("Land,2020,2019 a,1500,1600 b,2400,2300 c,1800,2050", 1),
        ("Land;2020;2019 a;1,5;12,5 b;2,5;14 c;4;18", 1),
        ("Land,2020,2019 a,1,12 b,2,14", 1),
        ("s,1,2 a,0.5,1.1 b,1.5,3.2 c,2.5,4.9 d,0.7,1.6 e,1.9,3.7", 1),
        ("Region,Sales,Costs ,2019,2020 a,1,12 b,2,14 c,4,18", 2),
    ],
)
def test_numbers_as_names_in_other_tables(text, line):
    with pytest.raises(FitError, match=f"^line {line}: .* --header {line} for names"):
        read(text.replace(" ", "\n"))


@pytest.mark.parametrize(
    "text",
    [
        "1000,2.1 100,0.19 10,0.02 1,0.003",
        "0,0 0.5,1.2 1.5,3.1 2.5,4.8 3.5,7.2 4.5,8.9",
        "1901,1975 1920,1988 1935,2011 1912,1999",
        "1,2 2,4 3,6 6,12 12,24",
        "1,3 2,5 4,9 8,17 16,33 32,65",
        "5,0.9 10,2.1 15,2.8 30,6.2 60,11.7 120,24.4",
        "1,5 2,7 3,8 1,4 2,6 3,9 1,5 2,8 3,9",
        "1,4 2,7 3,10 1,4 2,7 3,10 1,4 2,7 3,10 1,4 2,7 3,10",
        "1,9.8 2,19.6 3,29.4 4,39.3 5,49.1",
        "5.0,3.0 4.9,3.1 4.7,3.2 4.6,3.1 5.4,3.9",
        "20.6,10.9 6.7,66.2 27.4,30.2",
        "0,0 1,9.81 2,19.63 3,29.44 4,39.2",
        "10,98.12 20,196.31 30,294.43 40,392.5",
    ],
)
def test_ordinary_series_are_neither_names_nor_totals(text):
    lines = text.split()
    assert rows(read("\n".join(lines))) == [list(map(float, line.split(","))) for line in lines]


@pytest.mark.parametrize(
    ("template", "lines"),
    [
        ("{0}Total,7,44\n{1}Total,20,70\n", [5, 9]),
        ("{0}Pohjoinen,7,44\n{1}Etelä,20,70\n", [5, 9]),
        ("{0},7,44\n{1},20,70\nAll,27,114\n", [5, 9, 10]),
        ("North,7,44\n{0}South,20,70\n{1}", [2, 6]),
        ("World,27,114\nNorth,7,44\n{0}South,20,70\n{1}", [2, 3, 7]),
        ("World,27,114\n{0}North,7,44\n{1}South,20,70\n", [2, 6, 10]),
        ("{0}Ø,2.33,14.67\n{1}Ø,6.67,23.33\n", [5, 9]),
        ("{0}{1}合計,27,114\n平均,4.5,19\n", [8, 9]),
        ("{0}{1}Summa,27,19\n", [8]),
        ("{0}{1}Total,950,2400\n", [8]),
        ("{0}North total,9,1\n{1}South total,3,2\n", [5, 9]),
        ("{0}{1}Median,4.5,19\n", [8]),
        ("{0}Subtotal,7,44\n{1}", [5]),
    ],
)
def test_rows_that_summarise_others(template, lines):
    text = "name,x,y\n" + template.format(*GROUPS)
    with pytest.raises(FitError, match=f"^line {lines[0]} holds the totals.* --totals drop"):
        read(text)
    data = read(text, totals="drop")
    assert (rows(data), data.dropped_lines) == (SLOPE_2, lines)
    assert data.notes[-1].endswith(", ".join(map(str, lines)))
    assert len(read(text, totals="keep").y) == 6 + len(lines)


@pytest.mark.parametrize("seed", range(10))
def test_rounded_subtotals_of_uneven_groups(seed):
    rng = np.random.default_rng(seed)
    groups = [rng.lognormal(4, 1, (size, 3)) for size in rng.integers(1, 9, 12)]
    lines = [row for group in groups for row in [*group, group.sum(axis=0)]]
    text = "".join("p,{:.2f},{:.2f},{:.2f}\n".format(*row) for row in lines)
    assert np.allclose(rows(read(text, totals="drop")), np.vstack(groups), rtol=0, atol=0.005)


def test_a_mistyped_subtotal_does_not_cost_its_group():
    groups = [
        ["a,101,1203", "b,112,1307"],
        ["c,123,1409", "d,131,1511"],
        ["e,145,1613", "f,157,1717"],
    ]
    totals = ["N,213,2510", "S,245,2902", "W,302,3330"]
    text = "\n".join(line for group, total in zip(groups, totals) for line in [*group, total])
    assert read(text, totals="drop").dropped_lines == [3, 6, 9]


def test_labels_that_resemble_those_of_summaries():
    text = "grade,x,y\nAverage,1,12\nTotal,2,15\nGood,4,17\nAverage,5,21\n"
    assert len(read(text).y) == 4


@pytest.mark.parametrize(
    ("separator", "cells", "thousands"),
    [
        (";", "1,200 1,400 1,800 800", [1200, 1400, 1800, 800]),
        (";", "1,234 15,678 95", [1234, 15678, 95]),
        (";", "1,200 1,450 2,000", [1200, 1450, 2000]),
        (",", "1.200 1.400 1.800 800", [1200, 1400, 1800, 800]),
        (" ", "1.234 2.468 617", [1234, 2468, 617]),
    ],
)
def test_cells_that_look_like_thousands_are_asked_about(separator, cells, thousands):
    text = f"x{separator}y\n" + each_line(cells.replace(" ", "\n"), "{i}" + separator + "{}")
    with pytest.raises(FitError, match=r"^line 2, column 'y': .* two ways; .* --decimal"):
        read(text)
    assert read(text, decimal="." if "," in cells else ",").y.tolist() == thousands


def test_fractions_beside_whole_numbers_are_no_thousands():
    assert read("x,y\n1,1.125\n2,2.375\n3,3\n").y.tolist() == [1.125, 2.375, 3]


@pytest.mark.parametrize("gap", ["", " ", "NA", "?", "n/a", "NaN", "-", "..", "#DIV/0!"])
def test_rows_with_gaps_can_be_dropped(gap):
    text = f"x,unused,y\n{gap},1,5\n" + BODY.replace(",", f",{gap},") + f"6,1,{gap}\n"
    with pytest.raises(FitError, match=r"^line 2, column 'x': .* --drop-missing"):
        read(text, features=["x"])
    data = read(text, features=["x"], drop_missing=True)
    assert (rows(data), data.dropped_lines) == (ROWS, [2, 7])
    assert data.notes[-1] == "Left out 2 of 6 rows for gaps in 'x', 'y': lines 2, 7"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "5,1O0\n", "line 6, column 'y': '1O0'"),
        ("x,y\n1,1.2k\n2,900\n3,1.5k\n4,\n", "line 3, column 'y': '900'"),
        ("x;y\n1;1,200\n2;\n3;800\n", "line 2, .* two ways"),
        ("x,y\n1,\n2,3\n,4\n", "too few rows: 1, .* Left out 2 of 3"),
        ("x,y\n1,\n2,3\n3,0\n", "line 4, column 'y': '0' has no logarithm"),
    ],
)
def test_only_gaps_are_dropped(text, message):
    with pytest.raises(FitError, match=message):
        read(text, drop_missing=True, log_target=True)


def test_a_unit_in_a_column_that_is_mostly_gaps():
    assert read("x,y\n1,5 kg\n2,\n3,NA\n4,\n5,9 kg\n", drop_missing=True).y.tolist() == [5, 9]


def test_spaces_and_tabs_between_the_cells_of_one_row():
    text = '18.0  8  130.0\t"big car"\n25.0  4  ?\t"a small car"\n15.5  6  165.0\t"van"\n'
    data = read(text, features=["2"], target="1")
    assert rows(data) == [[8, 18], [4, 25], [6, 15.5]]


def test_an_index_beside_one_column_of_numbers():
    with pytest.raises(FitError, match=r"two columns.* row index"):
        read('"","group","y"\n"1","a",4.2\n"2","a",5.6\n"3","b",5.1\n', drop_missing=True)


@pytest.mark.parametrize(
    ("first", "step", "noted"), [(0, 1, 1), (501, 1, 1), (1, 2, 0), (1990, 1, 0)]
)
def test_a_feature_that_counts_the_rows(first, step, noted):
    text = "".join(f"{first + step * i},{line}\n" for i, line in enumerate(BODY.split()))
    data = read("id,x,y\n" + text)
    assert data.features == ["id", "x"]
    assert [note.split(";")[0] for note in data.notes] == [
        "Column 'id' merely counts the rows"
    ] * noted
