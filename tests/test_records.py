"""`@frozen` behaves as a frozen dataclass does."""

from dataclasses import field, replace

from esharp.records import frozen, frozen_unique


@frozen
class Point:
    x: int
    tags: list = field(default_factory=list, hash=False)
    note: str = field(default="", compare=False, repr=False)


class Corner(Point):
    pass


@frozen_unique
class Label:
    name: str


def test_records_of_one_class_are_equal_if_their_compared_fields_are():
    assert Point(1, [2], "a") == Point(1, [2], "b")
    assert len({Point(1), Point(1, note="a"), Point(2), Point(1, [2]), Corner(1)}) == 4


def test_a_unique_record_equals_only_itself():
    label = Label("exit")
    assert label in {label}
    assert replace(label) != label


def test_a_record_shows_its_fields():
    assert repr(Corner(1, note="a")) == "Corner(x=1, tags=[])"
