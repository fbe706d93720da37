import os
TRACE = []
from functools import cache
@cache
def K(name, default):
    return type(default)(os.environ.get(name, default))
