"""Passing tensors between PyTorch and libfovea, with ctypes and DLPack's capsules."""

import ctypes
from ctypes import POINTER, c_char_p, c_int, c_int64, c_void_p, py_object

import torch

# A capsule keeps the pointer to its name, so these must outlive it.
FRESH, USED = b"dltensor", b"used_dltensor"

python = ctypes.pythonapi
python.PyCapsule_New.argtypes = [c_void_p, c_char_p, c_void_p]
python.PyCapsule_New.restype = py_object
python.PyCapsule_GetPointer.argtypes = python.PyCapsule_SetName.argtypes = [py_object, c_char_p]
python.PyCapsule_GetPointer.restype = c_void_p

SIGNATURES = {
    "fv_error": (c_char_p,),
    "fv_unref": (None, c_void_p),
    "fv_live_objects": (c_int64, c_char_p),
    "fv_context_new": (c_void_p, c_char_p),
    "fv_context_set": (c_int, c_void_p, c_char_p),
    "fv_layer_new": (c_void_p, c_char_p, c_char_p),
    "fv_constant": (c_void_p, c_void_p),
    "fv_eval_take": (c_void_p, c_void_p, c_void_p, POINTER(c_void_p), c_int),
    "fv_result_tensor": (c_void_p, c_void_p),
    "fv_ref": (c_void_p, c_void_p),
    "fv_tensor_data": (c_void_p, c_void_p),
    "fv_tensor_strides": (POINTER(c_int64), c_void_p),
    "fv_tensor_from_dlpack": (c_void_p, c_void_p, c_void_p, c_void_p),
    "fv_tensor_to_dlpack": (c_void_p, c_void_p, c_void_p),
}


def open_library(path: str) -> ctypes.CDLL:
    fovea = ctypes.CDLL(path)
    for name, (result, *arguments) in SIGNATURES.items():
        function = getattr(fovea, name)
        function.restype, function.argtypes = result, arguments
    return fovea


def needed(fovea: ctypes.CDLL, pointer: int | None) -> int:
    if not pointer:
        raise ValueError(fovea.fv_error().decode())
    return pointer


def take_from_capsule(x: torch.Tensor) -> int:
    """A DLManagedTensor whose deleter is now the caller's to call."""
    capsule = torch.utils.dlpack.to_dlpack(x)
    managed: int = python.PyCapsule_GetPointer(capsule, FRESH)
    python.PyCapsule_SetName(capsule, USED)
    return managed


def to_fovea(fovea: ctypes.CDLL, ctx: int | None, x: torch.Tensor, stream: int | None) -> int:
    return needed(fovea, fovea.fv_tensor_from_dlpack(ctx, take_from_capsule(x), stream))


def to_torch(fovea: ctypes.CDLL, tensor: int, stream: int | None) -> torch.Tensor:
    managed = needed(fovea, fovea.fv_tensor_to_dlpack(tensor, stream))
    return torch.from_dlpack(python.PyCapsule_New(managed, FRESH, None))
