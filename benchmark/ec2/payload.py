"""What an instance gets through S3: the study, its environment, its plugins and the data that only this machine has."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path

import tomli_w

from tierbench.datasets.cards import SCHEMES, Card
from tierbench.datasets.sources.locate import PACKED, card_files, fetch
from tierbench.datasets.storage.cache import cache_folder, file_hash
from tierbench.ec2.bucket import PAYLOAD, RunFolder
from tierbench.ec2.install import environment_files
from tierbench.execution.plugin_transport import imports_of
from tierbench.study.folder import SETTINGS
from tierbench.study.settings import Settings

# A user's file is kept under this folder, at its own full path.
INPUTS = "inputs"
# An address may be private to the user's network or credentials.
FETCHED_HERE = ("https://", "http://", "s3://")


@dataclass(frozen=True)
class Payload:
    """Files by their name on the instance."""

    files: Mapping[str, bytes | Path]

    @property
    def size(self) -> int:
        return sum(len(each) if isinstance(each, bytes) else each.stat().st_size for each in self.files.values())

    def run_name(self, folder: Path) -> str:
        """Return a name made from the folder and the payload's content, so that a second launch finds the first."""
        location, digest = sha256(bytes(folder.resolve())), sha256()
        for name, content in sorted(self.files.items()):
            digest.update(name.encode() + (content if isinstance(content, bytes) else file_hash(content).encode()))
        words = re.findall(r"[a-z0-9]+", folder.name.lower())
        return f"{'-'.join(words)[:30].strip('-') or 'study'}-{location.hexdigest()[:4]}-{digest.hexdigest()[:6]}"

    def upload(self, run_folder: RunFolder) -> None:
        uploaded = set(run_folder.names(PAYLOAD))
        for name in self.files.keys() - uploaded:
            if isinstance(content := self.files[name], bytes):
                run_folder.write(PAYLOAD + name, content)
            else:
                run_folder.upload(PAYLOAD + name, content)


def payload_of(settings: Settings) -> Payload:
    imports = imports_of(settings.plugins)
    cards = settings.wanted_cards
    moved = [each if each.source.startswith(SCHEMES) else replace(each, source=INPUTS + each.source) for each in cards]
    plugins = tuple(INPUTS + path for path in settings.plugins)
    # The instance would refuse a limit for a dataset that it was not sent.
    limits = {card.name: settings.repeat_limits[card.name] for card in cards if card.name in settings.repeat_limits}
    sent = settings.with_values(datasets=tuple(moved), plugins=plugins, repeat_limits=limits)
    study = sent.to_toml() | {"only": [*settings.only]}
    return Payload(
        {
            SETTINGS: tomli_w.dumps(study).encode(),
            **environment_files(imports.libraries),
            **{f"{INPUTS}{path}": path for path in imports.files},
            **{name: path for card in cards for name, path in _data_files(card)},
        }
    )


def _data_files(card: Card) -> Iterator[tuple[str, Path]]:
    if card.source.startswith(FETCHED_HERE):
        downloaded = (path for path in fetch(card).rglob("*") if path.is_file())
        yield from ((f"cache/{path.relative_to(cache_folder())}", path) for path in downloaded)
    elif not card.source.startswith(SCHEMES):
        yield from ((f"{INPUTS}{path}", path) for path in _local_files(card))


def _local_files(card: Card) -> list[Path]:
    """Return the files that the card reads, and no other file of its folder."""
    if (source := fetch(card)).is_file():
        return [source]
    read = [path for paths in card_files(card).values() for path in paths]
    plain = [path for path in read if path.is_relative_to(source)]
    if len(plain) == len(read):
        return plain
    return [*plain, *(path for path in source.rglob("*") if path.is_file() and PACKED.search(path.name))]
