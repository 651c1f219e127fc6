"""Data frames to Arrow streams and back. pandas and pyarrow are imported only when a frame needs them."""

import decimal
import importlib.util
import logging
import sys
from typing import Any

from .errors import InvalidError

# A pandas or Polars DataFrame, or anything else that has `__arrow_c_stream__`.
Frame = Any


def is_pandas(frame: object) -> bool:
    return "pandas" in sys.modules and isinstance(frame, sys.modules["pandas"].DataFrame)


def stream_of(frame: Frame) -> object:
    """A frame's rows, without its index."""
    if is_pandas(frame):
        import pyarrow

        # After groupby or set_index, an index holds what was a column.
        if named := [str(name) for name in frame.index.names if name is not None and name not in frame.columns]:
            logging.getLogger("accrue").warning("the index %s is left out; reset_index() makes it a column", named)
        try:
            return pyarrow.Table.from_pandas(frame, preserve_index=False)
        except (pyarrow.ArrowException, ValueError, OverflowError) as error:
            raise InvalidError("; ".join(map(str, error.args))) from error
    if not hasattr(frame, "__arrow_c_stream__"):
        raise InvalidError(f"a {type(frame).__name__} is not a connection, a data frame or an Arrow stream")
    return frame


def to_pandas(stream: object) -> Frame:
    """A frame with the very same values: no integer or decimal becomes a float."""
    import pandas
    import pyarrow

    table = pyarrow.table(stream)

    def series(field: Any, column: Any) -> Any:
        if b"decimal" in (field.metadata or {}):
            return pandas.Series([text and decimal.Decimal(text) for text in column.to_pylist()], dtype=object)
        nullable = {pyarrow.int64(): pandas.Int64Dtype(), pyarrow.bool_(): pandas.BooleanDtype()}
        return column.to_pandas(types_mapper=nullable.get if column.null_count else None)

    return pandas.DataFrame({field.name: series(field, table[field.name]) for field in table.schema})


def of_rows(rows: list[dict[str, Any]]) -> Frame:
    """Rows as a pandas frame, or as they are where pandas is not installed."""
    if importlib.util.find_spec("pandas") is None:
        return rows
    import pandas

    return pandas.DataFrame(rows, dtype=object).convert_dtypes()
