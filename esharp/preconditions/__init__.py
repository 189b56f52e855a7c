"""Tests at run time what lowering and fusion took on trust, because the standard demands it.

Working programs break those demands. They pass one array as two arguments, repeat a vector
subscript, or walk past a declared bound. This pass takes the steps of a site, and gives the steps
that test for such things before the site stores anything. If a test fails, the user's own
statement runs. For `y(2:n) = x(:n - 1) + 1`, where both arrays are dummies, it gives:

    measure $y from y(2), to y(n) in n - 1
    measure $x from x(1), to x(n - 1) in n - 1
    require apart_or_in_step($y, $x)
"""
