"""Compiles the simulators' C, once for each content."""

import hashlib
import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

from tests.support.paths import CACHE

SOURCES = Path(__file__).parent / "c"


@cache
def compile_c(source, *flags):
    """The built file for C text, which may include the headers in `c/`."""
    compiler = shutil.which("cc")
    if not compiler:
        raise RuntimeError("The simulator needs a C compiler: install gcc.")
    headers = "".join(header.read_text() for header in sorted(SOURCES.glob("*.h")))
    target = CACHE / "simulator" / hashlib.sha256(repr((source, flags, headers)).encode()).hexdigest()[:24]
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        staged = target.with_suffix(f".{os.getpid()}")
        command = [compiler, "-Wall", "-Werror", f"-I{SOURCES}", "-o", staged, "-x", "c", "-", *flags]
        built = subprocess.run(command, input=source, capture_output=True, text=True, check=False)
        if built.returncode:
            raise RuntimeError(f"The simulator does not compile:\n{built.stderr}")
        staged.replace(target)
    return target


def shared_library(source, soname, *flags):
    return compile_c(source, "-shared", "-fPIC", "-fvisibility=hidden", f"-Wl,-soname,{soname}", *flags)


def c_layout(header, c_type, fields):
    """The size and the fields' offsets of a struct in one of the headers, as the compiler lays it out."""
    lines = [f'printf("%zu ", offsetof({c_type}, {field}));' for field in fields]
    source = f"""#include <stddef.h>
        #include <stdio.h>
        #include "{header}"
        int main(void) {{ printf("%zu ", sizeof({c_type})); {"".join(lines)} }}"""
    size, *offsets = map(int, subprocess.check_output([compile_c(source)]).split())
    return size, dict(zip(fields, offsets))
