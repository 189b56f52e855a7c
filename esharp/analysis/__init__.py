"""What passes need to know of a program: effects, overlap, liveness and visibility."""
