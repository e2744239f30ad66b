# What lib/p2p adds to the build.
