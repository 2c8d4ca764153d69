"""Makes the tarball and the wheel. It is also pip's build backend, so it needs only the standard library."""

import base64
import hashlib
import json
import platform
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
LIBRARIES = "lib/onnxslim-cpp"
LICENCES = "share/licenses/onnxslim-cpp"
HEADER_ONLY = {"cli11", "nlohmann_json", "xxhash"}


def first_match(pattern: str, file: str) -> str:
    return str(re.findall(pattern, (ROOT / file).read_text())[0])


VERSION = first_match(r"project\(\S+ VERSION (\S+)", "CMakeLists.txt")
METADATA = f"""\
Metadata-Version: 2.1
Name: onnxslim-cpp
Version: {VERSION}
Summary: Slims ONNX models: fewer nodes, the same results
Requires-Python: >=3.9
Requires-Dist: onnx
"""


def files_under(folder: Path) -> dict[str, Path]:
    return {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*")) if path.is_file()}


def add_licences(tree: Path) -> None:
    """Copies the licences of the conda packages whose code is in the tree, and lists those packages."""
    environment = Path(first_match(r"CMAKE_PREFIX_PATH:\w+=(.*)", "build/CMakeCache.txt"))
    bundled = {f"lib/{name}" for name in files_under(tree / LIBRARIES)}
    listing = []
    for record in sorted(environment.glob("conda-meta/*.json")):
        package = json.loads(record.read_text())
        if package["name"] not in HEADER_ONLY and bundled.isdisjoint(package["files"]):
            continue
        texts = files_under(Path(package["extracted_package_dir"], "info/licenses"))
        texts |= {Path(file).name: environment / file for file in package["files"] if file.startswith("share/licenses")}
        if not texts:
            sys.exit(f"error: conda's cache no longer has the licence of {package['name']}: delete {environment}")
        for name, text in texts.items():
            copy = tree / LICENCES / package["name"] / name
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(text, copy)
        listing.append(
            f"{package['name']} {package['version']} (conda-forge, {package['build']}): {package['license']}"
        )
    (tree / LICENCES / "PACKAGES").write_text("\n".join(listing) + "\n")


@contextmanager
def installed_tree() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        tree = Path(folder, "tree")
        if subprocess.run([ROOT / "scripts/install", tree], check=False).returncode != 0:
            sys.exit("error: the build failed")
        add_licences(tree)
        yield tree


def wheel_tag(tree: Path) -> str:
    """Names the newest glibc that anything in the tree needs."""
    binaries = [tree / "bin/onnxslim-cpp", *files_under(tree / LIBRARIES).values()]
    glibc = max(int(minor) for path in binaries for minor in re.findall(rb"\0GLIBC_2\.(\d+)", path.read_bytes()))
    return f"py3-none-manylinux_2_{glibc}_{platform.machine()}"


def write_wheel(tree: Path, folder: Path) -> Path:
    """The tree lands in the environment's prefix, so the command is the binary itself."""
    stem, tag = f"onnxslim_cpp-{VERSION}", wheel_tag(tree)
    places = {
        "onnxslim_cpp": ROOT / "python/onnxslim_cpp",
        f"{stem}.data/scripts": tree / "bin",
        f"{stem}.data/data/{LIBRARIES}": tree / LIBRARIES,
        f"{stem}.dist-info/licenses": tree / LICENCES,
    }
    contents = {
        f"{place}/{name}": path.read_bytes()
        for place, source in places.items()
        for name, path in files_under(source).items()
        if path.suffix != ".pyc"
    }
    contents[f"{stem}.dist-info/METADATA"] = METADATA.encode()
    about = f"Wheel-Version: 1.0\nGenerator: onnxslim-cpp\nRoot-Is-Purelib: false\nTag: {tag}\n"
    contents[f"{stem}.dist-info/WHEEL"] = about.encode()

    record = ""
    for name, content in contents.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
        record += f"{name},sha256={digest},{len(content)}\n"
    contents[f"{stem}.dist-info/RECORD"] = f"{record}{stem}.dist-info/RECORD,,\n".encode()

    path = folder / f"{stem}-{tag}.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for name, content in contents.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100755 if ".data/scripts/" in name else 0o100644) << 16
            wheel.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return path


def write_tarball(tree: Path, folder: Path) -> Path:
    def anonymous(entry: tarfile.TarInfo) -> tarfile.TarInfo:
        entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
        return entry

    path = folder / f"onnxslim-cpp-{VERSION}-linux-{platform.machine()}.tar.gz"
    with tarfile.open(path, "w:gz", compresslevel=6) as tarball:
        tarball.add(tree, f"onnxslim-cpp-{VERSION}", filter=anonymous)
    return path


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: object = None) -> str:
    with installed_tree() as tree:
        return write_wheel(tree, Path(wheel_directory)).name


def prepare_metadata_for_build_wheel(metadata_directory: str, config_settings: object = None) -> str:
    """Lets pip resolve versions before the long build."""
    folder = Path(metadata_directory, f"onnxslim_cpp-{VERSION}.dist-info")
    folder.mkdir(exist_ok=True)
    (folder / "METADATA").write_text(METADATA)
    return folder.name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    stem = f"onnxslim_cpp-{VERSION}"
    path = Path(sdist_directory, f"{stem}.tar.gz").resolve()
    archive = ["git", "archive", f"--prefix={stem}/", f"--add-virtual-file={stem}/PKG-INFO:{METADATA}"]
    subprocess.run([*archive, f"--output={path}", "HEAD"], cwd=ROOT, check=True)
    return path.name


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with installed_tree() as tree:
        print(write_tarball(tree, folder))
        print(write_wheel(tree, folder))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
