# What tests/data adds to the build.
