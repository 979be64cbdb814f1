"""Python imports this at its start. It installs the watcher, and then steps aside for the user's own file."""

import os
import sys

_here, _own_module = os.path.dirname(os.path.abspath(__file__)), sys.modules.pop("sitecustomize")
if sys.version_info[:2] >= (3, 6):
    __import__("zoodoctor_patches").install(_here)
sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _here]
try:
    __import__("sitecustomize")
except ImportError as error:
    if getattr(error, "name", "sitecustomize") != "sitecustomize":
        raise
finally:
    sys.modules.setdefault("sitecustomize", _own_module)
