"""Renders export-schema.md, with the same descriptions of the tables as a dataset's card has."""

from reference.markdown import require_description
from village.lab.export.tables import describe_tables, list_tables


def render() -> list[str]:
    for table in list_tables(private=True):
        for column in table.columns:
            require_description(column.about, f"Describe the column `{column.name}` of the table `{table.name}`.")
    return [describe_tables(private=True).strip()]
