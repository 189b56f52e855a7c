"""Each rule about a whole-program pass holds of its real result, and fails on a spoiled one."""

from dataclasses import replace

import pytest
from support import passes_of

from esharp.ir import make
from esharp.ir.entities import INDEX, UNKNOWN
from esharp.ir.expressions import Opaque
from esharp.passes import program_invariants as rules
from esharp.pipeline import PASSES
from esharp.report import Overlap

SOURCE = """\
module sample
  real :: scale
contains
  subroutine work(a, b)
    real :: a(:), b(:)
    a = a + outer(b)
    print *, a(1)
    scale = 4
    b = sqrt(a)
    call add(a, a)
  end subroutine
  subroutine add(x, y)
    real, intent(inout) :: x(:), y(:)
    x(1) = y(1)
  end subroutine
  elemental real function outer(x)
    real, intent(in) :: x
    outer = inner(x)
  end function
  elemental real function inner(x)
    real, intent(in) :: x
    inner = scale * x
  end function
end module
"""


def procedure(results, name="work"):
    return next(each for each in results["program"].units[0].contained if each.name == name)


def reverse_statements(results):
    procedure(results).body = procedure(results).body[::-1]


def first_value(**changes):
    def spoil(results):
        first, *rest = procedure(results).body
        procedure(results).body = (replace(first, value=replace(first.value, **changes)), *rest)

    return spoil


def forget_reads(results):
    results["facts"].graph.effects(procedure(results, "outer").procedure).outer_reads.clear()


def changed(name, change):
    return lambda results: results.update({name: change(results[name])})


def first_form(**changes):
    return changed("plans", lambda x: (replace(x[0], host=replace(x[0].host, **changes)), *x[1:]))


def repeat_a_site(results):
    results["repeated"] = frozenset(results["sites"].roots[:1])


def name_our_variable(results):
    uses = results["residency"].hooks[0].uses
    uses[0] = replace(uses[0], place=make.variable(make.generated("ours", INDEX)))


def move_a_hook(results):
    results["residency"].hooks[0].source = results["program"].statements[-1]


SPOILERS = {
    rules.statements_follow_the_text: [reverse_statements],
    rules.expressions_are_well_formed: [
        first_value(rank=0),
        first_value(left=Opaque(UNKNOWN, 1, "a", "it is unknown")),
    ],
    rules.effects_cover_those_of_callees: [forget_reads],
    rules.an_array_passed_twice_is_noticed: [changed("overlap", lambda _: Overlap.NONE)],
    rules.sites_follow_the_text: [changed("sites", lambda x: replace(x, roots=x.roots[::-1]))],
    rules.repeated_sites_have_numbers: [repeat_a_site],
    rules.plans_are_numbered_in_order: [first_form(number=1)],
    rules.each_site_is_planned_once: [
        changed("plans", lambda plans: plans[1:]),
        changed("plans", lambda plans: plans * 2),
    ],
    rules.each_loop_has_a_kernel: [first_form(kernels={})],
    rules.chains_keep_each_site_and_its_number: [
        changed("chains", lambda chains: replace(chains, plans=chains.plans[1:]))
    ],
    rules.a_site_offers_all_its_loops_or_says_why: [
        changed("offers", lambda offers: replace(offers, by_site={}))
    ],
    rules.hooks_can_be_written_in_the_host: [
        changed("residency", lambda residency: replace(residency, sites={})),
        name_our_variable,
        move_a_hook,
    ],
    rules.only_an_offered_site_spreads: [changed("offers", lambda x: replace(x, by_site={}))],
    rules.the_host_keeps_what_is_not_replaced: [
        changed("translation", lambda x: replace(x, host=x.host.replace("inner = scale * x", "")))
    ],
    rules.each_plan_is_reported_and_printed: [
        changed("translation", lambda x: replace(x, sites=x.sites[1:])),
        changed("translation", lambda x: replace(x, pieces=x.pieces[1:])),
    ],
}


@pytest.mark.parametrize(
    ("rule", "spoil"), [(rule, each) for rule, spoilers in SPOILERS.items() for each in spoilers]
)
def test_a_spoiled_result_breaches_its_rule(rule, spoil):
    results = passes_of(SOURCE, target="cuda", distribute=rule in rules.RULES["traffic"])
    assert not list(rule(results))
    spoil(results)
    assert list(rule(results))


def test_every_pass_has_a_rule_and_every_rule_can_fail():
    assert set(rules.RULES) == {each.gives for each in PASSES if not each.on_demand}
    assert {rule for each in rules.RULES.values() for rule in each} == set(SPOILERS)


def test_the_runner_applies_them(monkeypatch):
    monkeypatch.setitem(rules.RULES, "overlap", (lambda _: iter(["all is lost"]),))
    with pytest.raises(AssertionError, match="after the pass aliases, all is lost"):
        passes_of(SOURCE)
