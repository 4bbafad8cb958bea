"""Install a program from conda-forge, without conda: python -m on this module, FOLDER, PACKAGE."""

import asyncio
import sys
from pathlib import Path

import rattler


async def install(folder: Path, package: str) -> None:
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], [package], virtual_packages=machine)
    await rattler.install(records, folder, show_progress=False)
    (folder / "complete").touch()


if __name__ == "__main__":
    asyncio.run(install(Path(sys.argv[1]).resolve(), sys.argv[2]))
