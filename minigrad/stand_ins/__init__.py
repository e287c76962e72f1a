"""Stand-ins for PyTorch's modules for GPUs, several machines and export, and for its settings.

Programs import and call them, and no result changes. The package's `__path__` includes this
folder, so that `import minigrad.cuda` finds `cuda.py` here.
"""
