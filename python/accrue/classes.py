"""The classes of ETL Dinámico, so that its scripts run with only their imports changed."""

import json
import os
from collections.abc import Sequence
from typing import Any

from . import _native, frames
from .errors import InvalidError
from .frames import Frame
from .runs import Path, Result, load_in


class DatabaseClient:
    """A source and a target: those given, or else those of the `OLTP_` and `OLAP_` variables or of `.env`."""

    def __init__(self, oltp: Path | None = None, olap: Path | None = None) -> None:
        self._folder = os.getcwd()
        self._given = {
            side: None if text is None else os.fspath(text) for side, text in (("OLTP", oltp), ("OLAP", olap))
        }
        self._shown = [_native.describe(self._folder, side, text) for side, text in self._given.items()]

    def __repr__(self) -> str:
        return f"DatabaseClient({self._shown[0]!r}, {self._shown[1]!r})"

    def _tables(self, side: str) -> list[str]:
        return [table["table"] for table in json.loads(_native.tables(self._folder, side, self._given[side]))]

    def _columns(self, side: str, table: str) -> list[dict[str, str]]:
        columns = json.loads(_native.columns(self._folder, side, self._given[side], table))
        return [{"name": column["name"], "type": column["type"]} for column in columns]

    def _load(self, source: Frame | None, settings: dict[str, Any]) -> Result:
        source = self._given["OLTP"] if source is None else source
        return load_in(self._folder, source, {"to": self._given["OLAP"], **settings})[0]

    def _extract(self, settings: dict[str, Any], limit: int | None) -> Frame:
        return frames.to_pandas(_native.extract(self._folder, self._given["OLTP"], json.dumps(settings), limit))

    def get_oltp_tables(self) -> list[str]:
        return self._tables("OLTP")

    def get_olap_tables(self) -> list[str]:
        return self._tables("OLAP")

    def get_source_columns(self, table: str) -> list[dict[str, str]]:
        return self._columns("OLTP", table)

    def get_target_columns(self, table: str) -> list[dict[str, str]]:
        return self._columns("OLAP", table)


class DataExtractor:
    """Reads the source into pandas frames."""

    def __init__(self, client: DatabaseClient) -> None:
        self.client = client

    def extract_by_table(
        self, table_name: str, columns: Sequence[str] | None = None, limit: int | None = None
    ) -> Frame:
        return self.client._extract({"table": table_name, "columns": {name: name for name in columns or ()}}, limit)

    def extract_by_query(self, sql_query: str, limit: int | None = None) -> Frame:
        return self.client._extract({"query": sql_query}, limit)

    def extract_tables(self) -> list[str]:
        """The names of the source's tables."""
        return self.client.get_oltp_tables()


class DataTransformer:
    """Adds a column to a pandas frame, in place, as a job's mapping would compute it. Each method returns the frame."""

    def capitalize_transform(self, df: Frame, column: str, new_column: str, operation: str) -> Frame:
        return self._apply(df, column, new_column, operation, ("upper", "lower"))

    def date_transform(self, df: Frame, column: str, new_column: str, operation: str) -> Frame:
        return self._apply(df, column, new_column, operation, ("year", "month", "day"))

    def concat_transform(self, df: Frame, new_column: str, column1: str, column2: str) -> Frame:
        return self._add(df, new_column, {"column1": column1, "column2": column2}, {"type": "concat"})

    def _apply(self, df: Frame, column: str, new_column: str, operation: str, known: Sequence[str]) -> Frame:
        if operation not in known:
            raise InvalidError(f'"{operation}" is not one of {", ".join(known)}')
        return self._add(df, new_column, {"source_column": column}, {"transform_type": operation})

    def _add(self, df: Frame, new_column: str, inputs: dict[str, str], how: dict[str, str]) -> Frame:
        if not frames.is_pandas(df):
            raise InvalidError("DataTransformer takes a pandas DataFrame")
        # Columns that the mapping does not read may hold what Arrow cannot. The whole frame serves to suggest a name.
        needed = df[list(set(inputs.values()))] if set(inputs.values()) <= set(df.columns) else df
        needed = needed.reset_index(drop=True)
        job = {"column_mappings": [{**inputs, **how, "target_column": "result"}]}
        df[new_column] = frames.to_pandas(_native.transform(frames.stream_of(needed), json.dumps(job)))["result"].array
        return df


class DataLoader:
    """Loads frames into the target."""

    def __init__(self, client: DatabaseClient) -> None:
        self.client = client

    def load_incremental(self, df_transformer: Frame, table_name: str, business_key: str | Sequence[str]) -> int:
        """Adds the rows whose key is not in the table, and returns how many that was."""
        result = self.client._load(frames.stream_of(df_transformer), {"into": table_name, "key": business_key})
        return int(result["rows_inserted"])


class ETLPipeline:
    """Runs jobs. Their rows never enter Python."""

    def __init__(self, client: DatabaseClient) -> None:
        self.client = client
        self.extractor = DataExtractor(client)
        self.transformer = DataTransformer()
        self.loader = DataLoader(client)

    def run_dynamic_etl(
        self,
        source_table: str | None,
        target_table: str,
        business_key: str | Sequence[str],
        column_mappings: Sequence[dict[str, Any]],
        sql_query: str | None = None,
    ) -> Result:
        """Returns the result, in which `sample_data` is a pandas frame if pandas is installed."""
        job = {
            "source_table": source_table,
            "sql_query": sql_query,
            "target_table": target_table,
            "business_key": business_key,
            "column_mappings": column_mappings,
        }
        result = self.client._load(None, job)
        return result | {"sample_data": frames.of_rows(result["sample_data"])}
