"""Events as columns of numbers, in text and in NumPy's files."""

from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat

from scm.data import EventLayout, read_events, read_recording

SOME = [(3, 1, 1001, 1), (120, 99, 70_000, 0), (0, 7, 170_001, 1)]
EVENTS = st.lists(st.tuples(st.integers(0, 1279), st.integers(0, 719), st.integers(0, 2**40), st.integers(0, 1)))


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("text") / "relevé 1.csv"

    def run(text, **layout):
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return read_recording(path, EventLayout(**layout))

    return run


@given(EVENTS, st.permutations("xytp"), st.sampled_from(",;\t "), st.sampled_from([0, -1]), st.booleans())
def test_any_column_order_delimiter_and_polarity_gives_the_events(read, events, order, delimiter, off, named):
    rows = [{"x": x, "y": y, "t": t, "p": p or off} for x, y, t, p in events]
    lines = [order] * named + [[str(row[name]) for name in order] for row in rows]
    text = "".join(delimiter.join(line) + "\n" for line in lines)
    recording = read(text, columns=None if named else "".join(order), time_unit="us")
    assert recording.events.tolist() == sorted(events, key=lambda event: event[2])


@given(st.text('0123456789txyp.,;-e "#\t\n', max_size=60), st.sampled_from(["", "t,x,y,p\n", "1 2 3 1\n"]))
def test_any_text_raises_nothing_but_a_value_error(read, text, start):
    assert read(start + "20000,2,3,1\n".replace(",", "," if "," in start else " "), columns="txyp").events["x"][-1] == 2
    with suppress(ValueError):
        assert set(read(start + text).events["p"]) <= {0, 1}


@pytest.mark.parametrize(
    "text",
    [
        "1001 3 1 1\n70000 120 99 0\n170001 0 7 1",
        "3,1,1,1001\n120,99,-1,70000\n0,7,1,170001\n",
        "170001,0,7,1\n1001,3,1,1\n70000,120,99,0\n",
        "0.001001000 3 1 1\n0.070000001 120 99 0\n0.170001000 0 7 1\n",
        "\ufeffRun 3, 2 May\r\n\r\nY;X;Polarity;Time (ms)\r\n1;3;1;1,001\r\n;;;\r\n99;120;0;70\r\n7;0;1;170,0010\r\n",
        ',timestamp_ns,x,y,on,note\n0,1001000,3,1,True,"a, b"\n1,70000000,120,99,False,\n2,170001000,0,7,True,c\n',
        "# made by v2e\n# t [s] x y p\n0.001001 3 1 1\n# half way\n0.07 120 99 0\n0.170001 0 7 1\n",
        "#!events.txt\n# Format is time (float s), x, y, polarity (0=off, 1=on) as specified at http://rpg.ifi.uzh.ch\n"
        "# Creation time: System.currentTimeMillis() 1600000000000\n0.001001 3 1 1\n0.07 120 99 0\n0.170001 0 7 1\n",
        "# Format is time (float s), x, y, polarity (0=off, 1=on), signal/noise (1/0)\n"
        "0.001001 3 1 1 1\n0.07 120 99 0 0\n0.170001 0 7 1 1\n",
        "Each line has the time in ms, y, x and polarity\n1.001,1,3,1\n70,99,120,0\n170.001,7,0,1\n",
        "# Here x and y count pixels, p is 1 for ON, and t starts anywhere\n1001 3 1 1\n70000 120 99 0\n170001 0 7 1",
        "# exposure time (ms): 5\n# timestamps are in ns\n1001000 3 1 1\n70000000 120 99 0\n170001000 0 7 1",
        "# columns: y x t p\n1 3 1001 1\n99 120 70000 0\n7 0 170001 1\n",
        "t (µs),x,y,p\n1001,3,1,1\nt (µs),x,y,p\n70000,120,99,0\n170001,0,7,1\n",
        "t,x,y,p\nms,px,px,\n1.001,3,1,1\n70,120,99,0\n170.001,0,7,1\n",
        "y,x,when,p\n1,3,1001,1\n99,120,70000,0\n7,0,170001,1\n",
        "1.001e+03 3.0e+00 1.0e+00 1.0e+00\n7.0e+04 1.2e+02 9.9e+01 0.0e+00\n1.70001e+05 0.0e+00 7.0e+00 1.0e+00\n",
    ],
)
def test_files_as_people_save_them_give_the_clean_events(read, text):
    assert read(text).events.tolist() == SOME


@pytest.mark.parametrize("head", ["346 260\n", "%geometry:346,260\n", "t,x@346,y@260,on\n"])
def test_a_stated_sensor_is_used(read, head):
    recording = read(head + "10001,3,2,1\n")
    assert (recording.events.tolist(), recording.width, recording.height) == ([(3, 2, 10001, 1)], 346, 260)


@pytest.mark.parametrize("scale", [1e-6, 1, 1000])
def test_dates_show_their_unit(read, scale):
    text = "".join(f"{(1_605_507_430_000_000 + t) * scale},{x},{y},{p}\n" for x, y, t, p in SOME)
    assert read(text).duration_us == 169_000


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        ({"time_unit": "us"}, "in s, but `EventLayout.time_unit` says us"),
        ({"columns": "tyxp"}, "`EventLayout.columns` says"),
    ],
)
def test_an_option_that_contradicts_the_header_is_refused(read, layout, message):
    assert read("time_s,x,y,p\n2,3,1,1\n", time_unit="s", columns="txyp").events.tolist() == [(3, 1, 2_000_000, 1)]
    with pytest.raises(ValueError, match=message):
        read("time_s,x,y,p\n2,3,1,1\n", **layout)


def test_an_ambiguous_file_names_the_option_that_settles_it(read):
    with pytest.raises(ValueError, match=r"pass `EventLayout.columns` as txyp or xytp"):
        read("5 6 7 1\n")
    assert read("5 6 7 1\n", columns="xytp").events.tolist() == [(5, 6, 7, 1)]
    assert read("9 5 6 7 1\n", columns="_,t,x,y,p").events.tolist() == [(6, 7, 5, 1)]
    with pytest.raises(ValueError, match=r"pass `EventLayout.time_unit`"):
        read("t,x,y,p\n0.5,1,1,1\n2.125,1,1,0\n")
    assert read("t,x,y,p\n0.5,1,1,1\n2.125,1,1,0\n", time_unit="ms").duration_us == 1625
    for tick in (0.05, 100_000):  # whole milliseconds, and nanoseconds
        with pytest.raises(ValueError, match=r"pass `EventLayout.time_unit`"):
            read("t,x,y,p\n" + "".join(f"{int(n * tick)},1,1,1\n" for n in range(2000)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("t,x,y,p\n1,2,3,1\n\n2,2", "line 4 has 2 values"),
        ("t,x,y,p\n1,2,3,1\n2,nan,3,1\n", "line 3, column 2"),
        ("t,x,y,p\n#DIV/0!,2,3,1\n1,2,3,1\n", "line 2, column 1: '#DIV/0!' is not a number"),
        ("t,x,y,p\nnan,2,3,1\n", "line 2, column 1"),
        ("10000,two,3,1\n20000,2,3,1\n", "line 1, column 2: 'two' is not a number"),
        ("t,x,y,p\n1,2.5,3,1\n", "line 2, column 2: 2.5 is not a whole x"),
        ("t,x,y,p\n1,2,99999,1\n", "line 2, column 3.*0 to 8191"),
        ("t,x,y,p\n1,2,3,1\n2,2,3,0\n3,2,3,-1\n", "line 4, column 4.*polarity"),
        ("t;x;y;p\n1.001;2;3;1\n", "may be 1.001 or 1001"),
        ("t,x,y,p\n" + "1.60551E+15,1,1,1\n" * 3, "spreadsheet has rounded"),
        ("x,y,p,t\n" + "".join(f"1,1,1,{1000 + n}\n" for n in range(30))[:-2], "cut short"),
        ("1,2,3,1,5\n", "5 columns.*`EventLayout.columns`"),
        ("Dear diary\n", "no line of t, x, y and p"),
        ("t,x,y,p\n".encode("utf-16"), "UTF-8"),
    ],
    ids=lambda value: value[:20],
)
def test_a_fault_is_named_with_its_place(read, text, message):
    with pytest.raises(ValueError, match=f"relevé 1.csv.*{message}"):
        read(text)


def test_arrays_are_read_in_their_usual_shapes(tmp_path):
    x, y, t, p = np.array(SOME).T
    fields = [("timestamp", ">u8"), ("x", "u2"), ("y", "u1"), ("polarity", "?")]
    np.save(tmp_path / "rows.npy", np.column_stack([t / 1e6, x, y, 2 * p - 1]))
    np.save(tmp_path / "columns.npy", np.array([x, y, p, t], np.uint32))
    np.save(tmp_path / "fields.npy", np.rec.fromarrays([t, x, y, p], fields))
    np.savez(tmp_path / "fields.npz", t=t, x=x, y=y, p=p, label=3, height=100, width=200)
    np.savez(tmp_path / "table.npz", np.column_stack([x, y, t, p]))
    savemat(tmp_path / "struct.mat", {"TD": {"x": x, "y": y, "ts": t, "p": p}})
    for path in tmp_path.iterdir():
        assert read_events(path).tolist() == SOME, path
    assert read_recording(tmp_path / "fields.npz").width == 200


@pytest.mark.parametrize(
    ("array", "message"),
    [(np.array([{}]), "plain numbers"), (np.ones((9, 2, 4, 4)), "shape"), (np.array([list("txyp")]), "numbers")],
)
def test_an_array_of_something_else_is_refused(tmp_path, array, message):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(ValueError, match=f"a.npy.*{message}"):
        read_events(tmp_path / "a.npy")
