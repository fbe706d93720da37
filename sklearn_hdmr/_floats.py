"""Guards at the edges of double precision."""

# Added to a divisor or to the argument of a logarithm, or set as its floor, so that a zero gives a
# finite result. It is near the least normal double, and so changes no value of ordinary size.
TINY = 1e-300
# A stand-in for an infinite distance. Its cube is still finite.
HUGE = 1e100
# A kernel's exponent is floored at -MAX_DECAY. Products of smaller kernel values would be
# subnormal, and arithmetic on subnormal numbers is very slow.
MAX_DECAY = 200
