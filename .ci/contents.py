"""contents.py SDIST WHEEL...: checks what they hold against the files that git tracks."""

import subprocess
import sys
import tarfile
import zipfile

C_LEVEL = (".c", ".h", ".pxd", ".pyx")

tracked = subprocess.check_output(["git", "ls-files"], text=True).splitlines()
sdist, *wheels = sys.argv[1:]
with tarfile.open(sdist) as archive:
    held = {name.partition("/")[2] for name in archive.getnames()}
faults = [f"{sdist} lacks {name}" for name in tracked if name[0] != "." and name not in held]

sources = [name.removeprefix("src/") for name in tracked if name.startswith("src/")]
licences = {name for name in tracked if name.startswith("LICENSE")}
for wheel in wheels:
    with zipfile.ZipFile(wheel) as archive:
        held = set(archive.namelist())
    wanted = {name for name in sources if name.endswith((".py", ".pyi", "py.typed"))}
    contracts = {name for name in sources if name.startswith("oddsocks/core/")}
    wanted |= {name for name in contracts if name.endswith((".pxd", "portable.h"))}
    binary = ".pyd" if "-win" in wheel else ".abi3.so"
    wanted |= {name.removesuffix(".pyx") + binary for name in sources if name.endswith(".pyx")}
    if "x86_64" in wheel or "amd64" in wheel:
        wanted |= {f"oddsocks/core/{folder}/prior{binary}" for folder in ("_avx2", "_avx512")}
    faults += [f"{wheel} lacks {name}" for name in sorted(wanted - held)]
    notices = {name.partition(".dist-info/licenses/")[2] for name in held}
    faults += [f"{wheel} lacks {name}" for name in sorted(licences - notices)]
    faults += [f"{wheel} holds {name}" for name in sorted(held - wanted) if name.endswith(C_LEVEL)]
sys.exit("\n".join(faults) or None)
