# What lib/util adds to the build.
