"""`esharp explain --html`, read back with an HTML parser."""

import json
import os
from dataclasses import dataclass, field
from html.parser import HTMLParser

import pytest
from cli.command_line import TOTAL, User
from support import build, translated

from esharp import EsharpError, Options, explain_as_html

CPU = Options(target="cpu")
TIERS = """\
module parts
contains
  impure elemental real function noisy(x)
    real, intent(in) :: x
    if (x < 0) print *, x
    noisy = x
  end function
  elemental integer function width(text)
    character(*), intent(in) :: text
    width = len_trim(text)
  end function
end module
program tiers
  use parts
  real :: a(90000), b(90000)
  character(4) :: names(90000) = "ab"
  integer :: widths(90000), i
  call random_number(a)
  do i = 1, 3
    b = exp(a) + &
        sin(a)
    a = b / 9
  end do
  widths = width(names)
  a = noisy(b)
  print *, a(1), widths(1)
end program
"""


@dataclass
class Node:
    tag: str
    attributes: dict
    children: list = field(default_factory=list)

    @property
    def text(self):
        return "".join(each if isinstance(each, str) else each.text for each in self.children)

    def all(self, tag=None, class_=None):
        found = []
        for each in (child for child in self.children if isinstance(child, Node)):
            classes = each.attributes.get("class", "").split()
            if tag in (None, each.tag) and class_ in (None, *classes):
                found.append(each)
            found += each.all(tag, class_)
        return found

    def site(self, text):
        (found,) = (x for x in self.all(class_="site") if text in x.children[0].text)
        return found

    def lines(self):
        return {int(x.children[0].text): x.children[1].text for x in self.all(class_="line")}

    def listings(self):
        return {x.children[0].text: x.children[1].text for x in self.all(class_="listing")}


class Reader(HTMLParser):
    def __init__(self):
        super().__init__()
        self.open = [Node("", {})]

    def handle_starttag(self, tag, attributes):
        node = Node(tag, dict(attributes))
        self.open[-1].children.append(node)
        self.open += [node] * (tag != "meta")

    def handle_endtag(self, tag):
        assert self.open.pop().tag == tag

    def handle_data(self, data):
        self.open[-1].children.append(data)


def parsed(page):
    """Also checks that it can run and load nothing, and that each link has its target."""
    reader = Reader()
    reader.feed(page)
    (root,) = reader.open
    assert page.isascii()
    assert not {x.tag for x in root.all()} & {"script", "img", "link", "iframe", "object"}
    attributes = {name for each in root.all() for name in each.attributes}
    assert not [name for name in attributes if name.startswith("on") or name == "src"]
    (style,) = root.all("style")
    assert "url(" not in style.text and "@import" not in style.text
    targets = {f"#{each.attributes['id']}" for each in root.all(class_="site")}
    assert {each.attributes["href"] for each in root.all("a")} <= targets
    return root


def entry(file="tiers.f90", line=20, **changes):
    figures = {"calls": 1, "seconds": 0.5, "threads": 2, "bytes_to_device": 0, "bytes_to_host": 0}
    return {"file": file, "line": line, "ran_on": "simd"} | figures | changes


@pytest.fixture
def user(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    someone = User(tmp_path)
    someone.write("tiers.f90", TIERS)
    return someone


def with_profile(user, *entries, files=("tiers.f90",)):
    user.write("times.json", json.dumps({"sites": entries}))
    return parsed(explain_as_html(files, CPU, "times.json"))


def cells(table):
    return [[cell.text for cell in row.children] for row in table.all("tr")]


def test_each_site_has_its_tier_reasons_and_code(user):
    page = parsed(explain_as_html(["tiers.f90"], CPU))
    assert list(page.lines().values()) == TIERS.splitlines()
    simd, threads, serial = map(page.site, ("b = exp", "= width(", "= noisy("))
    classes = [each.attributes["class"] for each in (simd, threads, serial)]
    assert classes == ["site simd", "site threads", "site serial"]
    assert list(simd.lines()) == [20, 21]
    assert [each.text for each in serial.all("b")] == ["impure"]
    assert "character" in [each.text for each in threads.all("b")]
    assert "call esharp_kernel_" in simd.listings()["host.f90"]
    assert "void esharp_kernel_" in simd.listings()["kernels.c"]
    assert list(threads.listings()) == ["host.f90"] and "!$omp" in threads.text
    assert [each.text for each in page.site("a = b / 9").all("a")] == ["tiers.f90:20"]  # fused
    slower = [row[0] for row in cells(page.all("table")[0])[1:]]
    assert slower == ["tiers.f90:18", "tiers.f90:24", "tiers.f90:25"]
    assert cells(page.all("table")[1])[1] == ["tiers.f90:19", "serial", "dependence", "do i = 1, 3"]


def test_listings_are_parts_of_the_generated_files():
    translation = translated(TIERS, target="cuda")
    host = {line.strip() for line in translation.host.split("\n")}
    assert any(each.cuda for each in translation.listings)
    for listing in translation.listings:
        assert listing.simd in translation.kernels
        assert listing.cuda in translation.device.kernels
        short = (line.strip() for line in listing.host.split("\n") if len(line) < 60)
        assert {line for line in short if "::" in line or "call" in line} <= host


def test_a_gpu_site_shows_its_kernel_and_registers(user):
    page = parsed(explain_as_html(["tiers.f90"], Options(target="cuda", gpu_archs=("sm_90",))))
    site = page.site("b = exp")
    name, arch, registers, *_ = cells(site.all("table")[0])[1]
    assert arch == "sm_90" and name in site.listings()["kernels.cu"]
    assert f"cuda, {registers} registers" in site.children[0].text
    assert not page.site("= noisy(").all(class_="cuda")


def test_source_and_file_names_stay_text(user):
    name = os.fsdecode(b"<img src=x onerror='a'>&\"\xe9.f90")
    lines = [
        b"program p ! </pre></code></script><script>alert(1)</script>",
        b"\treal :: a(90000) ! caf\xe9 &amp; <!--",
        b"  a = 1 ! caf\xc3\xa9 \x1b[2J \xe2\x80\xae",
        b'  print *, "</style><b>&lt;\xe9", sum(a), 1 < 2',
        b"end program",
    ]
    (user.folder / name).write_bytes(b"\xef\xbb\xbf" + b"\r\n".join(lines))
    page = with_profile(user, entry(name, 3), entry("</p><script>\ud800"), files=[name])
    assert list(page.lines().values()) == [
        lines[0].decode(),
        lines[1].decode("latin-1"),
        "  a = 1 ! caf\xe9 \N{SYMBOL FOR ESCAPE}[2J \N{REPLACEMENT CHARACTER}",
        lines[3].decode("latin-1"),
        "end program",
    ]
    assert page.all("h2")[-1].text == "<img src=x onerror='a'>&\"\xe9.f90"
    assert "It also times </p><script>" in page.text
    assert '"</style><b>&lt;\xe9"' in page.site("print").listings()["host.f90"]


def test_fixed_form_and_included_files_are_shown_as_written(user):
    old = "C     OLD\n      REAL A(90000)\n      INCLUDE 'set.inc'\n"
    old += "      A = A +\nC\n     &  2\n      END\n"
    user.write("old.f", old)
    user.write("set.inc", "* fill\n      A = 1; PRINT *, SUM(A)\n")
    page = parsed(explain_as_html(["old.f"], CPU))
    main, included = page.all("section")
    assert list(main.lines().values()) == old.splitlines()
    assert list(main.site("A = A +").lines()) == [4, 5, 6]
    assert included.lines()[1] == "* fill"
    assert len(included.site("A = 1").all(class_="badge")) == 3  # the line's, and each statement's


def test_a_line_marker_puts_no_other_file_on_the_page(user):
    user.write("notes.txt", "private\n" * 9)
    user.write("marked.f90", TOTAL.replace("  a = 2", '# 7 "notes.txt"\n  a = 2'))
    page = parsed(explain_as_html(["marked.f90"], CPU))
    assert page.site("a = 2").lines() == {7: "  a = 2"}
    assert "private" not in page.text


def test_a_real_profile_gives_calls(user):
    built = build(user.folder / "tiers.f90", user.folder, target="cpu")
    built.run()
    profile = built.executable.with_name("profile.json")  # which has the absolute path
    page = parsed(user.output("explain", "--html", "tiers.f90", "--profile", str(profile)))
    calls = {row[0]: (row[2], row[4]) for row in cells(page.all("table")[0])}
    assert calls["tiers.f90:20"] == ("simd", "3") and calls["tiers.f90:24"] == ("threads", "1")


def test_a_whole_run_has_its_other_lines_and_counts_inline_sites_apart(user):
    why = {"file": "tiers.f90", "line": 25, "code": "impure", "message": "<b>", "advice": "stop"}
    lines = [
        {"kind": "waiting", "seconds": 1, "what": "waiting"},
        {"kind": "io", "seconds": 3, "what": "output", "file": "tiers.f90", "line": 5},
    ]
    lines[1] |= {"gain": 4, "reason": why}
    whole = {"seconds": 4, "lines": lines, "sites": [entry(ran_on="serial", seconds=0)]}
    user.write("times.json", json.dumps(whole))
    page = parsed(explain_as_html(["tiers.f90"], CPU, "times.json"))
    first, second = cells(page.all("table")[0])[1:]
    assert first[:4] == ["tiers.f90:5", "75.0%", "io", "3.00 s"] and second[:2] == ["", "25.0%"]
    assert "4.00 times as fast" in first[-1] and "impure: <b>. To change: stop" in first[-1]
    assert "75.0%" in page.site("if (x < 0)").children[0].text
    assert "1 always inline" in page.all("header")[0].text


def test_the_source_and_the_listings_have_colours(user):
    site = parsed(explain_as_html(["tiers.f90"], CPU)).site("b = exp")
    assert [each.text for each in site.children[0].all(class_="tb")] == ["exp", "sin"]
    host, kernels = site.all("pre")
    assert "call" in [each.text.strip() for each in host.all(class_="tk")]
    assert "static" in [each.text for each in kernels.all(class_="tk")]


def test_the_hottest_come_first(user):
    on_gpu = entry("src/tiers.f90", ran_on="cuda", calls=1200, bytes_to_device=2_500_000)
    page = with_profile(user, on_gpu, entry("src/tiers.f90", 25, ran_on="serial", seconds=1.5))
    assert [row[:-1] for row in cells(page.all("table")[0])[1:]] == [
        ["tiers.f90:25", "75.0%", "serial", "1.50 s", "1", "2", "0 B", "0 B"],
        ["tiers.f90:20", "25.0%", "cuda", "500.00 ms", "1,200", "2", "2.5 MB", "0 B"],
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "not JSON"),
        ("[" * 100_000, "not JSON"),
        ('{"sites": {}}', 'no list of "sites"'),
        ('{"sites": [3]}', 'entry 1 has no valid "file"'),
        ([entry(), entry(seconds=float("nan"))], 'entry 2 has no valid "seconds"'),
        ([entry(calls="<b>")], 'no valid "calls"'),
        ([entry(ran_on='"><b>')], 'no valid "ran_on"'),
        ([entry("other.f90")], "other.f90, which is not among these files"),
        ([entry(line=19)], "tiers.f90:19, where there is no array statement"),
        ([entry(line=25)], "ran on simd there, and is serial here"),
    ],
    ids=range(10),
)
def test_a_bad_profile_is_refused_and_nothing_is_written(user, content, cause):
    user.write(
        "times.json", content if isinstance(content, str) else json.dumps({"sites": content})
    )
    old = user.write("page.html", "old")
    with pytest.raises(EsharpError, match=cause):
        explain_as_html(["tiers.f90"], CPU, "times.json", "page.html")
    assert old.read_text() == "old"


@pytest.mark.parametrize("name", ["main.f90", "link.html", "body.txt", "tiers.f90", "times.json"])
def test_the_page_replaces_nothing_of_the_users(user, name):
    user.write("main.f90", "include 'body.txt'\n")
    user.write("body.txt", TOTAL)
    user.write("times.json", '{"sites": []}')
    (user.folder / "link.html").symlink_to("main.f90")
    before = (user.folder / name).read_text()
    with pytest.raises(EsharpError, match=f"cannot write {name}"):
        explain_as_html(["main.f90"], CPU, "times.json", name)
    assert (user.folder / name).read_text() == before


def test_the_command_line(user):
    assert user.output("explain", "--html", "tiers.f90", "-o", "page.html") == ""
    assert user.files() == ["page.html", "tiers.f90"]
    assert parsed((user.folder / "page.html").read_text()).site("b = exp")
    assert "cannot read the profile" in user.refusal(
        "explain", "--html", "tiers.f90", "--profile", "x"
    )
    for flags in (["--html", "--json"], ["-o", "other.html"]):
        assert user.esharp("explain", "tiers.f90", *flags).returncode == 2
