# What prototypes adds to the build.
