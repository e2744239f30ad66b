# What tests/property adds to the build.
