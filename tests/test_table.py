"""Tables as people save them give the numbers of a clean one, or a message that says where."""

import csv
import io
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from minigrad.cli import table
from minigrad.cli.cells import parse
from minigrad.cli.dataset import select
from minigrad.cli.errors import FitError

ROWS = [[1.5, 1200.25], [-2.0, 3400.0], [3.25, 2100.5], [4.0, 15000.0]]
BODY = "1.5,1200.25\n-2,3400\n3.25,2100.5\n4,15000\n"
CLEAN = "x,y\n" + BODY
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def each_line(text, template):
    return "".join(template.format(line, i=i) + "\n" for i, line in enumerate(text.splitlines()))


NAMED = "name,x,y\n" + each_line(BODY, "P{i},{}")


def read(text, header=None, target=None, features=(), log_target=False, decimal=None):
    return select(table.read_table(text.encode(), header), target, features, log_target, decimal)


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
    "pandas index": ",x,y\n" + each_line(BODY, "{i},{}"),
    "pandas index read back": "Unnamed: 0,x,y\n" + each_line(BODY, "{i},{}"),
    "names": NAMED,
    "dates": "day,x,y\n" + each_line(BODY, "1{i} Jan 2024 12:00,{}"),
    "ordinals": "rank,x,y\n" + each_line(BODY, "1{i}th,{}"),
    "codes": "code,x,y\n" + each_line(BODY, "2024_0{i},{}"),
    "lists": "tags,x,y\n" + each_line(BODY, '"1;2;3;{i}",{}'),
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
    ],
)
@pytest.mark.parametrize("repeats", [1, 300])
def test_encodings(tmp_path, encoding, names, repeats):
    path = tmp_path / "data.csv"
    path.write_bytes('"{}",{}\n{}'.format(*names, BODY * repeats).encode(encoding))
    data = read(table.read_file(path).decode())
    assert ([*data.features, data.target], rows(data)) == (names, ROWS * repeats)


def test_a_tiny_table_is_not_taken_for_utf_16(tmp_path):
    (path := tmp_path / "data.tsv").write_bytes(b"5.0\t4.6\n5.1\t4.8\n4.3\t4.9\n")
    assert table.read_file(path) == path.read_bytes()


def test_notes_name_all_that_is_left_out():
    text = "Staff\n,name,x,y,\n" + each_line(BODY, "{i},P{i},{}%,")
    assert read(text).notes == [
        "Skipped line 1 above the table: 'Staff'",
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
    (NAMED + "Total,,21700.75\n", "line 6, .* summary row"),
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
    ("a,b,y\n" + BODY, "line 1 has more column names"),
    (CLEAN + "Total,21700.75\n", "line 6, column 'x': 'Total'"),
    (NAMED + "Grand total,1.69,21700.75\n", "line 6, .* summary row"),
    (NAMED + "Mean,1.69,5425\n", "line 6, .* summary row"),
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
    with pytest.raises(FitError, match="limit of 1,000 columns"):
        read("1," * 1500 + "2\n")
    with pytest.raises(FitError, match="30,000,000 cells"):
        read(("1," * 999 + "2\n") * 3 + "\n" * 30_000)
    (tmp_path / "big.csv").write_text(CLEAN)
    monkeypatch.setattr(table, "MAX_BYTES", len(CLEAN) - 1)
    with pytest.raises(FitError, match="over the limit"):
        table.read_file(tmp_path / "big.csv")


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
        ("−1e-3", -0.001),
    ],
)
def test_numbers(cell, value):
    assert parse(cell, ".") == value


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
    assert rows(read(file.getvalue())) == [list(row) for row in numbers]


def test_an_unnamed_first_column_of_fractions_is_no_index():
    assert read(",z,y\n1.5,1,2\n2.7,5,3\n4.1,2,9\n").features == ["column 1", "z"]


def test_a_header_as_numpy_saves_it():
    data = read("# x y\n1 3.1\n2 4.9\n3 7.2\n")
    assert (data.features, data.target) == (["x"], "y")


def test_in_dollars_a_comma_groups_thousands():
    assert read('x,y\n1,"$1,200"\n2,"$2,500"\n3,$900\n').y.tolist() == [1200, 2500, 900]
