"""Detection of a fork after JAX has started. The child lacks JAX's threads, and would deadlock."""

import os
import sys

_has_started_jax = False
_is_unsafe_child = False


def check_not_forked() -> None:
    """Raise `RuntimeError` in a process that was forked after JAX started. Call before training."""
    global _has_started_jax
    if _is_unsafe_child:
        raise RuntimeError(
            "Cannot fit in a process that was forked after JAX started, because JAX would "
            'deadlock. Use multiprocessing\'s "spawn" or "forkserver" start method, or joblib\'s '
            "default backend."
        )
    _has_started_jax = True


def _record_fork() -> None:
    global _is_unsafe_child
    # JAX has no public way to ask this, which also detects the application's own use of it.
    backends = getattr(sys.modules.get("jax._src.xla_bridge"), "_backends", None)
    _is_unsafe_child = _has_started_jax or bool(backends)


os.register_at_fork(after_in_child=_record_fork)
