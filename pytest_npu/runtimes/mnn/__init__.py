"""MNN, with QNN graphs or its own Hexagon backend."""
