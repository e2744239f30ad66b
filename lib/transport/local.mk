# What lib/transport adds to the build.
