"""INCLUDE, the preprocessor's markers, the order of files, and files that cannot be read."""

import subprocess
from pathlib import Path

import pytest
from front_end import sources_of

from esharp.ir.source import SourceError
from esharp.parse import Sources, read_sources
from esharp.toolchain.compiler import find_compiler


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)


def write(files: dict[str, str]) -> None:
    for name, content in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(content)


def places(sources: Sources) -> list[str]:
    return [f"{each.location} {each.text}" for each in sources.statements]


def test_included_lines_keep_their_file_and_line() -> None:
    write(
        {
            "src/p.f90": "x = 1\n  INCLUDE 'a.inc' ! here\nend\n",
            "src/a.inc": '\ninclude "b.inc"\ny = 2',
            "lib/a.inc": "hidden = 1\n",
            "lib/b.inc": "z = 3\r\n",
        }
    )
    sources = read_sources(["src/p.f90"], ["lib"])
    assert places(sources) == [
        "src/p.f90:1 x = 1",
        "lib/b.inc:1 z = 3",
        "src/a.inc:3 y = 2",
        "src/p.f90:3 end",
    ]
    assert sources.included == ("src/a.inc", "lib/b.inc")


def test_an_included_file_has_the_form_of_its_includer() -> None:
    write({"p.f": "      IN CLUDE 'a.f90'\n      END\n", "a.f90": "C x\n      X =\n     & 1\n"})
    assert places(read_sources(["p.f"])) == ["a.f90:2 X=1", "p.f:2 END"]


def test_preprocessed_lines_keep_their_file_and_line() -> None:
    write(
        {
            "p.F90": '#include "a.h"\n#if N > 1\nx = N\n#else\nx = 0\n#endif\nend\n',
            "lib/a.h": "#define ONE 1\ny = ONE\n",
        }
    )

    def preprocess(path: str) -> bytes:
        command = [find_compiler().path, "-cpp", "-E", "-DN=2", "-Ilib", path]
        return subprocess.run(command, check=True, capture_output=True).stdout

    sources = read_sources(["p.F90"], preprocess=preprocess)
    assert places(sources) == ["lib/a.h:2 y = 1", "p.F90:3 x = 2", "p.F90:7 end"]
    assert "lib/a.h" in sources.included


def test_a_marker_may_stand_between_continuation_lines() -> None:
    write({"p.f90": '# 40 "made.fypp"\nx = &\n# 90 "made.fypp"\n 1\n#pragma any\nend\n'})
    assert places(read_sources(["p.f90"])) == ["made.fypp:40 x = 1", "made.fypp:92 end"]


def test_a_module_comes_before_its_users() -> None:
    write(
        {
            "main.f90": "use :: B, only: x\nend\n",
            "b.f90": "module b\nuse a\nend\n",
            "a.f90": "module a\nreal x\nend\n",
        }
    )
    sources = read_sources(["main.f90", "b.f90", "a.f90"])
    assert sources.paths == ("a.f90", "b.f90", "main.f90")
    for statement in sources.statements:
        assert sources.source.text[statement.start : statement.end] == statement.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "test.f90: the file is empty"),
        (b"! only this\n", "test.f90: the file is empty"),
        ("end\n".encode("utf-16"), "test.f90: the file is UTF-16"),
        (b"x = 1\n\0\n", "test.f90:2: the file is binary"),
        (b"\ninclude 'no.inc'\n", "test.f90:2: cannot find the included file 'no.inc'"),
        (b"include 'test.f90'\n", "test.f90:1: 'test.f90' includes itself"),
    ],
)
def test_bad_content_is_refused_by_name(content: bytes, message: str) -> None:
    with pytest.raises(SourceError, match=message):
        sources_of(content)


@pytest.mark.parametrize(("path", "message"), [("no.f90", "no such file"), (".", "is a directory")])
def test_what_is_not_a_file_is_refused(path: str, message: str) -> None:
    with pytest.raises(SourceError, match=f"{path}: {message}"):
        read_sources([path])


def test_lines_that_end_in_a_carriage_return_alone_are_named_as_the_fault() -> None:
    Path("old.f90").write_bytes(b"! a comment\rprint *, 1\rend\r")
    with pytest.raises(SourceError, match=r"old\.f90: its lines end in CR alone"):
        read_sources(["old.f90"], (), lambda _: b"")
