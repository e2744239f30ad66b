# What lib/rma adds to the build.
