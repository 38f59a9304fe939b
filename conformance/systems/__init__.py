"""All that differs between Linux, macOS and Windows. docs/systems.md says how.

`native` is `posix` or `windows`, whichever fits. `endings`, `forking` and `shells` also run in a
backend's own environment, so they need only the standard library, and this file imports nothing.
"""
