# What lib/halo adds to the build.
