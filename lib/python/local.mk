# The Python package, which pip builds.

EXTRA_DIST += pyproject.toml setup.py MANIFEST.in lib/python/accrue lib/python/arguments.c \
    lib/python/arguments.h lib/python/core.c tests/python prototypes/bench/python.py
