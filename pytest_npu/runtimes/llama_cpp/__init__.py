"""llama.cpp, with its Hexagon backend."""
