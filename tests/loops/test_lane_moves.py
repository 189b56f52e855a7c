"""Vector code reaches columns, records and computed subscripts with gfortran's results."""

from pathlib import Path

import pytest
from runtime.runtime_programs import skip_unless_cpu_runs
from support import agree, assert_ran, marked_tiers, translated

from esharp.report import c_text

PROGRAM = Path(__file__).with_name("lane_moves.f90")
RECORDS = PROGRAM.with_name("whole_records.f90")
UNEVEN = PROGRAM.with_name("uneven_trips.f90")


@pytest.mark.parametrize("march", ["native", "x86-64-v3", "x86-64"])
def test_every_kind_of_move_gives_gfortrans_bits(march, tmp_path, monkeypatch):
    skip_unless_cpu_runs(f"-march={march}")
    monkeypatch.setenv("ESHARP_MARCH", march)
    assert_ran(agree(PROGRAM, tmp_path, always_parallel=True), marked_tiers(PROGRAM))


def test_the_program_has_every_kind_of_move():
    text = c_text(translated(PROGRAM, 64, always_parallel=True).pieces)
    moves = "read_runs", "write_runs", "read_pieces", "write_pieces", "lookup_near", "gather_near"
    assert [
        each for each in (*moves, "lookup_same", "is_held", "es_in_room") if each not in text
    ] == []


@pytest.mark.parametrize("march", ["native", "x86-64-v3"])
def test_records_move_whole_and_touch_nothing_else(march, tmp_path, monkeypatch):
    skip_unless_cpu_runs(f"-march={march}")
    monkeypatch.setenv("ESHARP_MARCH", march)
    assert_ran(agree(RECORDS, tmp_path, always_parallel=True), marked_tiers(RECORDS))


def test_no_field_of_those_records_is_gathered():
    text = c_text(translated(RECORDS, 64, always_parallel=True).pieces)
    assert "read_records_f32" in text and "write_wide_pieces_f64" in text
    assert "gather_" not in text and "lookup_" not in text


@pytest.mark.parametrize("march", ["native", "x86-64-v3"])
def test_uneven_trips_give_gfortrans_bits(march, tmp_path, monkeypatch):
    skip_unless_cpu_runs(f"-march={march}")
    monkeypatch.setenv("ESHARP_MARCH", march)
    run = agree(UNEVEN, tmp_path, always_parallel=True)
    assert_ran(run, marked_tiers(UNEVEN))
    kernels, host = (run.built.generated(each).read_text() for each in ("kernels.c", "host.f90"))
    assert kernels.count("es_cut_into_strips") == 2
    assert "low_product" in kernels and "size(x, 1, kind=8) == 3" in host


def test_an_element_that_is_held_goes_back_only_to_memory_that_the_loop_stores_to(tmp_path):
    program = Path(__file__).with_name("read_only_arrays.f90")
    assert_ran(agree(program, tmp_path, always_parallel=True), marked_tiers(program))
