# What tests/rma adds to the build.
