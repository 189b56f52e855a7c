"""What a loaded procedure takes, gives back and refuses."""

import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import gfortran_output

import esharp

LIBRARY = Path(__file__).with_name("library.f90")
F4, I4 = np.float32, np.int32


def test_tiers(shapes):
    tiers = {n: shapes[n].tier for n in dir(shapes) if hasattr(shapes[n], "tier")}
    slower = {name: tier for name, tier in tiers.items() if tier != "simd"}
    on_threads = dict.fromkeys(["width", "label", "shout", "big_frame"], "threads")
    assert slower == on_threads | {"ticket": "serial"}
    assert [note.code for note in shapes.ticket.reasons] == ["impure"]
    assert {each.tier for each in shapes.twice.specifics} == {"simd"}


def test_the_bits_and_the_layout_are_gfortrans(shapes):
    modules = LIBRARY.read_text().partition("program unused")[0]
    main = """program p
      use shapes
      real(dp) :: x(999), r(999), a(999)
      type(particle) :: q
      x = [(i / 7.0_dp, i = 1, 999)]
      call polar(x, 3.0_dp, r, a)
      q = moved(probe, 0.1)
      print *, transfer([length(x), r, a, energy(q)], [1_8]), storage_size(q) / 8
    end program
    """
    *bits, size = map(int, gfortran_output(modules + main).split())
    x = np.arange(1, 1000) / 7
    ours = [shapes.length(x), *shapes.polar(x, 3), [shapes.energy(shapes.moved(shapes.probe, 0.1))]]
    assert np.concatenate(ours).view(np.int64).tolist() == bits
    assert shapes.particle.itemsize == size


def any_view(random, shape, *, may_broadcast):
    """Of that shape: permuted, strided, reversed, a field of a record, or not aligned."""
    if may_broadcast:
        shape = [n if random.random() < 0.8 else 1 for n in shape[random.integers(2) :]]
    order, steps = random.permutation(len(shape)), random.choice([1, 1, 1, 2, -1, -3], len(shape))
    whole = [shape[axis] * abs(steps[axis]) + random.integers(2) for axis in order]
    records = [[("x", F4)], [("x", F4)], [("gap", "u1"), ("x", F4)], [("x", F4), ("gap", F4)]]
    base = np.zeros(whole, records[random.integers(4)])["x"].transpose(np.argsort(order))
    base[...] = random.random(base.shape)
    return base[(*(slice(None, None, k) for k in steps), ...)][(*map(slice, shape), ...)]


def test_any_ranks_strides_and_broadcasts(shapes):
    random = np.random.default_rng(1)
    for _ in range(400):
        rank = random.integers(5)
        shape = random.integers(1, [2, 9000, 150, 25, 9][rank], rank).tolist()
        a, x, y = (any_view(random, shape, may_broadcast=True) for _ in range(3))
        assert_array_equal(shapes.axpy(a, x, y), a * x + y, strict=True)
        out = any_view(random, shape, may_broadcast=False)
        assert shapes.axpy(a, x, y, out=out) is out
        assert_array_equal(out, np.broadcast_to(a * x + y, shape))


def test_an_output_that_overlaps_an_input_gets_numpys_answer(shapes):
    start = np.arange(90000, dtype=F4)
    square = (300, 300)
    for source, target in [
        (lambda a: a, lambda a: a),
        (lambda a: a[:-1], lambda a: a[1:]),
        (lambda a: a[1:], lambda a: a[:-1]),
        (lambda a: a[::-1], lambda a: a),
        (lambda a: a[:45000], lambda a: a[::2]),
        (lambda a: a[7:8], lambda a: a),
        (lambda a: a.reshape(square).T, lambda a: a.reshape(square)),
    ]:
        ours, numpys = start.copy(), start.copy()
        shapes.axpy(1, source(ours), target(ours), out=target(ours))
        np.add(source(numpys), target(numpys), out=target(numpys))
        assert_array_equal(ours, numpys)
    counts = np.arange(5000, dtype=I4)
    assert_array_equal(shapes.bump(counts, counts), 3 * np.arange(5000))


def test_no_array_is_copied(shapes):
    x, out = np.ones((600, 1000), F4), np.empty((300, 1000), F4).T
    tracemalloc.start()
    shapes.axpy(2, x[::2].T, x[0, :300], out=out)
    shapes.axpy(2, x, x, out=x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100_000 and (out == 3).all() and (x == 3).all()


def test_scalars_lists_and_empty_arrays(shapes):
    assert type(shapes.axpy(2, np.float64(3), np.array(1))) is F4
    assert shapes.axpy(Y=1, x=[[1, 2]], a=2).tolist() == [[3, 5]]
    assert shapes.axpy(1, np.ones((0, 3), F4), [1, 2, 3]).shape == (0, 3)
    assert shapes.axpy(1, np.ones((4, 3), F4, order="F"), 1).flags.f_contiguous
    assert shapes.turn([1 + 2j]).tolist() == [-2 + 1j]
    assert shapes.outside(3) == 2 and shapes.is_odd([]).shape == (0,)


def test_subroutines_return_what_they_change(shapes):
    radius, angle = np.zeros(2), np.zeros(4)[::2]
    assert shapes.polar(3, 4)[0] == 5
    given = shapes.polar([3, 0], [4, 2], out=(radius, angle))
    assert given[0] is radius and given[1] is angle and angle[1] == np.pi / 2
    assert shapes.polar(6, 8, radius)[1].shape == (2,) and radius.tolist() == [10, 10]
    total, before = np.array([1, 2], I4), np.zeros(2, I4)
    assert shapes.bump(total, 1) is total
    shapes.bump(total, 10, before=before)
    assert (total.tolist(), before.tolist()) == ([23, 24], [3, 4])


def test_optional_arguments(shapes):
    x = np.arange(100, dtype=F4)
    assert_array_equal(shapes.blend(x), x)
    assert_array_equal(shapes.blend(x, plus=x), x + x)
    assert_array_equal(shapes.blend(x, 3, None), 3 * x)
    assert_array_equal(shapes.blend(x, 3, 1), 3 * x + 1)
    for choice in range(16):
        given = {name: [1, 2] for n, name in enumerate("abcd") if choice >> n & 1}
        assert shapes.many([0, 0], **given).tolist() == [k * int(f"{choice:b}") for k in (1, 2)]


def test_generic_names_and_operators(shapes):
    for dtype in (F4, np.float64, I4):
        assert_array_equal(shapes.twice(np.ones(3, dtype)), np.full(3, 2, dtype), strict=True)
    assert (type(shapes.twice(1.5)), type(shapes.twice(1))) == (np.float64, I4)
    assert shapes["operator(.near.)"]([1, 5], 1.5).tolist() == [True, False]
    with pytest.raises(TypeError, match=r"(?s)no procedure of twice fits.*float32, not int64"):
        shapes.twice(np.ones(3, np.int64))


def test_logicals_are_bools(shapes):
    numbers = np.arange(9000)
    odd = shapes.is_odd(numbers.astype(np.int16))
    assert_array_equal(odd, numbers % 2 == 1, strict=True)
    assert_array_equal(shapes.choose(odd[::-1], numbers), np.where(odd[::-1], -numbers, numbers))
    loose = np.array([0, 2], np.uint8).view(bool)
    assert shapes.choose(loose, out=5, out_=numbers[:2]).tolist() == [5, -5]


def test_derived_types_are_structured_dtypes(shapes):
    particles = np.zeros(3000, shapes.particle)
    particles["mass"], particles["speed"] = np.arange(3000), [1, 2, 3]
    assert_array_equal(shapes.energy(particles[::-2]), 14.0 * np.arange(3000)[::-2])
    shapes.moved(particles, particles["speed"][:, 0], out=particles)
    assert (particles["speed"] == [4, 3, 2]).all() and particles["mass"][-1] == 2999
    assert shapes.energy((1, 2.0, [1, 1, 1])) == 7


def test_strings_are_bytes(shapes):
    assert shapes.width(np.array([b"a", b"", b"a b"] * 999)).tolist() == [1, 0, 3] * 999
    assert shapes.label([[1], [-222]]).tolist() == [[b"1"], [b"-222"]]
    assert shapes.shout("!", np.array([b"ho", b"hey"], "S5")).tolist() == [b"ho!", b"hey!"]
    assert shapes.width("") == 0


def test_large_locals_are_not_shared(shapes):
    expected = [sum((2 * n + k) % 7 for k in range(3)) for n in range(1, 9)]
    assert shapes.big_frame(np.arange(1, 9, dtype=I4)).tolist() == expected


ONES, DOUBLES, COUNTS = np.ones(4, F4), np.ones(4), np.ones(4, I4)
FROZEN = np.broadcast_to(ONES, 4)
REPEATED = np.lib.stride_tricks.as_strided(ONES, (4,), (0,))
PACKED = np.zeros(2, [("tag", "i1"), ("mass", "f8"), ("speed", "f4", 3)])


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda m: m.axpy(1, DOUBLES, 1), TypeError, "x must have dtype float32, not float64"),
        (lambda m: m.axpy(1, ONES.astype(">f4"), 1), TypeError, "float32, not >f4"),
        (lambda m: m.axpy(1, np.ma.array(ONES), 1), TypeError, "mask would be lost"),
        (lambda m: m.axpy(1, "2", 1), TypeError, "x must have dtype float32"),
        (lambda m: m.axpy(1, object(), 1), TypeError, "not object"),
        (lambda m: m.axpy(1, ONES, ONES[:3]), ValueError, r"x has \(4,\), y has \(3,\)"),
        (lambda m: m.axpy(1, ONES, 1, out=ONES[:1].copy()), ValueError, r"out has \(1,\)"),
        (lambda m: m.axpy(1, 1, 1, out=DOUBLES), TypeError, "out must have dtype float32"),
        (lambda m: m.axpy(1, 1, 1, out=[0.0]), TypeError, "must be an array, not a list"),
        (lambda m: m.axpy(1, 1, 1, out=FROZEN), ValueError, "read-only"),
        (lambda m: m.axpy(1, 1, 1, out=REPEATED), ValueError, "elements must not overlap"),
        (lambda m: m.axpy(1, 1), TypeError, "needs the argument y"),
        (lambda m: m.axpy(1, 1, 1, 1), TypeError, "takes 3 arguments"),
        (lambda m: m.axpy(1, 1, 1, z=1), TypeError, "has no z"),
        (lambda m: m.is_odd(1.5), TypeError, "n must have dtype int16"),
        (lambda m: m.is_odd(70000), ValueError, "out of the range of int16"),
        (lambda m: m.bump(1, 1), TypeError, "total is changed"),
        (lambda m: m.bump(COUNTS[:1], COUNTS), ValueError, r"total has \(1,\)"),
        (lambda m: m.polar(1, 1, DOUBLES, DOUBLES[::-1]), ValueError, "they must not overlap"),
        (lambda m: m.polar(1, 1, out=DOUBLES), TypeError, "has 2 outputs, not 1"),
        (lambda m: m.energy(PACKED), TypeError, "p must have dtype"),
        (lambda m: m.width(np.array(["a"])), TypeError, r"dtype S \(bytes\), not <U1"),
        (lambda m: m.shout("!!!", np.array([b"a"])), TypeError, "mark has length 2"),
        (lambda m: m.label(1, out=np.zeros(1, "S2")), TypeError, "must have dtype S5"),
        (lambda m: m.offset, AttributeError, "no public name offset"),
        (lambda m: m.count_up, AttributeError, "not elemental"),
        (lambda m: m.first_of, AttributeError, "values refers to other storage"),
        (lambda m: m.padded, AttributeError, "OPTIONAL argument that has VALUE"),
        (lambda m: m.same, AttributeError, r"\['shapes.same'\] or \['others.same'\]"),
        (lambda m: setattr(m, "weights", 1), AttributeError, "it is a constant"),
        (lambda m: setattr(m, "tickets", 1), AttributeError, "PROTECTED"),
        (lambda m: setattr(m, "axpy", 1), AttributeError, "not a variable"),
        (lambda m: setattr(m, "grid", [1, 2]), ValueError, r"must have shape \(2, 3\)"),
        (lambda m: setattr(m, "gain", None), TypeError, "gain must have dtype float32"),
        (lambda m: m.grid.fill(0), ValueError, "read-only"),
    ],
)
def test_bad_input_raises(shapes, call, error, cause):
    with pytest.raises(error, match=cause):
        call(shapes)


def test_each_load_has_variables_of_its_own(shapes):
    own = esharp.load([LIBRARY], esharp.Options(fp="strict"))
    assert (own.gain, own.unit_name, own.title, own.table) == (2.5, b"m", b"shapes", None)
    assert own.grid.tolist() == [[1, 3, 5], [2, 4, 6]] and own.weights[1] == 0.5
    own.gain, own["shapes.unit_name"], own.grid = 4, "km", [[1, 2, 3], [4, 5, 6]]
    assert (own.scaled(2), shapes.scaled(2)) == (9, 6)
    assert own.unit_name == b"km" and own.grid[1, 0] == 4
    own.is_on, own.probe = False, (7, 1.0, [0, 0, 0])
    assert own.scaled(2) == 0 and own.energy(own.probe) == 7
    for table in ([5, 6], [7, 8, 9]):
        own.table = table
        assert own.table.tolist() == table and own.looked_up([2, 1]).tolist() == table[1::-1]
    own.table = None
    assert own.table is None
    steps = np.arange(6000, dtype=I4).reshape(60, 100)[::-1].T
    assert_array_equal(own.ticket(steps).ravel(), np.cumsum(steps))
    assert (own.tickets, shapes.tickets) == (steps.sum(), 0)
    assert (own["shapes.same"](1), own["others.same"](1)) == (1, -1)
