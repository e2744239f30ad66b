# What lib/engine adds to the build.
