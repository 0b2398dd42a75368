"""Downloads a model's weights with the hub's own client, and checks their SHA-256.

Over HTTP the client compares only the size of what it downloads, so the hash is compared here.
"""

import argparse
import hashlib
import re
import sys
import tempfile
from pathlib import Path

from huggingface_hub import constants, get_hf_file_metadata, hf_hub_download, hf_hub_url

NAME = "model.safetensors"


def sha256_of(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def download(model: str, target: Path) -> None:
    # A large file's tag on the hub is its SHA-256.
    stated = get_hf_file_metadata(hf_hub_url(model, NAME), timeout=constants.HF_HUB_ETAG_TIMEOUT)
    if not re.fullmatch("[0-9a-f]{64}", stated.etag or ""):
        raise ValueError("the server gives no SHA-256 to check it by; set HF_ENDPOINT to another")
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        file = Path(hf_hub_download(model, NAME, revision=stated.commit_hash, local_dir=folder))
        if (found := sha256_of(file)) != stated.etag:
            raise ValueError(f"its SHA-256 is {found}, and should be {stated.etag}")
        file.replace(target)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("target", type=Path)
    arguments = parser.parse_args()
    source = f"{arguments.model} from {constants.ENDPOINT}"
    print(f"Downloading {source}; its page there gives its licence", file=sys.stderr)
    try:
        download(arguments.model, arguments.target)
    except Exception as error:  # The client's kinds of error differ from one version to the next.
        sys.exit(f"Could not download {source}: {error}")


if __name__ == "__main__":
    main()
