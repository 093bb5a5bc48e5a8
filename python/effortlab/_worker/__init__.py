"""The process that runs a pipeline's own Python. The program carries a copy, and starts `main`.

| request | answered by |
|---|---|
| `preload`, `fork` | `forking`: a worker that imports once, and is then copied for each task |
| `enter` | `loading`: takes a task's folder, and imports its code |
| `call` | `stages`: a `python` stage, or one round of a simulation |
| `fit`, `pickle`, `load`, `score` | `models` |
"""
