"""Drive the shared library from ctypes, as a binding would: `binding.py LIBRARY MODEL`."""

import ctypes
import sys
from ctypes import POINTER, c_char_p, c_float, c_int, c_int64, c_void_p


class Shape(ctypes.Structure):
    _fields_ = (("rank", c_int), ("dims", c_int64 * 8))


def open_library(path: str) -> ctypes.CDLL:
    fovea = ctypes.CDLL(path)
    fovea.fv_error.restype = c_char_p
    fovea.fv_load.restype = fovea.fv_layer_from_json.restype = c_void_p
    fovea.fv_unref.argtypes = [c_void_p]
    floats = POINTER(c_float)
    fovea.fv_predict.argtypes = [c_void_p, c_void_p, floats, Shape, floats, c_int64]
    return fovea


def predict(fovea: ctypes.CDLL, layer: int, *values: float) -> list[float]:
    """Run the layer on one item, and release it."""
    count = len(values)
    output = (c_float * count)()
    shape = Shape(2, (c_int64 * 8)(1, count))
    status = fovea.fv_predict(None, layer, (c_float * count)(*values), shape, output, count)
    fovea.fv_unref(layer)
    if status != 0:
        raise ValueError(fovea.fv_error().decode())
    return list(output)


def main() -> None:
    fovea, model = open_library(sys.argv[1]), sys.argv[2].encode()
    assert predict(fovea, fovea.fv_load(model, None), 1, -2) == [7, 15]
    square = fovea.fv_layer_from_json(b'{"type": "formula", "formula": "x^2"}')
    assert predict(fovea, square, 1, -2, 3) == [1, 4, 9]
    try:
        predict(fovea, fovea.fv_load(model, None), 1, 2, 3)
    except ValueError as error:
        assert "[1, 3]" in str(error), error
    else:
        sys.exit("a wrong shape gave no error")


if __name__ == "__main__":
    main()
