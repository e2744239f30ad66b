# What lib/data adds to the build.
