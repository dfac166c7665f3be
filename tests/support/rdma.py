"""Plain files laid out like the RDMA part of sysfs."""
import os


def set_counters(sysfs, counters):
    """Takes {"DEVICE/ports/1/counters/NAME": value}. A reader never sees half a value."""
    for name, value in counters.items():
        path = sysfs / "class/infiniband" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        (sysfs / "next").write_text(f"{value}\n")
        os.replace(sysfs / "next", path)
    return sysfs
