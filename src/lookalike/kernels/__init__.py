"""What compiled loops share: the compile decorator, vector intrinsics and top-k."""
