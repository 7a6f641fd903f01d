import gzip


def contents(folder):
    """Every file under a folder, decompressed: ISA-L may pack the same bytes in more than one way."""
    return {
        path.relative_to(folder).as_posix(): (gzip.decompress if path.suffix == ".gz" else bytes)(path.read_bytes())
        for path in folder.rglob("*")
        if path.is_file()
    }


def tree(root, names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root
