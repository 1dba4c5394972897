"""How plain Python functions become machine code: maths written once, and the loops that run it."""
