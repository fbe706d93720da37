"""Guards at the edges of double precision."""

# Added to a divisor or to the argument of a logarithm, or set as its floor, so that a zero gives a
# finite result. It is near the least normal double, and so changes no value of ordinary size.
TINY = 1e-300
# Stands for infinitely far. Its cube is still finite.
HUGE = 1e100
# The most that a kernel's exponent falls. Products of smaller values would be subnormal, and
# arithmetic on those is very slow.
MAX_DECAY = 200
