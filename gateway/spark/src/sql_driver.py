"""Runs the statements of a `spark` step. Howdah sends it with a plan, whose name is its argument."""

from __future__ import annotations

import json
import sys
from typing import Any

from pyspark.sql import DataFrame, SparkSession, types


def as_stored(kind: types.DataType) -> types.DataType:
    """A timestamp is stored as the session shows it, so that no reader's zone can shift it."""
    if isinstance(kind, types.TimestampType):
        return getattr(types, "TimestampNTZType", types.TimestampType)()
    if isinstance(kind, types.NullType):
        return types.StringType()
    if isinstance(kind, types.ArrayType):
        return types.ArrayType(as_stored(kind.elementType))
    if isinstance(kind, types.MapType):
        return types.MapType(as_stored(kind.keyType), as_stored(kind.valueType))
    if isinstance(kind, types.StructType):
        return types.StructType([types.StructField(it.name, as_stored(it.dataType)) for it in kind])
    return kind


def quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def show(spark: SparkSession, view: dict[str, Any]) -> None:
    name = quoted(view["name"])
    if view["database"]:
        database = quoted(view["database"])
        spark.sql(f"CREATE DATABASE IF NOT EXISTS {database}")
        spark.sql(f"CREATE VIEW {database}.{name} AS SELECT * FROM parquet.{quoted(view['uri'])}")
        return
    if spark.catalog.tableExists(name):
        raise NameError(f"{name} is both an earlier step and a table: rename the step")
    rows = spark.read.option("datetimeRebaseMode", view["old_dates"]).parquet(view["uri"])
    # Spark would let an INSERT through a view that is only files.
    rows.select("*").createTempView(name)


def store(spark: SparkSession, rows: DataFrame, output: str) -> None:
    numbered = rows.toDF(*[f"c{at}" for at in range(len(rows.columns))])
    columns = zip(numbered.columns, rows.schema)
    typed = [numbered[name].cast(as_stored(field.dataType)).alias(field.name) for name, field in columns]
    spark.conf.set("spark.sql.parquet.datetimeRebaseModeInWrite", "CORRECTED")
    numbered.select(typed).write.parquet(output)


def main() -> None:
    with open(sys.argv[1], encoding="utf-8") as file:
        plan = json.load(file)
    spark = SparkSession.builder.getOrCreate()
    for view in plan["views"]:
        show(spark, view)
    for statement in plan["statements"]:
        print(f"Running the statement on line {statement['line']}", flush=True)
        rows = spark.sql(statement["text"])
        if rows.columns and statement["is_result"]:
            store(spark, rows, plan["output"])
        elif rows.columns:
            rows.write.format("noop").mode("overwrite").save()
    spark.stop()


main()
