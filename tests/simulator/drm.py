"""A simulated device's card and render nodes, in sysfs and in /dev."""

MAJOR = 226
VIDEO_GID = 44
RENDER_GID = 109


def nodes(card, render):
    return {f"/dev/dri/card{card}": (MAJOR, card), f"/dev/dri/renderD{render}": (MAJOR, render)}


def install(host, directory, card, render):
    """`directory` is the device's in sysfs. Modes and groups are those that udev gives."""
    for (path, (major, minor)), gid in zip(nodes(card, render).items(), (VIDEO_GID, RENDER_GID)):
        name = path.rpartition("/")[2]
        host.write(f"{directory}/drm/{name}/dev", f"{major}:{minor}")
        host.link(f"{directory}/drm/{name}/device", directory)
        host.link(f"/sys/class/drm/{name}", f"{directory}/drm/{name}")
        host.add_node(path, major, minor, 0o660, gid)
    host.link(f"{directory}/drm/controlD{card + 64}", f"card{card}")
