"""A tenant under podman, for scripts that run in the guest."""
from support.tools import program


def start_orders():
    """Starts the container `orders`, whose program only its own user may read.

    It stands still, to leave the guest its CPUs, except during `work PID...`. $orders is its pid,
    and `has_names SNAPSHOT` tells whether that has its function under its name.
    """
    return f"""
        mkdir -p image/private
        install -m 700 {program("tenant.c", "-static")} image/private/db
        chmod 700 image/private
        chown -R 1000 image/private
        podman run --detach --rm --name orders --user 1000 --network none --pidfile "$PWD/pid" \\
            --rootfs "$PWD/image" /private/db 600000 >&2
        orders=$(<pid)
        kill -STOP "$orders"
        work() {{ kill -CONT "$@" && sleep 1 && kill -STOP "$@"; }}
        has_names() {{ lookback report "$1" --container orders --format folded | grep ';serve'; }}
    """
