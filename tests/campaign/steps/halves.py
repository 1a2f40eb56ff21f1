"""Counts the even and the odd keys."""

import sys

from pyspark.sql import SparkSession
from pyspark.sql.functions import expr, lit

keys, day, output = sys.argv[1:]
rows = SparkSession.builder.getOrCreate().read.text(keys)
half = expr("if(int(substr(value, 2)) % 2 = 0, 'even', 'odd')")
counts = rows.groupBy(half.alias("half"), lit(day).alias("day")).count()
counts.withColumnRenamed("count", "n").coalesce(1).sortWithinPartitions("half").write.parquet(output)
