# What tests/p2p adds to the build.
