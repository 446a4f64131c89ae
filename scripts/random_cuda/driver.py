"""The CUDA driver API through ctypes. It shares no code with sassfix, whose work it judges."""
import ctypes
import struct
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from pathlib import Path

# From cuda.h.
COMPUTE_CAPABILITY_MAJOR, COMPUTE_CAPABILITY_MINOR = 75, 76
FORMAT_U8, FORMAT_U32 = 1, 3
ARRAY_SURFACE_ACCESS, ARRAY_TEXTURE_GATHER = 2, 8
RESOURCE_ARRAY, RESOURCE_LINEAR = 0, 2
RESOURCE_DESCRIPTOR_BYTES, TEXTURE_DESCRIPTOR_BYTES = 144, 104
ADDRESS_WRAP, ADDRESS_CLAMP, FILTER_POINT, FILTER_LINEAR = 0, 1, 0, 1
READ_AS_INTEGER, NORMALISED_COORDINATES = 1, 2
MEMORY_DEVICE, MEMORY_ARRAY = 2, 3

Shape = tuple[int, int, int]  # a 2D array has a depth of 0


class DriverError(Exception):
    pass


class Driver:
    """A context on the first GPU. Addresses and handles are plain integers."""

    def __init__(self) -> None:
        self.library = ctypes.CDLL('libcuda.so.1')
        self.call('cuInit', 0)
        device, major, minor, name = c_int(), c_int(), c_int(), ctypes.create_string_buffer(256)
        self.call('cuDeviceGet', byref(device), 0)
        self.call('cuDeviceGetName', name, len(name), device)
        self.call('cuDeviceGetAttribute', byref(major), COMPUTE_CAPABILITY_MAJOR, device)
        self.call('cuDeviceGetAttribute', byref(minor), COMPUTE_CAPABILITY_MINOR, device)
        self.device, self.name, self.sm = device, name.value.decode(), 10 * major.value + minor.value

    def describe(self, code: int) -> str:
        text = c_char_p()
        self.library.cuGetErrorString(code, byref(text))
        return f'{(text.value or b"").decode()} ({code})'

    def call(self, name: str, *arguments: object) -> None:
        code = getattr(self.library, name)(*arguments)
        if code:
            raise DriverError(f'{name}: {self.describe(code)}')

    def create(self, name: str, *arguments: object) -> int:
        """For the calls that return a handle or an address through their first parameter."""
        handle = c_uint64()
        self.call(name, byref(handle), *arguments)
        return handle.value

    def start(self) -> None:
        self.create('cuCtxCreate_v2', 0, self.device)

    def load(self, cubin: Path) -> int:
        return self.create('cuModuleLoadData', cubin.read_bytes())

    def unload(self, module: int) -> None:
        self.call('cuModuleUnload', c_void_p(module))

    def function(self, module: int, name: str) -> int:
        return self.create('cuModuleGetFunction', c_void_p(module), name.encode())

    def allocate(self, size: int) -> int:
        return self.create('cuMemAlloc_v2', c_size_t(size))

    def upload(self, address: int, data: bytes) -> None:
        self.call('cuMemcpyHtoD_v2', c_uint64(address), data, c_size_t(len(data)))

    def download(self, address: int, size: int) -> bytes:
        data = ctypes.create_string_buffer(size)
        self.call('cuMemcpyDtoH_v2', data, c_uint64(address), c_size_t(size))
        return data.raw

    def launch(self, function: int, grid: tuple[int, int], block: Shape, shared_bytes: int,
               arguments: list[bytes]) -> None:
        pointers = (c_char_p * len(arguments))(*arguments)
        self.call('cuLaunchKernel', c_void_p(function), *grid, 1, *block, shared_bytes, None, pointers, None)

    def array(self, shape: Shape, element: int, channels: int, flags: int) -> int:
        return self.create('cuArray3DCreate_v2', struct.pack('3Q3I4x', *shape, element, channels, flags))

    def fill_array(self, array: int, shape: Shape, texel_bytes: int, address: int) -> None:
        row_bytes, height, depth = shape[0] * texel_bytes, shape[1], max(1, shape[2])
        # x, y, z, level, kind of memory, host address, device address, array, reserved, pitch, height
        side = '4QI6Q'
        source = struct.pack(side, 0, 0, 0, 0, MEMORY_DEVICE, 0, address, 0, 0, row_bytes, height)
        target = struct.pack(side, 0, 0, 0, 0, MEMORY_ARRAY, 0, 0, array, 0, 0, 0)
        self.call('cuMemcpy3D_v2', source + target + struct.pack('3Q', row_bytes, height, depth))

    def surface(self, array: int) -> int:
        return self.create('cuSurfObjectCreate', resource('IQ', RESOURCE_ARRAY, array))

    def filtered_texture(self, array: int) -> int:
        return self.create('cuTexObjectCreate', resource('IQ', RESOURCE_ARRAY, array),
                           sampling(ADDRESS_WRAP, FILTER_LINEAR, NORMALISED_COORDINATES), None)

    def word_texture(self, address: int, size: int) -> int:
        return self.create('cuTexObjectCreate',
                           resource('IQIIQ', RESOURCE_LINEAR, address, FORMAT_U32, 1, size),
                           sampling(ADDRESS_CLAMP, FILTER_POINT, READ_AS_INTEGER), None)


def resource(layout: str, *fields: int) -> bytes:
    return struct.pack(layout, *fields).ljust(RESOURCE_DESCRIPTOR_BYTES, b'\0')


def sampling(addressing: int, filtering: int, flags: int) -> bytes:
    return struct.pack('5I', *[addressing] * 3, filtering, flags).ljust(TEXTURE_DESCRIPTOR_BYTES, b'\0')
