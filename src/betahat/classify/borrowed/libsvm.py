"""Running scikit-learn's libsvm so that Ctrl-C works.

libsvm does not return to Python until it has finished. A short fit therefore runs on a thread
that can be abandoned, and a long one in a process that can be killed.
"""

import io
import json
import subprocess
import sys
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from betahat.core.arrays import Array, Floats
from betahat.core.errors import FitError
from betahat.core.threads import abandonable

# Above this effort a fit takes several seconds, which hides the start of a process.
_SEPARATE = 2e10
# Iterations times rows. A fit on a thread that needs more starts again in a process.
_THREAD_READS = 5 * 10**9


def effort(n: int, width: int) -> float:
    """About how many operations a fit takes."""
    return float(n) ** 2 * (width + 10)


def solve(x: Floats, y: Array, options: Mapping[str, Any]) -> dict[str, Array]:
    """Fit SVC if `y` is whole numbers, or else SVR. The arrays are in libsvm's own layout."""
    if effort(*x.shape) > _SEPARATE:
        found = _in_process(x, y, options)
    else:
        most = min(options["max_iter"], _THREAD_READS // len(x))
        found = _on_thread(x, y, {**options, "max_iter": most})
        if found and not found["converged"] and most < options["max_iter"]:
            found = _in_process(x, y, options)
    if not found:
        raise FitError(
            "The support vector machine overflowed, because its kernel's values are too large. "
            "Keep scale=True, or lower gamma, degree or cost."
        )
    return found


def _fit(x: Floats, y: Array, options: Mapping[str, Any]) -> dict[str, Array]:
    from sklearn.svm import SVC, SVR

    classes = y.dtype.kind != "f"
    model = (SVC if classes else SVR)(cache_size=500, **options)
    try:
        with np.errstate(all="ignore"):
            model.fit(x, y)
    except ValueError as error:
        if "finite" not in str(error):
            raise
        return {}
    # For two classes alone, scikit-learn reverses libsvm's signs.
    sign = -1 if classes and len(model.classes_) == 2 else 1
    return {
        "support": model.support_,
        "sizes": model.n_support_ if classes else np.array([model.support_.size]),
        "coefficients": sign * model.dual_coef_,
        "intercepts": sign * model.intercept_,
        "converged": np.array(model.fit_status_ == 0),
    }


def _on_thread(x: Floats, y: Array, options: Mapping[str, Any]) -> dict[str, Array]:
    # Imported here so that the filters which it installs outlast the block below.
    import sklearn.svm  # noqa: F401

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="sklearn")
        return abandonable(lambda: _fit(x, y, options))


def _in_process(x: Floats, y: Array, options: Mapping[str, Any]) -> dict[str, Array]:
    request = io.BytesIO()
    np.savez(request, x=x, y=y)
    program = (
        "import json, sys; sys.path[:] = json.loads(sys.argv[1]); "
        f"from {__name__} import _serve; _serve(json.loads(sys.argv[2]))"
    )
    arguments = [json.dumps(list(map(str, sys.path))), json.dumps(options)]
    command, pipe = [sys.executable, "-P", "-c", program, *arguments], subprocess.PIPE
    try:
        process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
    except OSError:
        return _on_thread(x, y, options)
    try:
        answer, _ = process.communicate(request.getvalue())
    finally:
        process.kill()
        process.wait()
    if process.returncode:
        raise FitError(
            f"The process that was fitting the model ended with the code {process.returncode}, "
            "perhaps for lack of memory. Fit a sample of the rows, or use mlp."
        )
    return dict(np.load(io.BytesIO(answer)))


def _serve(options: Mapping[str, Any]) -> None:
    request, answer = np.load(io.BytesIO(sys.stdin.buffer.read())), io.BytesIO()
    np.savez(answer, allow_pickle=False, **_fit(request["x"], request["y"], options))
    sys.stdout.buffer.write(answer.getvalue())
