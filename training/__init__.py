import os

# The fits run side by side, and BLAS's own threads would wait for each other. NumPy reads it once.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
