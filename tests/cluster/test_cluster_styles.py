"""Ordinary ways to write a stencil keep their data on the ranks, with default options."""

import json

from cluster_support import OPEN_MPI, build, run
from dropin_support import Builder
from support import gfortran_output

RANKS = 3
COLUMN = 8 * 1000  # bytes


def profiled(source, folder):
    """Its sites, by their lines' comments, and its ranks. The output must be gfortran's."""
    executable = build(source, OPEN_MPI, folder=folder)
    expected = gfortran_output(source)
    # Poison takes memory, so the profile is of another run.
    for settings in ({"ESHARP_POISON": "1"}, {"ESHARP_PROFILE": "profile.json"}):
        assert run(executable, OPEN_MPI, RANKS, env=settings).stdout == expected
    profile = json.loads((executable.parent / "profile.json").read_text())
    lines = next(executable.parent.glob("*.f90")).read_text().splitlines()
    sites = {lines[x["line"] - 1].partition("! ")[2] or x["line"]: x for x in profile["sites"]}
    return sites, profile["ranks"]


def through_rank_0(sites):
    return sum(each["bytes_to_device"] + each["bytes_to_host"] for each in sites.values())


def test_a_vast_array_is_zeroed_where_it_will_lie(tmp_path):
    source = """
    program zeroed
      real(8), allocatable :: p(:, :)
      allocate (p(2100, 2100))
      p = 0                      ! zeroing
      p(5, 2000) = 1
      print *, count(p > 0)
    end
    """
    sites, _ = profiled(source, tmp_path)
    assert sites["zeroing"]["places"] == RANKS and through_rank_0(sites) < COLUMN


def test_a_search_leaves_the_array_on_the_ranks(tmp_path):
    source = """
    program searching
      real(8) :: u(1000, 1000)
      forall (i = 1:1000, j = 1:1000) u(i, j) = -abs(i - 30) - abs(j - 900)  ! filling
      print *, maxloc(u)
      if (any(u > -1)) print *, 'found'
    end
    """
    sites, _ = profiled(source, tmp_path)
    assert sites["filling"]["places"] == RANKS and through_rank_0(sites) < 20 * COLUMN


def test_remainders_and_constant_tables_in_subscripts_need_only_halos(tmp_path):
    source = """
    program colours
      integer, parameter :: n = 1000, cx(3) = [0, 1, -1], cy(3) = [2, -1, 0]
      real(8) :: u(n, n), f(n, n, 3), g(n, n, 3)
      forall (i = 1:n, j = 1:n) u(i, j) = mod(i * j, 7)
      forall (i = 1:n, j = 1:n, k = 1:3) g(i, j, k) = mod(i + k * j, 5)
      do m = 0, 1
        do j = 2, n - 1          ! red-black
          do i = 2 + mod(j + m, 2), n - 1, 2
            u(i, j) = (u(i - 1, j) + u(i + 1, j) + u(i, j - 1) + u(i, j + 1)) / 4
          end do
        end do
      end do
      do k = 1, 3                ! streaming
        do j = 3, n - 2
          do i = 2, n - 1
            f(i, j, k) = g(i - cx(k), j - cy(k), k)
          end do
        end do
      end do
      print *, sum(nint(64 * u)), sum(nint(f(2:n - 1, 3:n - 2, :) * g(2:n - 1, 3:n - 2, :)))
    end
    """
    sites, _ = profiled(source, tmp_path)
    assert through_rank_0(sites) < 20 * COLUMN
    for each in (sites["red-black"], sites["streaming"]):
        assert each["places"] == RANKS and each["bytes_between_places"] < 50 * COLUMN


def test_opposite_edges_of_a_time_level_stay_with_their_ranks(tmp_path):
    source = """
    program edges
      integer, parameter :: n = 1000
      real(8) :: p(n, n, 2)
      forall (i = 1:n, j = 1:n, k = 1:2) p(i, j, k) = mod(i * j + k, 7)
      do it = 1, 10
        now = 1 + mod(it, 2)
        p(:, 1, now) = p(:, 2, now) + 1      ! near edge
        p(:, n, now) = p(:, n - 1, now) + 1  ! far edge
        p(:, :, 3 - now) = p(:, :, now) + 1
      end do
      print *, sum(nint(p))
    end
    """
    sites, _ = profiled(source, tmp_path)
    assert through_rank_0(sites) == 0
    for each in (sites["near edge"], sites["far edge"]):
        assert each["places"] == 1 and each["bytes_between_places"] == 0


def test_output_by_rows_fetches_each_page_only_a_few_times(tmp_path):
    source = """
    program rows
      integer, parameter :: n = 600, m = 4000
      real(8) :: u(n, m), row(m)
      open (9, status='scratch', access='stream')
      forall (i = 1:n, j = 1:m) u(i, j) = i + 3 * j
      do i = 1, 100
        write (9) (u(i, j), j = 1, m)
      end do
      u = u + 1
      do i = 1, 100
        do j = 1, m
          write (9) u(i, j)
        end do
      end do
      rewind (9)
      do i = 1, 200
        read (9) row
        print *, row(::999)
      end do
    end
    """
    sites, ranks = profiled(source, tmp_path)
    size = 8 * 600 * 4000
    assert size / 2 < through_rank_0(sites) < 5 * size
    assert ranks[0]["messages_sent"] < 50000


def test_a_coarser_grid_needs_only_halos(tmp_path):
    source = """
    program grids
      integer, parameter :: n = 1000
      real(8) :: fine(-n:n, -n:n), coarse(-n / 2:n / 2, -n / 2:n / 2)
      forall (i = -n / 2:n / 2, j = -n / 2:n / 2) coarse(i, j) = mod(i * j, 7)
      do j = -n, n               ! prolongation
        do i = -n, n
          fine(i, j) = coarse(i / 2, j / 2) + coarse((i + 1) / 2, (j - 1) / 2)
        end do
      end do
      print *, sum(nint(fine)), fine(7, ::101)
    end
    """
    site = profiled(source, tmp_path)[0]["prolongation"]
    assert site["places"] == RANKS and site["bytes_between_places"] < 20 * COLUMN


def test_a_loop_writes_out_what_it_then_overwrites(tmp_path):
    source = """
    program draining
      integer, parameter :: n = 1000
      real(8) :: a(n, n)
      forall (i = 1:n, j = 1:n) a(i, j) = i + 3 * j  ! filling
      do j = 1, n
        if (mod(j, 50) == 0) print *, a(5, j)
        a(:, j) = 0
      end do
      forall (i = 1:n, j = 1:n) a(i, j) = i - j
      do j = 1, n
        print *, a(9, j)
        a(9, j) = 0
      end do
      forall (i = 1:n, j = 1:n) a(i, j) = i * j
      do i = 1, n
        print *, a(i, n)
        a(i, n) = 0
      end do
    end
    """
    assert profiled(source, tmp_path)[0]["filling"]["places"] == RANKS


def test_expressions_in_output_go_through_rank_0_in_pieces(tmp_path):
    source = """
    program expressions
      integer, parameter :: n = 2400
      real(8) :: u(n, n), v(n, n), line(3 * n)
      forall (i = 1:n, j = 1:n) u(i, j) = i + 3 * j
      forall (i = 1:n, j = 1:n) v(i, j) = i - j
      open (9, status='scratch', access='stream')
      do j = 1, n
        write (9, pos=1) v(:, n + 1 - j), (2 * u(i, j), u(i, j) - v(i, j), i = 1, n)
        read (9, pos=1) line
        print *, sum(nint(line))
      end do
      write (9, pos=1) v, u(7, n - 1) + u(8, n / 2)
      read (9, pos=1 + 8 * n * n) line(1)
      print *, line(1)
    end
    """
    first, second, _ = (each["peak_bytes"] for each in profiled(source, tmp_path)[1])
    assert first < second + (16 << 20)


def test_common_stays_on_the_ranks_between_external_procedures(tmp_path):
    """It comes back only for a file with no kernels, and for a dummy that hides its size."""
    head = "parameter (n = 1000)\nreal(8) first, u\ncommon /grid/ first, u(n, n)\n"
    job = Builder(tmp_path)
    job.write(
        main_f90=f"{head}call fill\ndo k = 1, 20\ncall step\ncall edge(k)\nprint *, u(3, n)\n"
        "end do\ncall plain\ncall step\ncall show(first, n * n)\nprint *, u(3, n - 1)\nend\n",
        steps_f90=f"subroutine fill\n{head}forall (i = 1:n, j = 1:n) u(i, j) = i - j\nend\n"
        f"subroutine step\n{head}u = u + 1\nend\n",
        edge_f90=f"subroutine edge(k)\n{head}u(3, n) = u(4, n) + k\nu(:, 1) = 0\nend\n"
        "subroutine show(a, k)\nreal(8) a(1)\nprint *, a(k)\nend\n",
        plain_f90=f"subroutine plain\n{head}u(3, n - 1) = 2 * u(5, n - 1)\nend\n",
    )
    files = "main.f90", "steps.f90", "edge.f90"
    job.ours("-O2", "-c", "plain.f90", ESHARP_OPTIONS="--target serial")
    job.ours("-O2", "-c", *files, ESHARP_OPTIONS="--distribute")
    job.ours("main.o", "steps.o", "edge.o", "plain.o", **OPEN_MPI.settings)
    settings = {"ESHARP_PROFILE": "profile.json", "ESHARP_POISON": "1"}
    whole = "".join((tmp_path / each).read_text() for each in (*files, "plain.f90"))
    whole = whole.replace("show(first, n * n)", "show(u, n * n - 1)")  # one file must be valid
    assert run(tmp_path / "a.out", OPEN_MPI, RANKS, env=settings).stdout == gfortran_output(whole)
    sites = json.loads((tmp_path / "profile.json").read_text())["sites"]
    assert 600 * COLUMN < sum(each["bytes_to_host"] for each in sites) < 1500 * COLUMN
    assert sum(each["bytes_to_device"] for each in sites) < 800 * COLUMN


def test_a_file_of_mere_functions_leaves_the_data_on_the_ranks(tmp_path):
    job = Builder(tmp_path)
    job.write(
        grid_f90="module grid\nreal(8) :: u(1000, 1000)\nend\n",
        clock_f90="module clock\nuse grid\ninteger :: ticks = 0\ncontains\nfunction tick()\n"
        "ticks = ticks + 1\ntick = ticks + u(7, 1000)\nend function\nend\n",
        scale_f90="function scaled(t)\nscaled = t / 1024\nend\n",
        main_f90="use clock\nu = 1\ndo k = 1, 20\nt = scaled(tick())\nu = u + t\nend do\n"
        "print *, u(3, 999)\nend\n",
    )
    files = "grid.f90", "clock.f90", "scale.f90", "main.f90"
    job.ours("-O2", *files, **OPEN_MPI.settings, ESHARP_OPTIONS="--distribute")
    settings = {"ESHARP_PROFILE": "profile.json", "ESHARP_POISON": "1"}
    assert run(tmp_path / "a.out", OPEN_MPI, RANKS, env=settings).stdout == job.expected(*files)
    sites = json.loads((tmp_path / "profile.json").read_text())["sites"]
    assert {each["places"] for each in sites if each["line"] == 5} == {RANKS}
    assert sum(each["bytes_to_host"] for each in sites) < COLUMN
