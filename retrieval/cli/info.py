"""`retrieval info`."""

import json
from pathlib import Path

import click

from retrieval.cli import common


@click.command(short_help="Show what an index holds.")
@click.option("--species", "lists_species", is_flag=True, help="List the species.")
@common.json_option
@common.index_option
def info(index: Path, lists_species: bool, as_json: bool) -> None:
    """Show an index's counts and model, or its species.

    \b
    Example:
      retrieval info --species
    """
    if lists_species:
        return _list_species(index, as_json)
    from retrieval.index.manifest import read_manifest

    manifest = read_manifest(index)
    facts = manifest.info()
    lines = {
        "Index": f"{index} ({facts['bytes'] / 1e6:,.1f} MB, format {manifest.format})",
        "Model": manifest.model,
        "Species": f"{manifest.species:,}",
        "Photos": f"{manifest.photos:,}",
        "Backgrounds": manifest.background_photos and f"{manifest.background_photos:,}",
        "Learned": ", ".join(facts["learned"]),
    }
    text = "\n".join(f"{label:<13}{value}" for label, value in lines.items() if value)
    return common.say(json.dumps(facts, indent=2) if as_json else text)


def _list_species(index: Path, as_json: bool) -> None:
    from retrieval.index.snapshot import Snapshot
    from retrieval.outputs.tables import text_table

    fields = ("name", "id", "genus", "family", "photos", "background", "in_head", "synonyms")
    present = Snapshot.open(index).species.present()
    if as_json:
        records = [{field: getattr(species, field) for field in fields} for species in present]
        common.say(json.dumps(records, indent=2))
        return
    rows = []
    for species in present:
        name = f"{species.name} (background)" if species.background else species.name
        rows.append((name, species.id, species.genus, species.family, species.photos))
    common.say(text_table(rows, fields[:5]))
