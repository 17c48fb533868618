"""The pretrained model under the adapter: where it comes from, and the checked copy that a store of models keeps."""

import hashlib
import logging
import os
import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

from radevents.errors import RadeventsError, UsageError, describe

NAME = "all-MiniLM-L6-v2"
REPOSITORY, REVISION = f"Xenova/{NAME}", "751bff37182d3f1213fa05d7196b954e230abad9"  # its export to ONNX
MEGABYTES = 91
NETWORK, TOKENIZER = "onnx/model.onnx", "tokenizer.json"
SHA256 = {
    NETWORK: "759c3cd2b7fe7e93933ad23c4c9181b7396442a2ed746ec7c1d46192c469c46e",
    TOKENIZER: "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
}


class BaseModelFiles(NamedTuple):
    """The base model in a store's folder. A file gets its name there only once its hash has been checked."""

    folder: Path

    def path(self, name: str) -> Path:
        """Where NETWORK or TOKENIZER is kept."""
        return self.folder / f"{NAME}-{SHA256[name][:12]}{Path(name).suffix}"

    @property
    def is_at_hand(self) -> bool:
        """Whether the folder has all of it."""
        return all(self.path(name).is_file() for name in SHA256)

    def copy_from(self, source: Path) -> None:
        """From a folder that is laid out as the repository is, or from another store's."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for name, pinned in SHA256.items():
            places = (source / name, source / Path(name).name, BaseModelFiles(source).path(name))
            if not (path := next((place for place in places if place.is_file()), None)):
                raise UsageError(f"{source} must hold {name} of {REPOSITORY}")
            with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
                copy = shutil.copyfile(path, Path(scratch) / "copy")
                if hashlib.sha256(copy.read_bytes()).hexdigest() != pinned:
                    raise UsageError(f"{path} is damaged, or is not {name} of {REPOSITORY} at revision {REVISION}")
                copy.replace(self.path(name))

    def download(self) -> None:
        """Fetch it from the Hugging Face hub. This is the one place in radevents that reaches the internet."""
        os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
        from huggingface_hub import hf_hub_download

        logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
        with tempfile.TemporaryDirectory() as scratch:
            try:
                for name in SHA256:
                    hf_hub_download(REPOSITORY, name, revision=REVISION, local_dir=scratch, token=False)
                self.copy_from(Path(scratch))
            except Exception as error:  # the client lets through the errors of several libraries
                raise RadeventsError(f"{REPOSITORY} could not be fetched: {describe(error)}") from None
