# What tests/halo adds to the build.
