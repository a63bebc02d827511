"""Has the real HTP backend load a context binary: `qnn_load.py libQnnHtp.so FILE`."""

import ctypes
import sys
from ctypes import POINTER, byref, c_char_p, c_uint32, c_uint64, c_void_p
from pathlib import Path

# Places in the documented QnnInterface table.
BACKEND_CREATE, CONTEXT_CREATE_FROM_BINARY, DEVICE_CREATE = 1, 13, 40


class Provider(ctypes.Structure):
    _fields_ = (
        ("backend", c_uint32),
        ("name", c_char_p),
        ("versions", c_uint32 * 6),
        ("functions", c_void_p * 60),
    )


def load(library, binary):
    providers = POINTER(POINTER(Provider))()
    ctypes.CDLL(library).QnnInterface_getProviders(byref(providers), byref(c_uint32()))

    def call(index, *arguments):
        return ctypes.CFUNCTYPE(c_uint64)(providers[0][0].functions[index])(*arguments) & 0xFFFF

    backend, device = c_void_p(), c_void_p()
    assert call(BACKEND_CREATE, None, None, byref(backend)) == 0
    assert call(DEVICE_CREATE, None, None, byref(device)) == 0
    size, context = c_uint64(len(binary)), c_void_p()
    return call(
        CONTEXT_CREATE_FROM_BINARY, backend, device, None, binary, size, byref(context), None
    )


if __name__ == "__main__":
    print("result:", load(sys.argv[1], Path(sys.argv[2]).read_bytes()), flush=True)
