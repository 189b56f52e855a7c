"""Reads the tables of the manual."""

from support import ROOT


def table(page: str, first_heading: str) -> list[list[str]]:
    """The cells of each row of the one table whose first column has this heading."""
    blocks = (ROOT / "docs" / page).read_text().split("\n\n")
    (block,) = (each for each in blocks if each.startswith(f"| {first_heading} |"))
    return [[cell.strip() for cell in row.split("|")[1:-1]] for row in block.splitlines()[2:]]
