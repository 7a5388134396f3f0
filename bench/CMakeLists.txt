# The benchmarks here are scripts that run the built command, so there is nothing to compile.
