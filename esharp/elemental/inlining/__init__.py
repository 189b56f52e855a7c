"""Inlines functions that return arrays, or objects that hold arrays, so that no result is stored.

`interpreter.py` runs their statements while compiling. Each variable of theirs has a value from
`variables.py`, and an array's value is only a way to compute its elements (`lazy_arrays.py`). So
after all the operators of

    u = u - dt * (u * diffx(u))

there is one formula for each component, and `results.py` stores those to `u`. What the interpreter
had to take for granted is tested before the site (`assumptions.py`).
"""
