import datetime
import decimal

import accrue
import pandas
import polars
import pyarrow
import pytest
from conftest import sql

MAPPINGS = [
    {"source_column": "id", "transform_type": "none", "target_column": "id"},
    {"source_column": "name", "transform_type": "upper", "target_column": "name"},
    {"type": "concat", "column1": "name", "column2": "city", "target_column": "label"},
]


def test_a_client_lists_tables_and_columns():
    client = accrue.DatabaseClient()
    assert (client.get_oltp_tables(), client.get_olap_tables()) == (["customers"], [])
    assert client.get_source_columns("Customers")[:2] == [
        {"name": "id", "type": "INTEGER"},
        {"name": "name", "type": "TEXT"},
    ]
    accrue.ETLPipeline(client).run_dynamic_etl("customers", "dim", "id", MAPPINGS)
    assert client.get_olap_tables() == ["dim"]
    assert [column["name"] for column in client.get_target_columns("dim")] == ["id", "name", "label"]


def test_a_client_needs_connections_and_hides_passwords(tmp_path):
    assert "hunter2" not in repr(accrue.DatabaseClient("postgres://ana:hunter2@127.0.0.1/db", tmp_path / "dw.db"))
    (tmp_path / ".env").unlink()
    with pytest.raises(accrue.InvalidError, match="OLTP_URL"):
        accrue.DatabaseClient()


def test_a_job_loads_only_new_rows():
    pipeline = accrue.ETLPipeline(accrue.DatabaseClient())
    first = pipeline.run_dynamic_etl("customers", "dim", "id", MAPPINGS)
    assert (first["rows_extracted"], first["rows_loaded"], first["table_destination"]) == (2, 2, "dim")
    assert first["sample_data"]["label"].tolist() == ["Straße León", "b"]
    again = pipeline.run_dynamic_etl("", "dim", ["id"], MAPPINGS, sql_query="select * from customers")
    assert again["rows_loaded"] == 0 and again["sample_data"].empty
    with pytest.raises(ValueError, match="business key 'city' must be mapped"):
        pipeline.run_dynamic_etl("customers", "dim", "city", MAPPINGS)


def test_extracted_values_are_exact():
    extractor = accrue.DataExtractor(accrue.DatabaseClient())
    frame = extractor.extract_by_table("customers")
    assert frame.iloc[0].tolist() == [
        1,
        "Straße",
        "León",
        datetime.date(2024, 2, 29),
        9007199254740993,
        decimal.Decimal("0.1"),
    ]
    assert frame.iloc[1, 2:].isna().all()
    assert extractor.extract_by_table("customers", ["name", "id"], limit=1).values.tolist() == [["Straße", 1]]
    assert extractor.extract_by_query("select id from customers order by id desc", limit=1)["id"].tolist() == [2]
    assert list(extractor.extract_by_query("select id, name from customers", limit=0).columns) == ["id", "name"]
    assert extractor.extract_tables() == ["customers"]


def test_timestamps_keep_their_digits():
    sql(
        "shop.db",
        "create table t (a timestamp, b timestamp); insert into t values ('9999-12-31', '2024-01-01 00:00:00.1234567')",
    )
    frame = accrue.DataExtractor(accrue.DatabaseClient()).extract_by_table("t")
    assert (frame["a"][0].year, frame["b"][0].nanosecond) == (9999, 700)


def test_transforms_add_their_column_in_place():
    frame = pandas.DataFrame(
        {
            "a": ["año", None, None],
            "b": ["x", "y", None],
            "on": ["2024-02-29", None, "1999-12-01"],
            "odd": [1, "x", object()],
        },
        index=[7, 7, 3],
    )
    transformer = accrue.DataTransformer()
    assert transformer.capitalize_transform(frame, "a", "up", "upper") is frame
    transformer.date_transform(frame, "on", "year", "year")
    transformer.concat_transform(frame, "both", "a", "b")
    values = frame[["up", "year", "both"]].astype(object)
    assert values.where(values.notna(), None).values.tolist() == [
        ["AÑO", 2024, "año x"],
        [None, None, "y"],
        [None, 1999, None],
    ]
    with pytest.raises(accrue.InvalidError):
        transformer.capitalize_transform(frame, "a", "up", "year")
    with pytest.raises(accrue.BadRowError, match="año"):
        transformer.date_transform(frame, "a", "year", "year")


@pytest.mark.parametrize("make", [lambda rows: pandas.DataFrame(rows, index=[5, 9]), polars.DataFrame, pyarrow.table])
def test_any_frame_loads_without_its_index(make):
    loader = accrue.DataLoader(accrue.DatabaseClient())
    assert loader.load_incremental(make({"id": [1, 2], "v": ["a", None]}), "t", "id") == 2
    assert loader.load_incremental(make({"id": [2, 3], "v": ["b", "c"]}), "t", "id") == 1
    assert sql("dw.db", "select * from t") == [(1, "a"), (2, None), (3, "c")]
    with pytest.raises(accrue.BadRowError, match="NULL"):
        loader.load_incremental(make({"id": [None, 4], "v": ["x", "y"]}), "t", "id")
