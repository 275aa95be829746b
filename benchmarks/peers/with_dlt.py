"""dlt's REST source, merged into DuckDB by way of Parquet, its fastest: with_dlt.py URL SOURCES FOLDER"""

import os
import sys
from pathlib import Path
from typing import Any


def resource(name: str) -> dict[str, Any]:
    return {
        "name": name,
        "table_name": "listings",
        "primary_key": ["source", "id"],
        "write_disposition": "merge",
        "max_table_nesting": 0,  # nested values stay JSON, with no child tables
        "processing_steps": [{"map": lambda item: {**item, "source": name}}],
        "endpoint": {
            "path": f"{name}/listings",
            "data_selector": "items",
            "params": {"updated_since": "{incremental.start_value}"},
            "incremental": {"cursor_path": "updated_at", "initial_value": "2020-01-01T00:00:00Z"},
        },
    }


def main(url: str, sources: str, folder: str) -> None:
    os.environ.update(RUNTIME__DLTHUB_TELEMETRY="false", EXTRACT__WORKERS="20", NORMALIZE__WORKERS="1")
    import dlt
    from dlt.destinations.impl.duckdb.configuration import DuckDbCredentials
    from dlt.sources.rest_api import rest_api_source

    database = DuckDbCredentials(
        str(Path(folder, "store.duckdb")), global_config={"autoinstall_known_extensions": False}
    )
    pipeline = dlt.pipeline(
        "rentals",
        pipelines_dir=str(Path(folder, "pipelines")),
        destination=dlt.destinations.duckdb(database),
        dataset_name="raw",
    )
    source = rest_api_source(
        {
            "client": {"base_url": url, "paginator": {"type": "json_link", "next_url_path": "next"}},
            "resources": [resource(f"s{number}") for number in range(int(sources))],
        }
    )
    source.parallelize()  # setting it on each resource leaves the fetching serial
    pipeline.run(source, loader_file_format="parquet")


if __name__ == "__main__":
    main(*sys.argv[1:])
