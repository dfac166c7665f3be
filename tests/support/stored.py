"""What a stored file really holds."""
import ctypes
import re

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


def every_byte(path):
    """The file and all that unpacks from it, found without the help of lookback's own reader."""
    zstd = ctypes.CDLL("libzstd.so.1")
    zstd.ZSTD_findFrameCompressedSize.restype = zstd.ZSTD_decompress.restype = ctypes.c_ssize_t
    parts = [path.read_bytes()]
    out = ctypes.create_string_buffer(16 << 20)
    for found in re.finditer(re.escape(ZSTD_MAGIC), parts[0]):
        frame = parts[0][found.start():]
        packed = zstd.ZSTD_findFrameCompressedSize(frame, ctypes.c_size_t(len(frame)))
        if packed > 0:
            size = zstd.ZSTD_decompress(out, ctypes.c_size_t(len(out)), frame,
                                        ctypes.c_size_t(packed))
            parts.append(ctypes.string_at(out, max(size, 0)))
    return b"".join(parts)
