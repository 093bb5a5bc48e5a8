"""Starts the tracer in any Python that a task launches, and then that Python's own `sitecustomize`.

effortlab puts this folder first on `PYTHONPATH`. The file must stay readable by every Python.
"""

import os
import sys

_here = os.path.dirname(__file__)
if tuple(sys.version_info) >= (3, 8):
    __import__("_effortlab_tracer")
sys.path[:] = [entry for entry in sys.path if entry != _here]

_this = sys.modules.pop("sitecustomize")
try:
    __import__("sitecustomize")
except ImportError:
    sys.modules["sitecustomize"] = _this

if "_effortlab_tracer" in sys.modules:
    sys.modules["_effortlab_tracer"].start()
