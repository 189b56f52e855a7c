"""`esharp verify` and `tune` change no file of the user's, and each run sees the same ones."""

import ctypes
import hashlib
import os

import pytest

import esharp
from esharp.cli.trials import runs

# Each step would fail, or print another number, on what an earlier run left.
BUSY = """\
character(300) :: path
logical :: is_there
integer :: a(100000)
a = 2
do i = 1, command_argument_count()
  call get_command_argument(i, path)
  open (10, file=path, status='old')
  read (10, *) step
  rewind 10
  write (10, '(i0)') nint(step) + 1
  close (10)
  print '(i0)', nint(step)
end do
open (10, file='../fresh.dat', status='new'); write (10, *) sum(a); close (10)
open (10, file='../data/doomed.dat', status='old'); close (10, status='delete')
inquire (file='../data/doomed.dat', exist=is_there)
if (is_there) stop 1
call rename('../data/moved.dat', 'here.dat')
open (10, status='scratch'); write (10, *) getpid(); close (10)
call execute_command_line('set -e; mkdir -p ../out/deep; cp ../data/two.dat ../out/deep; &
  &rm -r ../old; mkdir ../old; test ! -e ../old/in/a.dat; chmod 700 ../data/kept.dat; &
  &echo 7 >> ../data/kept.dat; cat ../data/kept.dat; ls ../data', exitstat=i)
if (i /= 0) stop 2
call getcwd(path); print '(a)', trim(path)
call chdir('../data')
open (10, file='last.dat', status='new'); write (10, *) 1
end
"""
NAMES = ("work dir/own.dat", "work dir/sub/deep.dat", "work dir/.hidden/a.dat", "old/in/a.dat")
DATA = ("two", "linked", "absolute", "doomed", "moved", "kept", "in_linked_folder")


def snapshot(folder):
    files = (each for each in folder.rglob("*") if each.is_file())
    stamps = {x: (x.stat().st_mode, x.stat().st_mtime_ns, x.stat().st_size) for x in files}
    return sorted(folder.rglob("*")), stamps


@pytest.fixture
def arguments(user, monkeypatch):
    for name in (*NAMES, *(f"data/{each}.dat" for each in DATA)):
        user.write(name, "100\n")
    work, data = user.folder / "work dir", user.folder / "data"
    user.write("work dir/busy.f90", BUSY)
    os.truncate(user.write("work dir/large.dat", "100\n"), 70 << 20)
    (work / "link.dat").symlink_to(data / "linked.dat")
    (work / "folder").symlink_to("../data")
    monkeypatch.chdir(work)
    inside = ["own.dat", str(work / "own.dat"), "sub/deep.dat", ".hidden/a.dat", "large.dat"]
    linked = ["link.dat", "../data/linked.dat", "folder/in_linked_folder.dat"]
    return [*inside, *linked, "folder/../data/two.dat", str(data / "absolute.dat")]


@pytest.mark.parametrize("has_landlock", [True, False])
def test_verify(user, arguments, monkeypatch, has_landlock):
    if not has_landlock:
        monkeypatch.setattr(runs, "forbid_writes_outside", lambda _: None)
    before = snapshot(user.folder)
    result = esharp.verify_program(["busy.f90"], arguments=arguments)
    assert result.verdict is esharp.Verdict.IDENTICAL, result
    assert snapshot(user.folder) == before
    # Two names of one file see each other's writes.
    steps = [100, 101, 100, 100, 100, 100, 101, 100, 100, 100, 100, 7]
    listed = ["absolute", "in_linked_folder", "kept", "linked", "two"]
    expected = [*map(str, steps), *(f"{each}.dat" for each in listed)]
    assert result.parallel.stdout.decode().splitlines()[:-1] == expected
    files = {name.removeprefix(f"{user.folder}/"): x for name, x in result.parallel.files.items()}
    assert files["own.dat"] == hashlib.sha256(b"102\n").hexdigest()
    deleted = {"data/doomed.dat", "data/moved.dat", "old/in/a.dat"}
    assert {name for name, content in files.items() if content is None} == deleted
    assert files.keys() >= {"fresh.dat", "here.dat", "out/deep/two.dat", "data/last.dat"}
    assert len(files) == 16


def test_tune(user, arguments):
    before = snapshot(user.folder)
    tuning = esharp.tune_program(["busy.f90"], arguments=arguments, thread_counts=[1, 2], runs=1)
    assert tuning.output_is_steady
    assert snapshot(user.folder) == before


@pytest.mark.skipif(
    ctypes.CDLL(None).syscall(444, None, ctypes.c_size_t(0), 1) < 1, reason="needs Landlock"
)
def test_a_command_without_the_library_is_refused_its_write(user):
    kept = user.write("kept.dat", "100\n")
    command = f"LD_PRELOAD= sh -c 'echo 1 > {kept}'"
    user.write("escapes.f90", f'call system("{command}", i)\nif (i /= 0) stop 3\nend\n')
    done = user.esharp("verify", "escapes.f90")
    assert done.returncode == 1
    assert "Permission denied" in done.stdout
    assert kept.read_text() == "100\n"


def test_a_profile_is_still_written_and_not_compared(user):
    assert user.output("verify", "total.f95", ESHARP_PROFILE="times.json").startswith("identical")
    assert "total.f95" in (user.folder / "times.json").read_text()
