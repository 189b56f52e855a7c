"""Works out which questions about its calls the host can ask at a site, and answer."""

from __future__ import annotations

from dataclasses import replace

from esharp.analysis.common_blocks import as_module_variable, counterpart
from esharp.analysis.facts import Facts
from esharp.elemental.choices import Choice, Outlook
from esharp.elemental.copies import needed_copies
from esharp.ir.entities import Attribute, Procedure, Symbol
from esharp.ir.sites import Site
from esharp.ir.symbols import home_of


def outlook_of(facts: Facts, site: Site) -> Outlook:
    # serial.f90 has no runtime to ask, and the caller of an entry runs no tests of ours. And a test
    # that fails runs the user's text, without the parentheses that gfortran may need in it.
    can_test = facts.options.target != "serial" and not facts.is_entry(site)
    can_test = can_test and not needed_copies(site)

    def has_name(procedure: Procedure) -> bool:
        name = facts.visibility.name(procedure, site.scope)
        return name is not None and name.module is None

    def can_ask(stand_in: Procedure) -> bool:
        variable = stand_in.indirection and stand_in.indirection.variable
        # An absent dummy procedure is a null address, but an absent pointer holds none.
        both = Attribute.OPTIONAL | Attribute.POINTER
        return has_name(stand_in) and not (variable and both in variable.attributes)

    def can_recognise(choice: Choice) -> bool:
        is_named = isinstance(choice, Procedure) and has_name(choice)
        return can_test and (is_named or home_of(choice) is not None)

    def in_common(variable: Symbol) -> Symbol | None:
        # A GPU's copy of a variable is tracked only under the names that the program gives it.
        may_reach = site.is_loop and facts.options.is_for_cpu_alone
        ours = counterpart(variable, site.scope)
        return as_module_variable(variable) if may_reach and not ours else ours

    can_name = facts.can_name(site)
    outlook = Outlook(can_test, can_name, can_ask, can_recognise, lambda: facts.is_whole_program)
    return replace(outlook, counterpart=in_common)
