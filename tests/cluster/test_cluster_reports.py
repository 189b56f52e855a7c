"""What `explain --distribute` foresees is what the profile then measures."""

import json
import re

import pytest
from cluster_support import OPEN_MPI, build, esharp, run
from manual import table
from support import file_of, text_of

from esharp import EsharpError, Options, explain_as_html, explain_program, read_build_report
from esharp import read_profile as read
from esharp.cli import show
from esharp.cli.dropin.records import record
from esharp.residency.traffic.moves import Move

RANKS = 3
COLUMN, MATRIX = 8 * 400, 8 * 400 * 400  # bytes
VECTOR = 8 * 300000

# A comment gives where the site runs, and its moves. Each `call apart` keeps two sites from fusing.
SOURCE = """
program moving
  implicit none
  integer, parameter :: m = 400, n = 300000
  real(8), allocatable :: a(:, :), b(:, :), c(:, :), layers(:, :), x(:), y(:), z(:)
  real(8) :: old(m, m), fresh(m, m), total
  real(selected_real_kind(18)), allocatable :: wide(:)
  integer, allocatable :: at(:)
  integer :: rows(m), i, j, far
  far = n / 10 + command_argument_count()
  allocate (a(m, m), b(m, m), c(m, m), layers(n, 3), x(n), y(n), z(n), at(n), wide(n))
  forall (i = 1:m, j = 1:m) a(i, j) = i + 2 * j      ! all
  call apart
  b = 2 * a                                          ! all
  call apart
  b(:, 2:m - 1) = a(:, :m - 2) + a(:, 3:)            ! all halo:a
  call apart
  a = cshift(b, 1, 2)                                ! all halo:b
  call apart
  b(:, 1) = b(:, 2)                                  ! one
  call apart
  b(:, m) = a(:, 1)                                  ! one to-one-rank:a
  call apart
  do j = 1, m                                        ! all part:b
    c(:, j) = a(:, j) * b(:, 200)
  end do
  call apart
  a = transpose(c)                                   ! all reshuffle:c
  call apart
  c = matmul(a, b)                                   ! all whole:a
  call apart
  forall (i = 1:n) x(i) = i                          ! all
  call apart
  forall (i = 1:n) at(i) = n + 1 - i                 ! all
  call apart
  layers(:, 3) = x                                   ! all
  call apart
  y = x(n:1:-1)                                      ! all reshuffle:x
  call apart
  z = y(at)                                          ! all whole:y
  call apart
  x = cshift(z, far)                                 ! all shift:z
  call apart
  total = 0
  do i = 1, n                                        ! all in-turn:total
    total = total + sqrt(x(i)) / (1 + x(i))
  end do
  call apart
  old = a                                            ! all
  call apart
  forall (i = 1:m) rows(i) = m + 1 - i               ! all
  call apart
  do j = 1, m                                        ! all whole:rows false-bound:old
    a(:, j) = old(rows, j)
  end do
  call apart
  y(at) = sqrt(x)                ! zero to-rank-0:at,x,y from-rank-0:y
  call apart
  wide = z                                           ! zero to-rank-0:z
  call apart
  do i = 2, n                    ! zero to-rank-0:layers from-rank-0:layers
    layers(i, 3) = sin(layers(i - 1, 3)) + layers(i, 3)
  end do
  call random_number(b)          ! zero to-rank-0:b from-rank-0:b
  a(1, 1) = a(m, m)
  print *, total, a(1, 1), y(1), wide(n), layers(n, 3), c(m, m)
  call flat(fresh, m)
contains
  subroutine flat(v, k)
    integer :: k, i, j
    real(8) :: v(*)
    do j = 1, k                                      ! zero
      do i = 1, k
        v(i + (j - 1) * k) = sqrt(i + j + 0d0)
      end do
    end do
  end subroutine
  subroutine apart
    flush (6)
  end subroutine
end program
"""
CASES = {
    number: found[1].split()
    for number, line in enumerate(text_of(SOURCE).split("\n"), 1)
    if (found := re.search("! (.*)", line))
}
OPTIONS = Options(distribute=True, always_parallel=True)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return file_of(SOURCE, tmp_path_factory.mktemp("moving"))


@pytest.fixture(scope="module")
def sites(path):
    return explain_program([path], OPTIONS)


@pytest.fixture(scope="module")
def profiled(path):
    """The profile's file, and what `esharp profile` printed."""
    words = "--distribute", "--always-parallel", "--ranks", str(RANKS)
    settings = {**OPEN_MPI.settings, "ESHARP_NUM_THREADS": "1"}
    done = esharp("profile", *words, "-o", "times.json", path.name, cwd=path.parent, env=settings)
    assert done.returncode == 0, done.stderr
    return path.with_name("times.json"), done.stderr


def verdict(site):
    ranks = site.ranks
    where = "all" if ranks.spreads else "zero" if "on rank 0" in ranks.message else "one"
    return [where, *(f"{each.code}:{','.join(sorted(each.arrays))}" for each in ranks.moves)]


def test_each_site_has_its_verdict(sites):
    first = {site.line: site for site in reversed(sites) if "runs with" not in site.ranks.message}
    assert {line: verdict(site) for line, site in first.items()} == CASES


# The least and the most bytes that go between ranks. A cut falls on a vector or a block.
BYTES = {
    "": (0, 2 * COLUMN),
    "in-turn": (0, VECTOR // 50),
    "halo": (2 * COLUMN, 8 * COLUMN),
    "to-one-rank": (COLUMN, 2 * COLUMN),
    "part": (COLUMN, 4 * COLUMN),
    "shift": (VECTOR // 10, VECTOR // 3),
    "reshuffle": (MATRIX // 2, VECTOR),
    "whole": (MATRIX, RANKS * VECTOR),
    "false-bound": (MATRIX, RANKS * MATRIX),
}


def test_the_run_bears_them_out(profiled):
    measures = {each.line: each for each in reversed(read(str(profiled[0])).sites)}
    for line, (where, *moves) in CASES.items():
        if where == "zero":
            assert line not in measures or measures[line].places == 1, line
            continue
        measure = measures[line]
        assert measure.places == (RANKS if where == "all" else 1), line
        least, most = BYTES["".join(moves[-1:]).partition(":")[0]]
        assert least <= measure.bytes_between_places + measure.bytes_to_device, line
        assert measure.bytes_between_places <= most, line
    # Bytes that rank 0 fetches are counted at the site that stored them.
    lines = text_of(SOURCE).split("\n")
    for start, size in (
        ("layers(:, 3) =", VECTOR),
        ("z = y", VECTOR),
        ("c = matmul", 0),
        ("old =", 0),
    ):
        (line,) = (n for n, text in enumerate(lines, 1) if text.strip().startswith(start))
        assert measures[line].bytes_to_host == pytest.approx(size * 0.6, rel=0.2, abs=COLUMN)


def test_the_profile_shows_bytes_and_waits(profiled, path):
    file, shown = profiled
    profile = read(str(file))
    assert sum(each.seconds for each in profile.rows) == pytest.approx(profile.seconds, rel=1e-3)
    assert [each.what for each in profile.rows if each.kind == "mpi"] == ["starting and ending MPI"]
    assert not [each for each in profile.rows if re.search("MPI_|libmpi|opal|mca_", each.what)]
    assert re.search(r"simd on 3 ranks, 1 call; bytes: \d+ between ranks, .*; waited ", shown)
    assert len(profile.ranks) == RANKS
    for rank, each in enumerate(profile.ranks):
        figures = f"{each.messages_sent} +{each.bytes_sent} +{each.bytes_received}"
        assert re.search(rf"(?m)^ +{rank} +{each.seconds_waiting:.3f} +{figures}", shown)
    page = explain_as_html([path], OPTIONS, file)
    for text in "What moves between ranks", "each rank needs all of y", "To rank 0", "Peak memory":
        assert text in page


def test_the_programs_own_table_has_the_ranks(tmp_path):
    source = "real :: a(90000); a = 1; a(2:) = a(2:) + a(:89999); print *, sum(a); end"
    executable = build(source, OPEN_MPI, "--always-parallel", folder=tmp_path)
    shown = run(executable, OPEN_MPI, 2, env={"ESHARP_PROFILE": "1"}).stderr
    assert shown.count("esharp profile") == 1 and "simd on 2 ranks" in shown
    assert re.search(r"peak memory\n +0( +[\d.]+){5}\n +1( +[\d.]+){5}\n$", shown)


def test_a_profile_with_bad_ranks_is_refused(tmp_path):
    file = tmp_path / "times.json"
    file.write_text('{"seconds": 1, "sites": [], "lines": [], "ranks": [{"bytes_sent": 1}]}')
    with pytest.raises(EsharpError, match='has no valid "seconds_waiting"'):
        read(str(file))


def test_text_json_and_records_agree(sites, tmp_path, monkeypatch, capsys):
    show.sites(sites)
    text = " ".join(capsys.readouterr().out.split())
    assert "ranks: spreads halo: neighbouring ranks exchange the edges of a" in text
    assert re.search(
        r"random_number\(b\).{0,120} ranks: runs on rank 0 to-rank-0: rank 0 fetches b", text
    )
    show.sites_as_json(sites)
    monkeypatch.setenv("ESHARP_REPORT", str(records := tmp_path / "sites.jsonl"))
    record("moving.f90", sites)
    assert json.loads(capsys.readouterr().out)["sites"] == json.loads(records.read_text())["sites"]
    assert read_build_report(records).sites == sites


def test_nothing_is_said_without_the_option(path, capsys):
    plain = explain_program([path], Options())
    show.sites(plain)
    show.sites_as_json(plain)
    assert not re.search("ranks|spread", capsys.readouterr().out.replace(str(path), ""))


OBSTACLES = """
module obstacles
  implicit none
  real, allocatable :: field(:)
contains
  subroutine thin(a, b, c)
    real :: a(:, :), b(size(a, 2), 2), c(size(a, 1), 2)
    c = matmul(a, b)
  end
  subroutine unbounded(x, v, at)
    real :: x(:), v(*)
    integer :: at(:)
    x = v(at)
  end
  subroutine hidden(x, n)
    integer :: n
    real :: x(n, 1)
    x(:, 1) = sqrt(x(:, 1))
  end
  subroutine light(x)
    real :: x(300)
    x = exp(x)
  end
  subroutine step
    field = field + 1
    call unseen
    read *, field(1)
    read *, field(2:)
  end
end
"""


@pytest.mark.parametrize(
    ("statement", "told"),
    [
        ("c = matmul(a, b)", "runs on rank 0, since the product has too few rows or columns"),
        ("x = v(at)", "runs on rank 0, since its data cannot be sent"),
        ("x(:, 1) = sqrt(x(:, 1))", "x cannot stay on the ranks"),
        ("x = exp(x)", "runs on rank 0"),
        ("call unseen", "rank 0 fetches field"),
        ("read *, field(2:)", "rank 0 fetches field"),
        ("read *, field(1)", None),
    ],
)
def test_what_keeps_data_on_rank_0(obstacles, statement, told):
    ranks = obstacles.get(statement)
    assert told in str(ranks) if told else ranks is None


@pytest.fixture(scope="module")
def obstacles(tmp_path_factory):
    file = file_of(OBSTACLES, tmp_path_factory.mktemp("obstacles"))
    lines = file.read_text().split("\n")
    found = explain_program([file], Options(distribute=True))
    return {lines[each.line - 1].strip(): each.ranks for each in found}


def test_the_manual_lists_each_move():
    assert [row[0].strip("`") for row in table("commands.md", "Move")] == [x.value for x in Move]
